millrace_layer(planner COLD PUBLIC millrace_connectors PRIVATE absl::strings PkgConfig::libutf8proc)
