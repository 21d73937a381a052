millrace_layer(functions HOT
  PUBLIC millrace_core
  PRIVATE absl::strings Boost::headers PkgConfig::libcrypto PkgConfig::libpcre2-8 PkgConfig::libutf8proc)
