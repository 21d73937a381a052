millrace_layer(io PUBLIC millrace_core PRIVATE absl::strings Boost::url PkgConfig::libcrypto PkgConfig::libcurl PkgConfig::libssl)
millrace_module(aws s3/module absl::strings aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sts PkgConfig::libcurl)
