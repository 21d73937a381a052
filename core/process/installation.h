#pragma once

#include <string>

// Where the engine finds the files that are installed with it, and those of the machine.
namespace millrace {

// The folder of the modules and the bundled libraries: millrace/, beside libmillrace.so.
const std::string& PrivateLibraryFolder();

// Loads the module NAME.so on first use, and returns the address of one of its `extern "C"` symbols. A module holds the
// code that links a heavy library, so that only the jobs which need the library pay for it. It is never unloaded.
void* ModuleSymbol(const std::string& module, const char* symbol);

// The file of the certificate authorities that the machine trusts: SSL_CERT_FILE, or else the distribution's. Empty if
// there is none. Every TLS client must be given it, since the bundled OpenSSL does not know where this machine keeps
// it.
const std::string& SystemAuthoritiesFile();

}  // namespace millrace
