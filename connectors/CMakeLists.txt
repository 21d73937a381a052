millrace_layer(connectors HOT PUBLIC millrace_io millrace_functions millrace_proto PRIVATE absl::strings simdjson::simdjson PkgConfig::rdkafka PkgConfig::re2)
