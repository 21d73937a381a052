millrace_layer(io COLD PUBLIC millrace_core PRIVATE Boost::headers PkgConfig::libcurl)
