#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/options/options.h"
#include "core/data/type.h"
#include "core/time/clock.h"
#include "core/time/time_zone.h"

namespace millrace::connectors {

// The time that a partition stands for, as its values spell it.
class PartitionTime {
 public:
  static PartitionTime Read(Options& options, const std::vector<Field>& partition_fields);

  // Comparable with a watermark. Throws kData if the values spell no time.
  int64_t Of(const std::string& folder) const;

 private:
  std::vector<std::string> columns_;  // The longest names first, so that $day is not taken for $d.
  std::string pattern_;
  std::optional<std::string> formatter_;
  TimeZone zone_;
};

}  // namespace millrace::connectors
