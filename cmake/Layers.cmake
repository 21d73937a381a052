# Parsing library headers is half the cost of compiling a file, so targets share a few precompiled sets of them.
set(standard_headers
    <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <functional> <map> <memory> <mutex>
    <optional> <set> <span> <string> <thread> <variant> <vector> <fmt/format.h>)
set(protobuf_headers
    <google/protobuf/any.pb.h> <google/protobuf/extension_set.h> <google/protobuf/generated_enum_reflection.h>
    <google/protobuf/generated_message_bases.h> <google/protobuf/map_entry.h> <google/protobuf/map_field.h>)

function(millrace_header_set name flags)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_compile_options(${name} PRIVATE ${flags})
  target_link_libraries(${name} PRIVATE fmt::fmt protobuf::libprotobuf)
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # Clang's precompiled header names its sources by absolute paths and opens them later, so each checkout makes its
    # own. Objects are still shared, because ccache hashes the .sum file in place of the header.
    set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER "")
    file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum CONTENT "${standard_headers};${ARGN}")
  endif()
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
millrace_header_set(headers_basic "${MILLRACE_ENGINE_FLAGS}")
millrace_header_set(headers_protobuf "${MILLRACE_ENGINE_FLAGS}" ${protobuf_headers})

# millrace_unity_build(TARGET) compiles the target's files of each folder as one unit. Small files instantiate the same
# templates again and again, so this cuts a cold build to less than half. It means that the names in a folder's
# anonymous namespaces must all differ.
function(millrace_unity_build target)
  # Relative paths let checkouts in different folders share their objects.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# The whole engine is one shared library, which the command, the tests and users' programs all link.
add_library(Millrace SHARED)
add_library(Millrace::Millrace ALIAS Millrace)
set_target_properties(Millrace PROPERTIES OUTPUT_NAME millrace LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# It exports only our own names and core/process/aligned_alloc.cc, so that a program may use other versions of the templates
# that it was built from.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/exports.map CONTENT "{ global: *millrace*; aligned_alloc; local: *; };\n")
set_property(TARGET Millrace PROPERTY LINK_DEPENDS ${PROJECT_BINARY_DIR}/exports.map)
target_link_options(Millrace PRIVATE -Wl,--version-script=${PROJECT_BINARY_DIR}/exports.map -Wl,-Bsymbolic-functions)
if(NOT MILLRACE_SANITIZE)
  target_link_options(Millrace PRIVATE -Wl,--no-undefined)
endif()

# What our own programs link to see the engine's inner headers too.
add_library(millrace_internals INTERFACE)
target_include_directories(millrace_internals INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(millrace_internals INTERFACE
  Millrace $<COMPILE_ONLY:millrace_proto> absl::btree absl::flat_hash_map fmt::fmt protobuf::libprotobuf)

# millrace_layer(NAME [PUBLIC ...] [PRIVATE ...]) builds every source file below the current folder into the engine,
# but for main.cc and those in a folder named module/.
function(millrace_layer name)
  cmake_parse_arguments(LINK "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  list(FILTER sources EXCLUDE REGEX "^main\\.cc$|(^|/)module/")
  add_library(millrace_${name} OBJECT ${sources})
  millrace_unity_build(millrace_${name})
  target_include_directories(millrace_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(millrace_${name} PRIVATE ${MILLRACE_ENGINE_FLAGS})
  target_link_libraries(millrace_${name} PUBLIC ${LINK_PUBLIC} PRIVATE protobuf::libprotobuf ${LINK_PRIVATE})
  if(TARGET millrace_proto)
    target_precompile_headers(millrace_${name} REUSE_FROM headers_protobuf)
  else()
    target_precompile_headers(millrace_${name} REUSE_FROM headers_basic)
  endif()
  target_link_libraries(Millrace PRIVATE millrace_${name})
endfunction()

# millrace_module(NAME FOLDER LIBRARY...) builds a folder into lib/millrace/NAME.so, which core/process/installation.h loads when
# a job first needs it. A library that is slow to load, or large in memory, is linked only by a module.
add_custom_target(modules ALL)
function(millrace_module name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT TARGET module_${name})
    add_library(module_${name} MODULE)
    set_target_properties(module_${name} PROPERTIES
      OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/millrace POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(module_${name} PRIVATE ${MILLRACE_ENGINE_FLAGS})
    add_dependencies(modules module_${name})
    install(TARGETS module_${name} DESTINATION lib/millrace)
    set_property(GLOBAL APPEND PROPERTY MILLRACE_MODULE_FILES lib/millrace/${name}.so)
  endif()
  target_sources(module_${name} PRIVATE ${sources})
  millrace_unity_build(module_${name})
  target_link_libraries(module_${name} PRIVATE millrace_internals ${ARGN})
endfunction()
