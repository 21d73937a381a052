millrace_layer(connectors
  PUBLIC millrace_io millrace_functions millrace_proto millrace_state
  PRIVATE absl::flat_hash_map absl::strings simdjson::simdjson
          PkgConfig::liblzma PkgConfig::libmariadb PkgConfig::libpq PkgConfig::rdkafka re2::re2
          PkgConfig::krb5 PkgConfig::krb5-gssapi PkgConfig::libcrypto PkgConfig::libsasl2)
millrace_module(arrow formats/module PkgConfig::arrow)
millrace_module(parquet formats/parquet/module PkgConfig::parquet)
millrace_module(orc formats/orc/module ${ORC})
millrace_module(aws kafka/module absl::strings aws-cpp-sdk-sts)

# Kerberos is a plugin of Cyrus SASL, which the engine looks for beside its modules.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/millrace/sasl2)
file(CREATE_LINK ${CMAKE_PREFIX_PATH}/lib/sasl2/libgssapiv2.so ${PROJECT_BINARY_DIR}/lib/millrace/sasl2/libgssapiv2.so SYMBOLIC)

# So are the ways of logging in to MySQL and MariaDB. connectors/jdbc/mysql/connection.cc allows these.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/millrace/mariadb/plugin)
foreach(name caching_sha2_password client_ed25519 sha256_password)
  set(plugin mariadb/plugin/${name}.so)
  file(CREATE_LINK ${CMAKE_PREFIX_PATH}/lib/${plugin} ${PROJECT_BINARY_DIR}/lib/millrace/${plugin} SYMBOLIC)
endforeach()
