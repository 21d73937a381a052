#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace millrace::log {
namespace {

constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};

void Apply(spdlog::logger& logger, Level least, bool timestamps) {
  logger.set_level(kLevels[static_cast<size_t>(least)]);
  logger.set_pattern(timestamps ? "%Y-%m-%d %H:%M:%S.%e %l: %v" : "%l: %v");
}

spdlog::logger& Logger() {
  // Never destroyed, since a library's thread may log while the process exits.
  static auto* logger = [] {
    auto* created = new spdlog::logger("millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    Apply(*created, Level::kWarning, false);
    return created;
  }();
  return *logger;
}

}  // namespace

void Configure(Level least, bool timestamps) { Apply(Logger(), least, timestamps); }

void Write(Level level, std::string_view message) {
  Logger().log(kLevels[static_cast<size_t>(level)], spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace millrace::log
