millrace_layer(functions
  PUBLIC millrace_core
  PRIVATE ${CMAKE_DL_LIBS} absl::strings Boost::json PkgConfig::libcrypto PkgConfig::libpcre2-8 PkgConfig::libutf8proc)
millrace_module(arrow user/module PkgConfig::arrow)
