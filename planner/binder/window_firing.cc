#include "planner/binder/window_firing.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

// Longer than any job runs, and short enough to add to any time.
constexpr int64_t kLongestDuration = INT64_MAX / 4;

bool Fires(const Environment& env) {
  const Settings& settings = env.statement->settings;
  return !env.batch() && env.statement->reads_tables &&
         (settings.Get(setting::kEarlyFireEnabled) || settings.Get(setting::kLateFireEnabled));
}

int64_t RequiredDelay(const Settings& settings, const DurationSetting& delay, SourceSpan where) {
  if (settings.Text(delay.key).empty()) {
    Reject(where, fmt::format("this window needs the setting '{}'", delay.key),
           "give the time between firings, or 0 to fire as rows come");
  }
  return std::min(settings.Get(delay).count(), kLongestDuration);
}

}  // namespace

std::optional<WindowFiring> BindWindowFiring(const Windowing& windowing, bool by_processing_time,
                                             const Environment& env) {
  if (!Fires(env) || !windowing.closes) return std::nullopt;
  const Settings& settings = env.statement->settings;
  const SourceSpan where = windowing.origin.where;
  if (windowing.window.kind == Window::Kind::kSession) {
    Reject(where, "a session window has no early or late firing",
           fmt::format("RESET '{}' and '{}'", setting::kEarlyFireEnabled.key, setting::kLateFireEnabled.key));
  }
  WindowFiring firing;
  if (settings.Get(setting::kEarlyFireEnabled))
    firing.early_millis = RequiredDelay(settings, setting::kEarlyFireDelay, where);
  if (settings.Get(setting::kLateFireEnabled) && !by_processing_time) {
    firing.late_millis = RequiredDelay(settings, setting::kLateFireDelay, where);
    const int64_t lateness = settings.Text(setting::kAllowLateness.key).empty()
                                 ? env.StateTtl()
                                 : settings.Get(setting::kAllowLateness).count();
    if (lateness <= 0) {
      Reject(where, fmt::format("late firing needs the setting '{}' to be above zero", setting::kAllowLateness.key),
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
         fmt::format("write GROUP BY TUMBLE(...) or HOP(...), or RESET '{}' and '{}'", setting::kEarlyFireEnabled.key,
                     setting::kLateFireEnabled.key));
}

}  // namespace millrace::planner
