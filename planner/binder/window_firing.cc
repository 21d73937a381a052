#include "planner/binder/window_firing.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

constexpr std::string_view kEarly = "table.exec.emit.early-fire.enabled";
constexpr std::string_view kEarlyDelay = "table.exec.emit.early-fire.delay";
constexpr std::string_view kLate = "table.exec.emit.late-fire.enabled";
constexpr std::string_view kLateDelay = "table.exec.emit.late-fire.delay";
constexpr std::string_view kLateness = "table.exec.emit.allow-lateness";

// Longer than any job runs, and short enough to add to any time.
constexpr int64_t kLongestDuration = INT64_MAX / 4;

bool Fires(const Environment& env) {
  const Settings& settings = env.statement->settings;
  return !env.batch() && env.statement->reads_tables && (settings.Bool(kEarly) || settings.Bool(kLate));
}

int64_t RequiredDelay(const Settings& settings, std::string_view key, SourceSpan where) {
  if (settings.Text(key).empty()) {
    Reject(where, fmt::format("this window needs the setting '{}'", key),
           "give the time between firings, or 0 to fire as rows come");
  }
  return std::min(settings.Millis(key), kLongestDuration);
}

}  // namespace

std::optional<WindowFiring> BindWindowFiring(const Windowing& windowing, bool by_processing_time,
                                             const Environment& env) {
  if (!Fires(env) || !windowing.closes) return std::nullopt;
  const Settings& settings = env.statement->settings;
  const SourceSpan where = windowing.origin.where;
  if (windowing.window.kind == Window::Kind::kSession) {
    Reject(where, "a session window has no early or late firing", fmt::format("RESET '{}' and '{}'", kEarly, kLate));
  }
  WindowFiring firing;
  if (settings.Bool(kEarly)) firing.early_millis = RequiredDelay(settings, kEarlyDelay, where);
  if (settings.Bool(kLate) && !by_processing_time) {
    firing.late_millis = RequiredDelay(settings, kLateDelay, where);
    const int64_t lateness = settings.Text(kLateness).empty() ? env.StateTtl() : settings.Millis(kLateness);
    if (lateness <= 0) {
      Reject(where, fmt::format("late firing needs the setting '{}' to be above zero", kLateness),
             "give how long a window takes rows after the watermark has passed it");
    }
    firing.lateness_millis = std::min(lateness, kLongestDuration);
  }
  if (!firing.early_millis && firing.lateness_millis == 0) return std::nullopt;
  return firing;
}

void RejectWindowFiring(SourceSpan where, const Environment& env) {
  if (!Fires(env)) return;
  Reject(where, "an aggregate over a window table function has no early or late firing",
         fmt::format("write GROUP BY TUMBLE(...) or HOP(...), or RESET '{}' and '{}'", kEarly, kLate));
}

}  // namespace millrace::planner
