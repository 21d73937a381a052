# Parsing library headers is half the cost of compiling a file, so targets share a few precompiled sets of them.
set(standard_headers
    <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque> <functional> <map> <memory> <mutex>
    <optional> <set> <span> <string> <thread> <variant> <vector> <fmt/format.h>)
set(protobuf_headers <google/protobuf/any.pb.h> <google/protobuf/map_entry.h> <google/protobuf/map_field_inl.h>)

function(millrace_header_set name flags)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_compile_options(${name} PRIVATE ${flags})
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${ARGN})
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
millrace_header_set(headers_basic "${MILLRACE_HOT_FLAGS}")
millrace_header_set(headers_HOT "${MILLRACE_HOT_FLAGS}" ${protobuf_headers})
millrace_header_set(headers_COLD "${MILLRACE_COLD_FLAGS}" ${protobuf_headers})

# millrace_layer(NAME HOT|COLD [PUBLIC ...] [PRIVATE ...]) builds every source file below the current folder, but
# main.cc, into the library millrace_NAME.
function(millrace_layer name heat)
  cmake_parse_arguments(LINK "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(millrace_${name} STATIC ${sources})
  target_include_directories(millrace_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(millrace_${name} PRIVATE ${MILLRACE_${heat}_FLAGS})
  target_link_libraries(millrace_${name} PUBLIC ${LINK_PUBLIC} PRIVATE ${LINK_PRIVATE})
  if(TARGET millrace_proto)
    target_precompile_headers(millrace_${name} REUSE_FROM headers_${heat})
  else()
    target_precompile_headers(millrace_${name} REUSE_FROM headers_basic)
  endif()
endfunction()
