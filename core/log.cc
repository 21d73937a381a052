#include "core/log.h"

#include <absl/log/globals.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <array>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>

#include "core/hidden_values.h"

namespace millrace::log {
namespace {

constexpr std::array kLevelNames{"debug", "info", "warning", "error"};
constexpr std::string_view kEraseLine = "\r\x1b[K";

// gRPC and protobuf would write lines of their own to stderr, about faults that they also report to us.
// GRPC_VERBOSITY=debug brings them back.
[[maybe_unused]] const bool libraries_are_quiet = (absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal), true);

struct Log {
  Level least = Level::kWarning;
  Format format = Format::kBare;
  std::mutex mutex;
  std::string status_line;
};

Log& TheLog() {
  // Never destroyed, since a library's thread may log while the process exits.
  static auto* log = new Log;
  return *log;
}

std::string Entry(Format format, const char* level, std::string_view message) {
  if (format == Format::kBare) return fmt::format("{}: {}\n", level, message);
  if (format == Format::kText) {
    const std::string time = absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::Now(), absl::LocalTimeZone());
    return fmt::format("{} {}: {}\n", time, level, message);
  }
  const nlohmann::json entry{{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
                             {"level", level},
                             {"message", message}};
  return entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

// Writes above the status line, which `next_status_line` then replaces. Requires the log's mutex.
void Put(Log& log, std::string_view entry, std::string next_status_line) {
  const std::string text = fmt::format("{}{}{}", log.status_line.empty() ? "" : kEraseLine, entry, next_status_line);
  log.status_line = std::move(next_status_line);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void Configure(Level least, Format format) {
  TheLog().least = least;
  TheLog().format = format;
}

void Write(Level level, std::string_view message) {
  Log& log = TheLog();
  if (level < log.least) return;
  const std::string entry =
      Entry(log.format, kLevelNames[static_cast<size_t>(level)], WithoutHiddenValues(std::string(message)));
  const std::lock_guard lock(log.mutex);
  Put(log, entry, log.status_line);
}

void ShowStatusLine(std::string_view text) {
  Log& log = TheLog();
  const std::lock_guard lock(log.mutex);
  if (text != log.status_line) Put(log, {}, std::string(text));
}

}  // namespace millrace::log
