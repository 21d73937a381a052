millrace_layer(functions HOT PUBLIC millrace_core PRIVATE absl::flat_hash_map absl::strings absl::time PkgConfig::libutf8proc PkgConfig::re2)
