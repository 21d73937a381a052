#include "functions/user/process_registry.h"

#include <map>
#include <mutex>

#include "core/error.h"

namespace millrace::functions {
namespace {

template <typename T>
class ProcessRegistry {
 public:
  static ProcessRegistry& OfProcess() {
    static auto* const entries = new ProcessRegistry();
    return *entries;
  }

  void Add(const std::string& key, const std::shared_ptr<const T>& object) {
    const std::lock_guard lock(mutex_);
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    objects_[key] = object;
  }

  std::shared_ptr<const T> Get(std::string_view key, std::string_view what) {
    const std::lock_guard lock(mutex_);
    const auto entry = objects_.find(key);
    if (auto object = entry != objects_.end() ? entry->second.lock() : nullptr) return object;
    throw Error(Fault::kEnvironment,
                std::string("this process does not have the ").append(what).append(" of a C++ program"),
                "a program's own code runs only in its process");
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const T>, std::less<>> objects_;
};

}  // namespace

void Register(const std::string& key, const std::shared_ptr<const NativeFunction>& function) {
  ProcessRegistry<NativeFunction>::OfProcess().Add(key, function);
}
void Register(const std::string& key, const std::shared_ptr<const SourceFactory>& source) {
  ProcessRegistry<SourceFactory>::OfProcess().Add(key, source);
}

std::shared_ptr<const NativeFunction> GetNativeFunction(std::string_view key) {
  return ProcessRegistry<NativeFunction>::OfProcess().Get(key, "function");
}
std::shared_ptr<const SourceFactory> GetSource(std::string_view key) {
  return ProcessRegistry<SourceFactory>::OfProcess().Get(key, "source");
}

}  // namespace millrace::functions
