# Every library comes from the environment that ./dev installs and names in CMAKE_PREFIX_PATH. The machine's own are
# built against other versions of OpenSSL, protobuf and the C++ runtime, and must never be mixed in.
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
if(NOT IS_DIRECTORY "${CMAKE_PREFIX_PATH}/conda-meta")
  message(FATAL_ERROR "Run ./dev build, which installs the compiler and the libraries, and then runs CMake with them.")
endif()
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_PREFIX_PATH}/lib/pkgconfig)

find_package(PkgConfig REQUIRED)
foreach(package absl aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sts fmt Protobuf gRPC simdjson)
  find_package(${package} REQUIRED CONFIG)
endforeach()
find_package(Boost REQUIRED CONFIG COMPONENTS json url)

foreach(package arrow libcrypto libcurl libedit liblzma libmariadb libpq libpcre2-8 libsasl2 libssl libutf8proc libxxhash krb5 krb5-gssapi parquet rdkafka rocksdb)
  pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET ${package})
  # Some ask for -pthread or a language version, which would rule out the precompiled headers.
  set_property(TARGET PkgConfig::${package} PROPERTY INTERFACE_COMPILE_OPTIONS "")
endforeach()
find_library(JEMALLOC jemalloc REQUIRED)
find_library(ORC orc REQUIRED)

# For the same reason, threads are asked for only when linking.
set_property(TARGET Threads::Threads PROPERTY INTERFACE_COMPILE_OPTIONS "")
add_link_options(-pthread)
