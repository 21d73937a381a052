#include "connectors/formats/parquet/module/leaf_reader.h"

#include "core/error.h"

namespace millrace::connectors::columnar {
namespace {

constexpr size_t kBytesPerLevel = 8;

template <typename Physical>
class TypedLeafReader final : public LeafReader {
 public:
  TypedLeafReader(std::shared_ptr<parquet::ColumnReader> reader, std::optional<LeafValues> values)
      : LeafReader(reader->descr()->max_definition_level()),
        reader_(std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(std::move(reader))),
        values_(std::move(values)) {}

 private:
  using Value = typename Physical::c_type;

  // Strings point into the page, which stays until the next call.
  size_t ReadWindow(int16_t* definitions, int16_t* repetitions) override {
    int64_t values = 0;
    const int64_t levels = reader_->ReadBatch(kWindow, definitions, repetitions, window_.data(), &values);
    if (std::count(definitions, definitions + levels, reader_->descr()->max_definition_level()) != values) {
      throw Error(Fault::kData, "the file is damaged: a page has fewer values than it says");
    }
    return levels;
  }

  void AppendValues(size_t first, size_t count, Column& out) const override {
    if (values_) {
      values_->Append(std::span<const Value>(window_).subspan(first, count), out);
    } else {
      out.AppendNulls(count);
    }
  }

  size_t BytesOfValues(size_t first, size_t count) const override {
    size_t bytes = 0;
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      for (size_t i = first; i < first + count; ++i) bytes += window_[i].len;
    } else if constexpr (std::is_same_v<Value, parquet::FixedLenByteArray>) {
      bytes = count * reader_->descr()->type_length();
    }
    return bytes;
  }

  const std::shared_ptr<parquet::TypedColumnReader<Physical>> reader_;
  const std::optional<LeafValues> values_;
  std::array<Value, kWindow> window_;
};

}  // namespace

std::unique_ptr<LeafReader> LeafReader::Make(std::shared_ptr<parquet::ColumnReader> reader,
                                             std::optional<LeafValues> values) {
  const auto make = [&]<typename Physical>(Physical) -> std::unique_ptr<LeafReader> {
    return std::make_unique<TypedLeafReader<Physical>>(std::move(reader), std::move(values));
  };
  switch (reader->type()) {
    case parquet::Type::BOOLEAN:
      return make(parquet::BooleanType());
    case parquet::Type::INT32:
      return make(parquet::Int32Type());
    case parquet::Type::INT64:
      return make(parquet::Int64Type());
    case parquet::Type::INT96:
      return make(parquet::Int96Type());
    case parquet::Type::FLOAT:
      return make(parquet::FloatType());
    case parquet::Type::DOUBLE:
      return make(parquet::DoubleType());
    case parquet::Type::BYTE_ARRAY:
      return make(parquet::ByteArrayType());
    default:
      return make(parquet::FLBAType());
  }
}

bool LeafReader::Fill() {
  levels_ = ReadWindow(definitions_.data(), repetitions_.data());
  level_ = 0;
  value_ = 0;
  return levels_ > 0;
}

size_t LeafReader::CurrentLevel() {
  if (!HasMore()) throw Error(Fault::kData, "the file is damaged: a column has fewer rows than its row group");
  return level_;
}

void LeafReader::Skip() {
  if (definition() == present_) ++value_;
  ++level_;
}

size_t LeafReader::Append(size_t count, Column& out) {
  size_t bytes = count * kBytesPerLevel;
  while (count > 0) {
    const bool is_present = definition() == present_;
    const size_t limit = std::min(level_ + count, levels_);
    size_t run = 1;
    while (level_ + run < limit && (definitions_[level_ + run] == present_) == is_present) ++run;
    if (is_present) {
      bytes += BytesOfValues(value_, run);
      AppendValues(value_, run, out);
      value_ += run;
    } else {
      out.AppendNulls(run);
    }
    level_ += run;
    count -= run;
  }
  return bytes;
}

size_t LeafReader::CountAtHand(size_t bytes) {
  const size_t first = CurrentLevel();
  const auto values_among = [&](size_t count) {
    return std::count(definitions_.begin() + first, definitions_.begin() + first + count, present_);
  };
  size_t count = levels_ - first;
  while (count > 1 && BytesOfValues(value_, values_among(count)) > bytes) count /= 2;
  return count;
}

}  // namespace millrace::connectors::columnar
