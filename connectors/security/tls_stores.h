#pragma once

#include <string>

// Java's trust stores and key stores. Their content tells their format, whatever their name or their `.type` option
// says: keytool writes PKCS#12 even to a file named .jks, and Java reads it.
namespace millrace {
struct TlsFiles;
}

namespace millrace::connectors {

struct TlsStore {
  std::string path;  // Empty if there is none.
  std::string password;
};

struct TlsStores {
  TlsStore trust;
  TlsStore key;
};

// Each of these reads the files. It throws kEnvironment for one that is out of a script's reach, or is of no use.

// A store that is not PKCS #12 is PEM.
bool IsPkcs12(const TlsStore& store);
// The certificates of a PKCS#12 store, as PEM.
std::string CertificatesIn(const TlsStore& store);
// Opens a PKCS#12 store that a library will read, for a clearer error than the library's.
void CheckKeyStore(const TlsStore& store);
// For an HttpClient.
TlsFiles LoadForHttps(const TlsStores& stores);

}  // namespace millrace::connectors
