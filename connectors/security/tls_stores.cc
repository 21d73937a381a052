#include "connectors/security/tls_stores.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <memory>

#include "core/error.h"
#include "io/confinement.h"
#include "io/file.h"
#include "io/http.h"

namespace millrace::connectors {
namespace {

constexpr std::string_view kJksMagic = "\xFE\xED\xFE\xED";

using Pkcs12Ptr = std::unique_ptr<PKCS12, decltype(&PKCS12_free)>;

std::string ContentOf(const TlsStore& store) {
  CheckAllowed(store.path, PathUse::kRead, "the file of a trust store or a key store");
  return LocalFileSystem().ReadAll(store.path);
}

std::string HowToConvert(const TlsStore& store) {
  return fmt::format(
      "convert it with `keytool -importkeystore -srckeystore {} -destkeystore store.p12 -deststoretype PKCS12`, and "
      "name that file",
      store.path);
}

// Null if it is something else.
Pkcs12Ptr DecodePkcs12(std::string_view content) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(content.data());
  Pkcs12Ptr decoded(d2i_PKCS12(nullptr, &bytes, static_cast<long>(content.size())), PKCS12_free);
  ERR_clear_error();
  return decoded;
}

// Takes the reason from OpenSSL's queue of errors.
Error Unreadable(const TlsStore& store, std::string_view kind) {
  const bool is_wrong_password = ERR_GET_REASON(ERR_peek_last_error()) == PKCS12_R_MAC_VERIFY_FAILURE;
  ERR_clear_error();
  if (is_wrong_password) {
    return Error(Fault::kEnvironment, fmt::format("the password does not open the {} store {}", kind, store.path),
                 fmt::format("check 'ssl.{}store.password'", kind));
  }
  return Error(
      Fault::kEnvironment,
      fmt::format("the {} store {} holds no certificate, or is encrypted with an obsolete cipher", kind, store.path),
      "with Java 11.0.12 or later, " + HowToConvert(store));
}

}  // namespace

bool IsPkcs12(const TlsStore& store) {
  const std::string content = ContentOf(store);
  if (DecodePkcs12(content) != nullptr) return true;
  if (content.starts_with(kJksMagic)) {
    throw Error(Fault::kEnvironment, fmt::format("{} is in Java's old JKS format, which is not supported", store.path),
                HowToConvert(store));
  }
  if (content.find("-----BEGIN ") == std::string::npos) {
    throw Error(Fault::kEnvironment, fmt::format("{} is neither a PKCS#12 store nor a PEM file", store.path));
  }
  return false;
}

std::string CertificatesIn(const TlsStore& store) {
  const Pkcs12Ptr decoded = DecodePkcs12(ContentOf(store));
  // With no key asked for, every certificate is among the further ones.
  STACK_OF(X509)* certificates = nullptr;
  if (PKCS12_parse(decoded.get(), store.password.c_str(), nullptr, nullptr, &certificates) != 1)
    throw Unreadable(store, "trust");
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  for (int i = 0; i < sk_X509_num(certificates); ++i) PEM_write_bio_X509(pem.get(), sk_X509_value(certificates, i));
  OSSL_STACK_OF_X509_free(certificates);
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  if (size == 0) throw Unreadable(store, "trust");
  return {text, static_cast<size_t>(size)};
}

void CheckKeyStore(const TlsStore& store) {
  const Pkcs12Ptr decoded = DecodePkcs12(ContentOf(store));
  if (PKCS12_parse(decoded.get(), store.password.c_str(), nullptr, nullptr, nullptr) != 1)
    throw Unreadable(store, "key");
}

TlsFiles LoadForHttps(const TlsStores& stores) {
  TlsFiles files;
  if (!stores.trust.path.empty() && IsPkcs12(stores.trust)) {
    files.authorities_pem = CertificatesIn(stores.trust);
  } else {
    files.authorities = stores.trust.path;
  }
  files.identity = stores.key.path;
  files.identity_is_pkcs12 = !stores.key.path.empty() && IsPkcs12(stores.key);
  if (files.identity_is_pkcs12) CheckKeyStore(stores.key);
  files.identity_password = stores.key.password;
  return files;
}

}  // namespace millrace::connectors
