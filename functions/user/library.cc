#include "functions/user/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <system_error>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/casts/to_text.h"

namespace millrace::functions {
namespace {

std::string DigestOf(std::string_view content) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), hash);
  Buffer text;
  AppendHex({reinterpret_cast<const char*>(hash), sizeof hash}, HexCase::kLower, text);
  return std::string(text.view());
}

// The loader would map what a file that was cut short lacks, and the process would die on touching it.
void CheckIsWhole(std::string_view content) {
  if (!content.starts_with(ELFMAG) || content.size() < sizeof(Elf64_Ehdr)) {
    ThrowInvalid("it is not a shared library", "build it with: c++ -std=c++20 -O2 -shared -fPIC");
  }
  const auto header = ByteReader(content).ReadFixed<Elf64_Ehdr>();
  if (header.e_ident[EI_CLASS] != ELFCLASS64) ThrowInvalid("it is not built for a 64-bit machine");
  const auto require = [&](uint64_t offset, uint64_t size) {
    if (offset > content.size() || size > content.size() - offset) ThrowInvalid("the file has been cut short");
  };
  require(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  ByteReader segments(content.substr(header.e_phoff));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = segments.ReadFixed<Elf64_Phdr>();
    require(segment.p_offset, segment.p_filesz);
  }
}

// The descriptor stays open, so that no later library has the same path.
void* Open(std::string_view content) {
  const int file = memfd_create("millrace-library", MFD_CLOEXEC);
  if (file < 0 || write(file, content.data(), content.size()) != static_cast<ssize_t>(content.size())) {
    const std::string cause = std::generic_category().message(errno);
    if (file >= 0) close(file);
    throw Error(Fault::kEnvironment, "cannot hold it in memory: " + cause);
  }
  const std::string path = fmt::format("/proc/self/fd/{}", file);
  if (void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string cause = dlerror();
  close(file);
  if (cause.starts_with(path)) cause.erase(0, path.size() + 2);
  throw Error(Fault::kEnvironment, "cannot load it: " + cause,
              "build it for this machine, and link whatever else it needs statically");
}

}  // namespace

void SharedLibrary::CheckSize(uint64_t bytes) {
  if (bytes > kMaxBytes)
    ThrowInvalid(fmt::format("it is larger than {} MiB", kMaxBytes >> 20), "strip its debug symbols");
}

SharedLibrary::SharedLibrary(std::string_view content, const std::string& digest) : content_(content) {
  CheckIsWhole(content);
  const auto describe = reinterpret_cast<decltype(&millrace_library)>(dlsym(Open(content), "millrace_library"));
  const MillraceLibrary* const library = describe != nullptr ? describe() : nullptr;
  if (library == nullptr) ThrowInvalid("it has no millrace_library()", "list its functions with MILLRACE_LIBRARY");
  if (library->abi_version != MILLRACE_ABI_VERSION) {
    ThrowInvalid(fmt::format("it is built for version {} of the function ABI, and this Millrace has version {}",
                             library->abi_version, MILLRACE_ABI_VERSION),
                 "build it again, with the headers of this release");
  }
  if (library->error != nullptr) ThrowInvalid(fmt::format("it failed to start: {}", Sample(library->error, 1000)));
  for (const MillraceFunction* function : std::span(library->functions, library->function_count)) {
    if (function->name == nullptr || functions_.contains(function->name)) {
      ThrowInvalid("each of its functions needs a name of its own");
    }
    functions_.emplace(function->name,
                       UserFunction::Make(*function, nullptr, fmt::format("{}.{}", digest, functions_.size())));
  }
}

const SharedLibrary& SharedLibrary::Load(std::string_view content) {
  static std::mutex mutex;
  static auto* const loaded = new std::map<std::string, SharedLibrary>();
  CheckSize(content.size());
  const std::string digest = DigestOf(content);
  const std::lock_guard lock(mutex);
  if (const auto known = loaded->find(digest); known != loaded->end()) return known->second;
  return loaded->emplace(digest, SharedLibrary(content, digest)).first->second;
}

std::shared_ptr<const UserFunction> SharedLibrary::Get(const std::string& name) const {
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  std::string names;
  for (const auto& [known, function] : functions_) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", known);
  ThrowInvalid(fmt::format("it has no function '{}'", Sample(name)), names.empty() ? "" : "it has " + names);
}

}  // namespace millrace::functions
