millrace_layer(connectors HOT
  PUBLIC millrace_io millrace_functions millrace_proto
  PRIVATE absl::flat_hash_map absl::strings BZip2::BZip2 simdjson::simdjson Snappy::snappy ZLIB::ZLIB
          PkgConfig::liblzma PkgConfig::libpq PkgConfig::libzstd PkgConfig::rdkafka PkgConfig::re2)

# Code that runs once for a table or a job is built for a quick build.
file(GLOB_RECURSE cold CONFIGURE_DEPENDS *_options.cc *_table.cc *schema.cc)
list(APPEND cold connector.cc options.cc pattern.cc secrets.cc stored_state.cc table.cc table_proto.cc
     filesystem/partition_time.cc filesystem/paths.cc filesystem/publication.cc formats/format.cc
     formats/avro/registry.cc formats/avro/resolution.cc formats/json/json_tree.cc formats/protobuf/message_type.cc
     jdbc/database.cc jdbc/postgres/catalog.cc jdbc/postgres/connection.cc kafka/client.cc kafka/offsets.cc
     kafka/properties.cc kafka/publisher.cc)
set_source_files_properties(${cold} PROPERTIES COMPILE_OPTIONS "${MILLRACE_COLD_FLAGS}")
