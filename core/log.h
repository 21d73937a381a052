#pragma once

#include <fmt/format.h>

#include <string_view>

// The process's log, on standard error. Safe from any thread.
namespace millrace::log {

enum class Level { kDebug, kInfo, kWarning, kError };

enum class Format { kBare, kText, kJson };

// Servers log from kInfo, as text with timestamps or as JSON. Commands log from kWarning, bare. That is the default.
// Call it before other threads start.
void Configure(Level least, Format format);
// Keeps a line of text below the log, for a terminal. Each call replaces the last, and empty text removes it.
void ShowStatusLine(std::string_view text);
void Write(Level level, std::string_view message);

template <typename... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kDebug, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void Warning(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace millrace::log
