#pragma once

#include <optional>
#include <string>

#include "connectors/options/options.h"

namespace millrace::connectors {

// A table's `scan.watermark.alignment.*`.
struct AlignmentOptions {
  static AlignmentOptions Read(Options& options) {
    return {.group = options.Text("scan.watermark.alignment.group"),
            .max_drift = options.Duration("scan.watermark.alignment.max-drift"),
            .update_interval = options.Duration("scan.watermark.alignment.update-interval").value_or(100ms)};
  }

  std::optional<std::string> group;
  std::optional<Millis> max_drift;
  Millis update_interval = 0ms;
};

}  // namespace millrace::connectors
