millrace_layer(functions HOT PUBLIC millrace_core PRIVATE Boost::headers PkgConfig::libutf8proc)
