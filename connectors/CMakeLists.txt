millrace_layer(connectors
  PUBLIC millrace_io millrace_functions millrace_proto
  PRIVATE absl::flat_hash_map absl::strings simdjson::simdjson
          PkgConfig::liblzma PkgConfig::libpq PkgConfig::rdkafka re2::re2)
millrace_module(arrow formats/module PkgConfig::arrow)
