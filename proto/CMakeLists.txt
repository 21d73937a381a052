set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# Appends the sources generated from a .proto file to the list `out`. Files named *_service.proto hold gRPC services
# only, so that code which needs a message does not compile gRPC's headers.
function(generate_sources out file)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${file})
  string(REGEX REPLACE "\\.proto$" "" stem ${generated}/${path})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  set(flags --cpp_out=${generated})
  if(path MATCHES "_service\\.proto$")
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND flags --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  add_custom_command(OUTPUT ${outputs} DEPENDS ${file} COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} ${flags} ${file})
  set(${out} ${${out}} ${outputs} PARENT_SCOPE)
endfunction()

# A connector keeps the messages of its state in its own folder.
file(GLOB_RECURSE files CONFIGURE_DEPENDS *.proto ${PROJECT_SOURCE_DIR}/connectors/*.proto
                                     ${PROJECT_SOURCE_DIR}/savepoints/*.proto)
foreach(file ${files})
  if(file MATCHES "_service\\.proto$")
    generate_sources(services ${file})
  else()
    generate_sources(messages ${file})
  endif()
endforeach()

millrace_layer(proto PUBLIC millrace_functions protobuf::libprotobuf)
target_sources(millrace_proto PRIVATE ${messages})
target_include_directories(millrace_proto SYSTEM PUBLIC ${generated})

add_library(millrace_services OBJECT ${services})
target_link_libraries(millrace_services PUBLIC millrace_proto gRPC::grpc++)
target_link_libraries(Millrace PRIVATE millrace_services)
target_compile_options(millrace_services PRIVATE ${MILLRACE_ENGINE_FLAGS})
