#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/change_batch.h"
#include "core/time/clock.h"
#include "functions/patterns/date_pattern.h"

namespace millrace::connectors::elasticsearch {

// The option `index`: text with placeholders of the forms {column}, {column|date pattern} and {now()|date pattern}.
// Used by one thread.
class IndexPattern {
 public:
  // Throws a BadOption.
  IndexPattern(std::string_view text, std::span<const Field> columns);

  bool ReadsClock() const;
  bool ReadsOnly(std::span<const uint32_t> columns) const;

  // The batch holds the table's columns. `zone` is for the clock and for TIMESTAMP_LTZ.
  std::string IndexOf(const ChangeBatch& batch, size_t row, WallTime now, const TimeZone& zone) const;

 private:
  struct Placeholder {
    std::optional<uint32_t> column;  // Nothing for the clock.
    Type type;
    std::optional<functions::ModernDatePattern> date_pattern;
    std::string text_after;
  };

  // Takes what stands between the braces.
  static Placeholder ReadPlaceholder(std::string_view body, std::span<const Field> columns);
  static void AppendValue(const Placeholder& placeholder, const Column& column, size_t row, const TimeZone& zone,
                          Buffer& out);

  std::string text_before_;
  std::vector<Placeholder> placeholders_;
};

// The first character that no index may have in its name. A server would take some of them for a wildcard, a list of
// names or date arithmetic.
std::optional<char> ForbiddenInIndexName(std::string_view name);

}  // namespace millrace::connectors::elasticsearch
