#include "functions/user/loaded_code.h"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>

#include "core/data/buffer.h"
#include "core/error.h"
#include "functions/binding.h"

namespace millrace::functions {
namespace {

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

// g++ marks the static variables of inline functions and templates as unique in the process. The loader never unloads a
// library that has such a symbol, and lets the next build of the library use the old build's variables. This makes them
// weak symbols, as -fno-gnu-unique and other compilers do.
std::string WithoutUniqueSymbols(std::string_view content) {
  std::string changed(content);
  const auto is_inside = [&](uint64_t offset, uint64_t size) {
    return offset <= content.size() && size <= content.size() - offset;
  };
  const auto header = ByteReader(content).ReadFixed<Elf64_Ehdr>();
  if (!is_inside(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr))) return changed;
  ByteReader sections(content.substr(header.e_shoff));
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = sections.ReadFixed<Elf64_Shdr>();
    if (section.sh_type != SHT_DYNSYM || !is_inside(section.sh_offset, section.sh_size)) continue;
    for (size_t symbol = 0; symbol < section.sh_size / sizeof(Elf64_Sym); ++symbol) {
      char& stored = changed[section.sh_offset + symbol * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_info)];
      const auto info = static_cast<unsigned char>(stored);
      if (ELF64_ST_BIND(info) == STB_GNU_UNIQUE)
        stored = static_cast<char>(ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(info)));
    }
  }
  return changed;
}

int WriteToMemory(std::string_view content) {
  const int file = memfd_create("millrace-library", MFD_CLOEXEC);
  if (file >= 0 && write(file, content.data(), content.size()) == static_cast<ssize_t>(content.size())) return file;
  const std::string cause = std::generic_category().message(errno);
  if (file >= 0) close(file);
  throw Error(Fault::kEnvironment, "cannot hold it in memory: " + cause);
}

std::string PathOfDescriptor(int file) { return fmt::format("/proc/self/fd/{}", file); }

bool IsStillLoaded(int file) {
  void* const handle = dlopen(PathOfDescriptor(file).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

// The files of libraries that the loader has kept after dlclose: for good if they were linked with -z nodelete, and
// otherwise while a thread has thread-local objects of theirs. The loader knows a library by its path, so the
// descriptor must stay open, or the next library to get its number would be taken for this one.
class KeptLibraries {
 public:
  static KeptLibraries& OfProcess() {
    static auto* const kept = new KeptLibraries();
    return *kept;
  }

  // A library that is wanted again uses its kept copy, so that copies do not pile up.
  std::optional<int> Take(const std::string& digest) {
    const std::lock_guard lock(mutex_);
    const auto entry = files_.extract(digest);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

  // Takes the file of a library that has been closed, and closes the files of all that are gone by now.
  void Release(const std::string& digest, int file) {
    std::unique_lock lock(mutex_);
    std::multimap<std::string, int> files = std::exchange(files_, {});
    lock.unlock();  // The loader's own lock is held while any library's initializers run.
    files.emplace(digest, file);
    for (auto entry = files.begin(); entry != files.end();) {
      if (IsStillLoaded(entry->second)) {
        ++entry;
      } else {
        close(entry->second);
        entry = files.erase(entry);
      }
    }
    lock.lock();
    files_.merge(files);
  }

 private:
  std::mutex mutex_;
  std::multimap<std::string, int> files_;  // By digest.
};

}  // namespace

LoadedCode::LoadedCode(std::string_view content, std::string digest) : digest_(std::move(digest)) {
  CheckIsWhole(content);
  const std::optional<int> kept = KeptLibraries::OfProcess().Take(digest_);
  file_ = kept ? *kept : WriteToMemory(WithoutUniqueSymbols(content));
  const std::string path = PathOfDescriptor(file_);
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  std::string cause = dlerror();
  close(file_);
  if (cause.starts_with(path)) cause.erase(0, path.size() + 2);
  throw Error(Fault::kEnvironment, "cannot load it: " + cause,
              "build it for this machine, and link whatever else it needs statically");
}

LoadedCode::~LoadedCode() {
  dlclose(handle_);
  KeptLibraries::OfProcess().Release(digest_, file_);
}

void* LoadedCode::Symbol(const char* name) const { return dlsym(handle_, name); }

}  // namespace millrace::functions
