millrace_layer(state PUBLIC millrace_io millrace_proto absl::btree absl::flat_hash_map absl::flat_hash_set PRIVATE PkgConfig::rocksdb PkgConfig::libxxhash)
