# What find_package(Millrace) gives: Millrace::Millrace for a program, and Millrace::Functions for a shared library of
# functions, which needs only the headers.
include(CMakePackageConfigHelpers)

add_library(Functions INTERFACE)
target_include_directories(Functions INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(Functions INTERFACE cxx_std_20)
add_library(Millrace::Functions ALIAS Functions)

# A program links the engine, and sees none of the engine's headers or flags.
target_link_libraries(Millrace INTERFACE Functions)
if(MILLRACE_SANITIZE)
  target_link_options(Millrace INTERFACE -fsanitize=${MILLRACE_SANITIZE})
endif()

install(TARGETS millrace DESTINATION bin)
install(TARGETS Functions Millrace EXPORT MillraceTargets DESTINATION lib)
install(EXPORT MillraceTargets NAMESPACE Millrace:: DESTINATION lib/cmake/Millrace)
install(DIRECTORY include/millrace DESTINATION include)
configure_file(cmake/MillraceConfig.cmake.in MillraceConfig.cmake @ONLY)
write_basic_package_version_file(MillraceConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/MillraceConfig.cmake ${PROJECT_BINARY_DIR}/MillraceConfigVersion.cmake
        DESTINATION lib/cmake/Millrace)

set(documents share/doc/millrace)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION ${documents})
install(FILES LICENSE DESTINATION ${documents} RENAME copyright)
install(DIRECTORY docs examples DESTINATION ${documents})
install(FILES ${PROJECT_BINARY_DIR}/jobmanager/web/licences.txt DESTINATION ${documents}/licenses RENAME console.txt)

install(FILES java/NOTICE DESTINATION ${documents}/licenses RENAME java.txt)

find_program(PATCHELF patchelf REQUIRED)
find_program(PYTHON python REQUIRED)
get_property(module_files GLOBAL PROPERTY MILLRACE_MODULE_FILES)
configure_file(cmake/FinishInstall.cmake.in FinishInstall.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/FinishInstall.cmake)
