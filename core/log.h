#pragma once

#include <fmt/core.h>

#include <string_view>

// The process's log, on standard error. Safe from any thread.
namespace millrace::log {

enum class Level { kDebug, kInfo, kWarning, kError };

// Servers log from kInfo with timestamps. Commands log from kWarning, without. That is the default.
void Configure(Level least, bool timestamps);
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
