#include "functions/user/arrow_import.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/c/bridge.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <fmt/format.h>

#include "core/data/decimal.h"
#include "core/error.h"

namespace millrace::functions {
namespace {

using arrow::ArrayData;
using ArrowTypePtr = std::shared_ptr<arrow::DataType>;

int WidthOf(Layout layout) {
  return VisitFixedWidth(layout, [](auto value) -> int { return sizeof(value); });
}

ArrowTypePtr LayoutOf(const Type& type);

ArrowTypePtr StructOfChildren(const Type& type) {
  arrow::FieldVector fields;
  for (const Field& child : type.children()) fields.push_back(arrow::field("", LayoutOf(child.type)));
  return arrow::struct_(fields);
}

// The plainest Arrow type with the buffers of that SQL type. An ArrowArray does not say more, and with its own type
// Arrow would refuse values that SQL has: a NULL as the key of a map, or a string that is not UTF-8.
ArrowTypePtr LayoutOf(const Type& type) {
  switch (type.layout()) {
    case Layout::kUInt8:
      return arrow::boolean();
    case Layout::kBytes:
      return arrow::binary();
    case Layout::kStruct:
      return StructOfChildren(type);
    case Layout::kList:
      return arrow::list(type.kind() == TypeKind::kMap ? StructOfChildren(type) : LayoutOf(type.child(0)));
    default:
      return arrow::fixed_size_binary(WidthOf(type.layout()));
  }
}

void AppendRange(const ArrayData& from, int64_t begin, int64_t end, Column& out);

void AppendFields(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  for (size_t i = 0; i < out.child_count(); ++i) {
    AppendRange(*from.child_data[i], from.offset + begin, from.offset + end, out.mutable_child(i));
  }
}

void AppendLists(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  const auto* const offsets = from.GetValues<int32_t>(1);
  for (int64_t row = begin; row < end; ++row) {
    if (out.type().kind() == TypeKind::kMap) {
      AppendFields(*from.child_data[0], offsets[row], offsets[row + 1], out);
    } else {
      AppendRange(*from.child_data[0], offsets[row], offsets[row + 1], out.mutable_child(0));
    }
    out.FinishList();
  }
}

void AppendStrings(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  const auto* const offsets = from.GetValues<int32_t>(1);
  const auto* const bytes = from.GetValues<char>(2, 0);
  for (int64_t row = begin; row < end; ++row) out.AppendBytes({bytes + offsets[row], bytes + offsets[row + 1]});
}

void AppendFixedWidth(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  const size_t first = out.size();
  VisitFixedWidth(out.layout(), [&]<typename T>(T) {
    const char* const values = from.GetValues<char>(1, 0) + (from.offset + begin) * sizeof(T);
    std::memcpy(out.Extend<T>(end - begin), values, (end - begin) * sizeof(T));
  });
  if (out.type().kind() != TypeKind::kDecimal) return;
  for (size_t row = first; row < out.size(); ++row) {
    if (FitsPrecision(out.Get<Int128>(row), out.type().precision())) continue;
    throw Error(Fault::kData, fmt::format("a value has too many digits for {}", out.type().Nullable().ToString()));
  }
}

// Requires at least one row, and that none is NULL.
void AppendValues(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  switch (out.layout()) {
    case Layout::kUInt8:
      for (int64_t row = begin; row < end; ++row) {
        out.Append<uint8_t>(arrow::bit_util::GetBit(from.GetValues<uint8_t>(1, 0), from.offset + row));
      }
      break;
    case Layout::kBytes:
      AppendStrings(from, begin, end, out);
      break;
    case Layout::kList:
      AppendLists(from, begin, end, out);
      break;
    case Layout::kStruct:
      AppendFields(from, begin, end, out);
      for (int64_t row = begin; row < end; ++row) out.FinishRow();
      break;
    default:
      AppendFixedWidth(from, begin, end, out);
  }
}

// Copies each run of values between NULLs at once. What Arrow has under a NULL is left behind, as a column requires.
void AppendRange(const ArrayData& from, int64_t begin, int64_t end, Column& out) {
  while (begin < end) {
    const bool is_null = from.IsNull(begin);
    int64_t run_end = from.MayHaveNulls() ? begin + 1 : end;
    while (run_end < end && from.IsNull(run_end) == is_null) ++run_end;
    if (is_null) {
      out.AppendNulls(run_end - begin);
    } else {
      AppendValues(from, begin, run_end, out);
    }
    begin = run_end;
  }
}

void Import(const ArrowArray& array, Column& out) {
  // Arrow takes over what it imports, and the array stays the caller's.
  ArrowArray borrowed = array;
  if (array.release != nullptr) borrowed.release = [](ArrowArray* released) { released->release = nullptr; };
  const auto imported = arrow::ImportArray(&borrowed, LayoutOf(out.type()));
  const arrow::Status status = imported.ok() ? (*imported)->ValidateFull() : imported.status();
  if (!status.ok()) {
    throw Error(Fault::kData, fmt::format("its Arrow array is not a valid {}: {}", out.type().Nullable().ToString(),
                                          status.message()));
  }
  AppendRange(*(*imported)->data(), 0, array.length, out);
}

}  // namespace
}  // namespace millrace::functions

void MillraceImportColumn(const ArrowArray& array, millrace::Column& out) { millrace::functions::Import(array, out); }
