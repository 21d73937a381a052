# What find_package(Millrace) gives: Millrace::Millrace for a program, and Millrace::Functions for a shared library of
# functions, which needs only the headers.
include(CMakePackageConfigHelpers)

add_library(Functions INTERFACE)
target_include_directories(Functions INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(Functions INTERFACE cxx_std_20)
add_library(Millrace::Functions ALIAS Functions)

# A program links the engine, and sees none of the engine's headers or flags.
target_link_libraries(Millrace INTERFACE Functions)
