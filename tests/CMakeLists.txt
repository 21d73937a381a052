find_package(GTest REQUIRED CONFIG)
millrace_header_set(headers_tests "" <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(headers_tests PRIVATE GTest::gmock)

# One binary for each layer, named LAYER_tests, from the files in unit/LAYER.
add_custom_target(test_programs)
foreach(layer core io functions state connectors planner taskmanager jobmanager client)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${layer}/*.cc)
  if(sources)
    add_executable(${layer}_tests ${sources})
    millrace_unity_build(${layer}_tests)
    target_link_libraries(${layer}_tests PRIVATE millrace_internals GTest::gmock_main)
    target_precompile_headers(${layer}_tests REUSE_FROM headers_tests)
    add_dependencies(test_programs ${layer}_tests)
  endif()
endforeach()
target_link_libraries(connectors_tests PRIVATE PkgConfig::rdkafka)

add_subdirectory(manual)
add_dependencies(test_programs examples manual_code)

add_executable(restore_drill conformance/restore_drill.cc)
target_link_libraries(restore_drill PRIVATE millrace_internals)
add_dependencies(test_programs restore_drill)

set_property(SOURCE unit/core/settings_manual_test.cc unit/functions/manual_test.cc unit/connectors/stored_snapshots_test.cc
             PROPERTY COMPILE_DEFINITIONS MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# ./dev names libFuzzer once it has installed clang, which a build of the command alone does without.
if(LIBFUZZER)
  add_executable(fuzz fuzz/fuzz.cc fuzz/logs.cc)
  target_link_libraries(fuzz PRIVATE millrace_internals ${LIBFUZZER})
  add_dependencies(test_programs fuzz)
endif()

if(MILLRACE_SANITIZE STREQUAL thread)
  target_sources(millrace PRIVATE system/c11_threads.cc)
endif()
