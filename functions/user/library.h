#pragma once

#include <map>
#include <memory>
#include <string>

#include "functions/user/native_function.h"

namespace millrace::functions {

// A shared library of functions. It is known by its content, so a job finds the same code in every process, and a
// library that was built again is another one. It is unloaded once no session and no attempt holds it.
class SharedLibrary : public std::enable_shared_from_this<SharedLibrary> {
 public:
  // A library has to fit into one request to a job manager.
  static constexpr size_t kMaxBytes = 8 << 20;
  static void CheckSize(uint64_t bytes);

  // Runs the library's code, unless it is loaded already, and registers its functions. Safe from any thread.
  static std::shared_ptr<const SharedLibrary> Load(std::string_view content);

  const std::string& content() const { return content_; }
  // The result holds the whole library. Throws kQuery, with the names that it has.
  std::shared_ptr<const NativeFunction> Get(const std::string& name) const;

 private:
  SharedLibrary(std::string_view content, const std::string& digest);

  std::shared_ptr<void> place_;  // Where Load finds this object again.
  std::string content_;
  std::map<std::string, std::shared_ptr<const NativeFunction>> functions_;
};

}  // namespace millrace::functions
