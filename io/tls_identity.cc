#include "io/tls_identity.h"

#include <fmt/format.h>

#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "io/file.h"

namespace millrace {
namespace {

namespace ssl = boost::asio::ssl;

[[noreturn]] void ThrowUnusable(std::string_view what, const std::string& path, const std::string& cause) {
  ERR_clear_error();
  throw Error(Fault::kEnvironment, fmt::format("cannot use the {} {}: {}", what, path, cause),
              "give a certificate and its own key, both in PEM, and the key without a password");
}

}  // namespace

TlsIdentity::TlsIdentity(std::string certificate, std::string key)
    : certificate_(std::move(certificate)), key_(std::move(key)), loaded_change_(LastChange()), context_(Load()) {}

ssl::context& TlsIdentity::Current() {
  try {
    if (const FileTimes change = LastChange(); std::exchange(loaded_change_, change) != change) context_ = Load();
  } catch (const Error& error) {
    log::Warning("{}; the earlier certificate stays in use", error.what());
  }
  return context_;
}

TlsIdentity::FileTimes TlsIdentity::LastChange() const {
  const auto modified = [](const std::string& path) {
    return LocalFileSystem().Stat(path).value_or(FileInfo()).modified;
  };
  return {modified(certificate_), modified(key_)};
}

ssl::context TlsIdentity::Load() const {
  ssl::context context(ssl::context::tls_server);
  context.set_options(ssl::context::no_tlsv1 | ssl::context::no_tlsv1_1 | SSL_OP_NO_RENEGOTIATION);
  // Without this, OpenSSL would ask the terminal.
  context.set_password_callback([](size_t, ssl::context::password_purpose) { return std::string(); });
  boost::system::error_code code;
  context.use_certificate_chain_file(certificate_, code);
  if (code) ThrowUnusable("certificate", certificate_, code.message());
  context.use_private_key_file(key_, ssl::context::pem, code);
  if (code) ThrowUnusable("key", key_, code.message());
  if (SSL_CTX_check_private_key(context.native_handle()) != 1)
    ThrowUnusable("key", key_, "it is not the certificate's");
  return context;
}

}  // namespace millrace
