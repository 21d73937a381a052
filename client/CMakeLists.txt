millrace_layer(client PUBLIC millrace_savepoints PRIVATE absl::strings PkgConfig::libedit PkgConfig::libutf8proc re2::re2)

add_executable(millrace main.cc)
target_compile_options(millrace PRIVATE ${MILLRACE_ENGINE_FLAGS})
target_link_libraries(millrace PRIVATE millrace_internals)
if(NOT MILLRACE_SANITIZE)
  # glibc's allocator halves the rate at which Kafka can be read. Nothing names jemalloc, so the linker must be told.
  target_link_libraries(millrace PRIVATE "-Wl,--push-state,--no-as-needed,${JEMALLOC},--pop-state")
endif()

# What --version lists. Each package of the environment has a record named NAME-VERSION-BUILD.json.
foreach(package aws-sdk-cpp cyrus-sasl krb5 libabseil libarrow libboost libcurl libgrpc libjemalloc libpq libprotobuf
                librdkafka openssl pcre2 rocksdb simdjson zstd)
  file(GLOB record RELATIVE ${CMAKE_PREFIX_PATH}/conda-meta ${CMAKE_PREFIX_PATH}/conda-meta/${package}-[0-9]*.json)
  string(REGEX REPLACE "^${package}-([^-]+)-.*" "${package} \\1" name_and_version "${record}")
  string(APPEND versions "\\n  ${name_and_version}")
endforeach()
set_property(SOURCE command_line.cc PROPERTY COMPILE_DEFINITIONS MILLRACE_LIBRARY_VERSIONS="${versions}")
