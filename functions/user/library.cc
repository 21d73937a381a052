#include "functions/user/library.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <mutex>

#include "core/error.h"
#include "functions/binding.h"
#include "functions/casts/to_text.h"
#include "functions/user/loaded_code.h"

namespace millrace::functions {
namespace {

std::string DigestOf(std::string_view content) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), hash);
  Buffer text;
  AppendHex({reinterpret_cast<const char*>(hash), sizeof hash}, HexCase::kLower, text);
  return std::string(text.view());
}

// The place of one library in the process. Its lock is held while the library starts, which may take any time.
struct LibraryPlace {
  std::mutex loading;
  std::weak_ptr<const SharedLibrary> library;
};

std::shared_ptr<LibraryPlace> PlaceOfLibrary(const std::string& digest) {
  static std::mutex mutex;
  static auto* const places = new std::map<std::string, std::weak_ptr<LibraryPlace>>();
  const std::lock_guard lock(mutex);
  std::erase_if(*places, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<LibraryPlace>& known = (*places)[digest];
  std::shared_ptr<LibraryPlace> place = known.lock();
  if (!place) {
    place = std::make_shared<LibraryPlace>();
    known = place;
  }
  return place;
}

}  // namespace

void SharedLibrary::CheckSize(uint64_t bytes) {
  if (bytes > kMaxBytes)
    ThrowInvalid(fmt::format("it is larger than {} MiB", kMaxBytes >> 20), "strip its debug symbols");
}

SharedLibrary::SharedLibrary(std::string_view content, const std::string& digest) : content_(content) {
  const auto code = std::make_shared<const LoadedCode>(content, digest);
  const auto describe = reinterpret_cast<decltype(&millrace_library)>(code->Symbol("millrace_library"));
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
                       NativeFunction::Make(*function, code, fmt::format("{}.{}", digest, functions_.size())));
  }
}

std::shared_ptr<const SharedLibrary> SharedLibrary::Load(std::string_view content) {
  CheckSize(content.size());
  const std::string digest = DigestOf(content);
  const std::shared_ptr<LibraryPlace> place = PlaceOfLibrary(digest);
  const std::lock_guard lock(place->loading);
  if (std::shared_ptr<const SharedLibrary> loaded = place->library.lock()) return loaded;
  const std::shared_ptr<SharedLibrary> library(new SharedLibrary(content, digest));
  library->place_ = place;
  place->library = library;
  return library;
}

std::shared_ptr<const NativeFunction> SharedLibrary::Get(const std::string& name) const {
  if (const auto found = functions_.find(name); found != functions_.end()) {
    return {shared_from_this(), found->second.get()};
  }
  std::string names;
  for (const auto& [known, function] : functions_) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", known);
  ThrowInvalid(fmt::format("it has no function '{}'", Sample(name)), names.empty() ? "" : "it has " + names);
}

}  // namespace millrace::functions
