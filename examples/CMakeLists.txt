# This folder also builds alone, against an installed Millrace: cmake -S examples -B /tmp/examples
if(NOT TARGET Millrace::Millrace)
  cmake_minimum_required(VERSION 3.25)
  project(MillraceExamples LANGUAGES CXX)
  find_package(Millrace 0.1 REQUIRED)
endif()

add_custom_target(examples)
foreach(program custom_aggregate kafka_join socket_scores)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE Millrace::Millrace)
  add_dependencies(examples ${program})
endforeach()

add_library(example_functions MODULE example_functions.cc)
target_link_libraries(example_functions PRIVATE Millrace::Functions)
target_compile_options(example_functions PRIVATE -O2)
set_target_properties(example_functions PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(examples example_functions)
