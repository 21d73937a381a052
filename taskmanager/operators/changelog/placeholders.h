#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/change_batch.h"

namespace millrace {

// PostgreSQL and Oracle leave a large value out of their log if an update has not changed it, and Debezium then sends
// a placeholder. This finds those of one batch.
class Placeholders {
 public:
  // `fields` describes the columns. Both must outlive it.
  Placeholders(std::span<const Field> fields, std::span<const ColumnPtr> columns)
      : fields_(fields), columns_(columns) {}

  bool AreIn(size_t row) const;
  // The row in the value encoding, with the values of the earlier row of its key in place of its placeholders.
  // Throws kData if there is no such row.
  std::string Fill(size_t row, std::optional<std::string_view> earlier) const;

 private:
  std::span<const Field> fields_;
  std::span<const ColumnPtr> columns_;
};

}  // namespace millrace
