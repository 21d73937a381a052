millrace_layer(connectors
  PUBLIC millrace_io millrace_functions millrace_proto
  PRIVATE absl::flat_hash_map absl::strings BZip2::BZip2 simdjson::simdjson Snappy::snappy ZLIB::ZLIB
          PkgConfig::liblzma PkgConfig::libpq PkgConfig::libzstd PkgConfig::rdkafka re2::re2)
