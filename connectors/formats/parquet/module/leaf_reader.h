#pragma once

#include <parquet/column_reader.h>

#include <array>

#include "connectors/formats/parquet/module/leaf_values.h"

namespace millrace::connectors::columnar {

// Walks through the levels and values of one leaf in one row group. All but HasMore throw kData at its end.
class LeafReader {
 public:
  // Without `values`, it can only skip.
  static std::unique_ptr<LeafReader> Make(std::shared_ptr<parquet::ColumnReader> reader,
                                          std::optional<LeafValues> values);
  virtual ~LeafReader() = default;

  bool HasMore() { return level_ < levels_ || Fill(); }
  int16_t definition() { return definitions_[CurrentLevel()]; }
  // Whether the next value is a further element of a list that has at least so many lists around it.
  bool Repeats(int16_t lists_around) { return HasMore() && repetitions_[level_] > lists_around; }

  void Skip();
  // Returns about how many bytes it has appended.
  size_t Append(size_t count, Column& out);
  // How many values can be appended at once, within about so many bytes. It is at least one.
  size_t CountAtHand(size_t bytes);

 protected:
  static constexpr size_t kWindow = 1024;

  explicit LeafReader(int16_t present) : present_(present) {}

  // Reads the next levels and their values. Returns the number of levels.
  virtual size_t ReadWindow(int16_t* definitions, int16_t* repetitions) = 0;
  // Both take positions among the window's values, which leave out the NULLs.
  virtual void AppendValues(size_t first, size_t count, Column& out) const = 0;
  virtual size_t BytesOfValues(size_t first, size_t count) const = 0;

 private:
  bool Fill();
  size_t CurrentLevel();

  const int16_t present_;  // The definition level of a value that is not NULL.
  // libparquet leaves these alone for a leaf that has no such levels.
  std::array<int16_t, kWindow> definitions_{};
  std::array<int16_t, kWindow> repetitions_{};
  size_t levels_ = 0;
  size_t level_ = 0;
  size_t value_ = 0;
};

}  // namespace millrace::connectors::columnar
