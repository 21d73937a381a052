millrace_layer(functions
  PUBLIC millrace_core millrace_io
  PRIVATE ${CMAKE_DL_LIBS} absl::flat_hash_map absl::strings Boost::json PkgConfig::libcrypto PkgConfig::libpcre2-8 PkgConfig::libutf8proc)
millrace_module(arrow user/module PkgConfig::arrow)
