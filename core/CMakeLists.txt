millrace_layer(core PUBLIC fmt::fmt PRIVATE ${CMAKE_DL_LIBS} absl::log_globals absl::strings absl::time PkgConfig::libxxhash)
