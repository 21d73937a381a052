#include "core/process/installation.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/error.h"

namespace millrace {
namespace {

// Where Debian and Arch, Red Hat, SUSE and other distributions keep their certificate authorities.
constexpr const char* kAuthoritiesFiles[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

// Arrow's default pool is mimalloc, which crashes in a later thread once the thread that loaded a module has ended.
// Only this variable chooses another, and it is set while the process has one thread.
[[gnu::constructor]] void ChooseArrowsAllocator() { setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/1); }

std::string FindPrivateLibraryFolder() {
  Dl_info engine{};
  dladdr(kAuthoritiesFiles, &engine);  // Any address inside libmillrace.so names that file.
  return std::filesystem::absolute(engine.dli_fname).parent_path() / "millrace";
}

std::string FindAuthoritiesFile() {
  if (const char* const given = std::getenv("SSL_CERT_FILE"); given != nullptr && *given != '\0') return given;
  for (const char* const path : kAuthoritiesFiles) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace

const std::string& PrivateLibraryFolder() {
  static const std::string folder = FindPrivateLibraryFolder();
  return folder;
}

void* ModuleSymbol(const std::string& module, const char* symbol) {
  const std::string path = fmt::format("{}/{}.so", PrivateLibraryFolder(), module);
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) {
    throw Error(Fault::kEnvironment, fmt::format("cannot load the module '{}': {}", module, dlerror()),
                "install Millrace again, with the whole of its lib/ folder");
  }
  return address;
}

const std::string& SystemAuthoritiesFile() {
  static const std::string path = FindAuthoritiesFile();
  return path;
}

}  // namespace millrace
