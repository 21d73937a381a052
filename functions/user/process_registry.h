#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/data/column.h"

// A job graph cannot hold code, so it names a user's functions and sources by keys, which tasks look up here.
namespace millrace::functions {

// One run of a program's source. Used by one thread.
class ProgramSource {
 public:
  struct Rows {
    ColumnPtr rows;  // One column of a ROW type.
    bool finished = false;
  };

  virtual ~ProgramSource() = default;
  virtual Rows Poll(size_t max_rows) = 0;
  // Nothing if it cannot resume.
  virtual std::optional<std::string> Snapshot() const = 0;
  virtual void Restore(std::string_view snapshot) = 0;
};
using SourceFactory = std::function<std::unique_ptr<ProgramSource>()>;

class NativeFunction;

// An entry lasts for as long as its owner keeps the object. All of these are safe from any thread.
void Register(const std::string& key, const std::shared_ptr<const NativeFunction>& function);
void Register(const std::string& key, const std::shared_ptr<const SourceFactory>& source);
// The lookups throw kEnvironment for a key that this process lacks.
std::shared_ptr<const NativeFunction> GetNativeFunction(std::string_view key);
std::shared_ptr<const SourceFactory> GetSource(std::string_view key);

}  // namespace millrace::functions
