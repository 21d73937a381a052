millrace_layer(planner PUBLIC millrace_connectors PRIVATE re2::re2 absl::strings PkgConfig::libutf8proc)
