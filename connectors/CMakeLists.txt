millrace_layer(connectors HOT
  PUBLIC millrace_io millrace_functions millrace_proto
  PRIVATE absl::strings BZip2::BZip2 simdjson::simdjson Snappy::snappy ZLIB::ZLIB
          PkgConfig::liblzma PkgConfig::libzstd PkgConfig::rdkafka PkgConfig::re2)

# Code that runs once for a table or a job is built for a quick build.
file(GLOB_RECURSE cold CONFIGURE_DEPENDS *_table.cc)
list(APPEND cold connector.cc options.cc pattern.cc stored_state.cc table.cc table_proto.cc filesystem/paths.cc
     filesystem/publication.cc formats/format.cc kafka/client.cc
     kafka/offsets.cc kafka/properties.cc)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS "${MILLRACE_COLD_FLAGS}")

# A library's -pthread defines it, to no effect but that the precompiled headers no longer match.
target_compile_options(millrace_connectors PRIVATE -U_REENTRANT)
