#include "jobmanager/monitor/wording.h"

#include <fmt/format.h>

#include "core/time/datetime.h"

namespace millrace {

std::string CountText(uint64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", CountText(count / 1000), count % 1000);
}

std::string CountText(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", CountText(count), noun, count == 1 ? "" : "s");
}

std::string SizeText(uint64_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  if (kibibytes < 1024) return fmt::format("{:.1f} KiB", kibibytes);
  if (kibibytes < 1024 * 1024) return fmt::format("{:.1f} MiB", kibibytes / 1024);
  return fmt::format("{:.1f} GiB", kibibytes / 1024 / 1024);
}

std::string DurationText(Millis duration) {
  const int64_t seconds = duration / 1s;
  if (seconds < 1) return fmt::format("{} ms", duration.count());
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  if (seconds < 86'400) return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{} d {} h", seconds / 86'400, seconds / 3600 % 24);
}

std::string PercentText(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string WatermarkText(Watermark watermark) {
  if (watermark == kFinalWatermark) return "the end of time";
  Buffer text;
  FormatTimestamp(Timestamp::FromMillis(watermark.millis()), 3, text);
  return std::string(text.view());
}

}  // namespace millrace
