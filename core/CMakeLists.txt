millrace_layer(core PUBLIC fmt::fmt PRIVATE ${CMAKE_DL_LIBS} absl::log_globals absl::strings absl::time PkgConfig::libxxhash)

# The environment's <iconv.h> is GNU libiconv's, which lacks names that Java has, such as UTF8 and windows-31j.
set_property(SOURCE text/charset.cc PROPERTY COMPILE_DEFINITIONS
             MILLRACE_GLIBC_ICONV_HEADER="${CMAKE_PREFIX_PATH}/x86_64-conda-linux-gnu/sysroot/usr/include/iconv.h")
