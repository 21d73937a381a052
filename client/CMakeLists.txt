millrace_layer(client COLD PUBLIC millrace_jobmanager millrace_taskmanager PRIVATE PkgConfig::libutf8proc)

add_executable(millrace main.cc)
target_link_libraries(millrace PRIVATE millrace_client)
if(NOT MILLRACE_SANITIZE)
  # glibc's allocator halves the rate at which Kafka can be read. Nothing names jemalloc, so the linker must be told.
  target_link_libraries(millrace PRIVATE "-Wl,--push-state,--no-as-needed,${jemalloc_LINK_LIBRARIES},--pop-state")
endif()
install(TARGETS millrace)
