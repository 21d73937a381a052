#pragma once

#include <string>
#include <string_view>

namespace millrace::functions {

// The code of a shared library, which is mapped into this process for as long as the object lives.
class LoadedCode {
 public:
  // Runs the library's initializers. `digest` identifies the content. Throws if it is no library for this machine.
  LoadedCode(std::string_view content, std::string digest);
  LoadedCode(const LoadedCode&) = delete;
  ~LoadedCode();

  // Null if the library does not export the name.
  void* Symbol(const char* name) const;

 private:
  std::string digest_;
  int file_ = -1;
  void* handle_ = nullptr;
};

}  // namespace millrace::functions
