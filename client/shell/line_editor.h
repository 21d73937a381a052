#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

// Reads lines from the terminal, with editing, history and completion.
class LineEditor {
 public:
  // A hook must not throw.
  struct Hooks {
    // Takes the line and the cursor's byte offset. Gives what may replace the word that ends there.
    std::function<std::vector<std::string>(const std::string&, size_t)> complete;
    // Called a few times a second while nothing is typed.
    std::function<void()> idle;
  };

  // Sets environment variables, so it must be called before any thread is started.
  static void PrepareEnvironment();

  // With an empty path, history is not kept between runs.
  LineEditor(std::string history_path, Hooks hooks);
  ~LineEditor();

  // With its line break. Nothing at the end of input, or once StopSignal is set.
  std::optional<std::string> Read(std::string prompt);
  // The file gets the entry with its secrets masked.
  void Remember(const std::string& entry);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
