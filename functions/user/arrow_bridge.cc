#include "functions/user/arrow_bridge.h"

#include <fmt/format.h>

#include <cstdio>

#include "core/error.h"
#include "core/process/installation.h"
#include "functions/user/arrow_import.h"

namespace millrace::functions {
namespace {

std::optional<Type> ScalarType(std::string_view format) {
  using enum TypeKind;
  constexpr std::pair<std::string_view, TypeKind> kPlain[] = {{"b", kBoolean}, {"c", kTinyInt}, {"s", kSmallInt},
                                                              {"i", kInt},     {"l", kBigInt},  {"f", kFloat},
                                                              {"g", kDouble},  {"tdD", kDate}};
  for (const auto& [spelling, kind] : kPlain) {
    if (format == spelling) return Type(kind);
  }
  if (format == "u") return Type::String();
  if (format == "z") return Type::Bytes();
  if (format == "ttm") return Type::Time(3);
  if (format.starts_with("tsu:")) return format == "tsu:" ? Type::Timestamp(6) : Type::TimestampLtz(6);
  int precision = 0;
  int scale = 0;
  char more = 0;
  const bool decimal = std::sscanf(std::string(format).c_str(), "d:%2d,%2d%c", &precision, &scale, &more) == 2;
  if (!decimal || precision < 1 || precision > Type::kMaxDecimalPrecision || scale < 0 || scale > precision)
    return std::nullopt;
  return Type::Decimal(precision, scale);
}

struct ExportedBuffers {
  ColumnPtr column;
  std::vector<uint64_t> validity;
  std::vector<uint8_t> bits;
  const void* pointers[3] = {};
};

ExportedBuffers& Start(ArrowArray& out, const ColumnPtr& column, size_t children, int buffers) {
  ExportedBuffers& kept = detail::StartExport(out, children, ExportedBuffers{.column = column});
  out.length = static_cast<int64_t>(column->size());
  out.n_buffers = buffers;
  out.buffers = kept.pointers;
  return kept;
}

int BufferCount(Layout layout) { return layout == Layout::kStruct ? 1 : layout == Layout::kBytes ? 3 : 2; }

}  // namespace

Type ImportType(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  std::vector<Field> fields;
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children)) {
    fields.push_back({child->name != nullptr ? child->name : "", ImportType(*child)});
  }
  std::optional<Type> type = ScalarType(format);
  if (format == "+l" && fields.size() == 1) type = Type::Array(fields[0].type);
  if (format == "+m" && fields.size() == 1 && fields[0].type.children().size() == 2) {
    type = Type::Map(fields[0].type.child(0), fields[0].type.child(1));
  }
  if (format == "+s") type = Type::Row(std::move(fields));
  if (!type || schema.dictionary != nullptr) {
    throw Error(Fault::kQuery, fmt::format("the Arrow format '{}' has no SQL type", Sample(format)));
  }
  return type->WithNullable((schema.flags & ARROW_FLAG_NULLABLE) != 0);
}

Type ImportType(const detail::ArrowType& type) {
  detail::Owned<ArrowSchema> schema;
  type.Export(schema);
  return ImportType(schema);
}

// A column is in Arrow's layout already, so this only points at its buffers.
void ExportColumn(const ColumnPtr& column, ArrowArray& out) {
  const Layout layout = column->layout();
  const bool is_map = layout == Layout::kList && column->child_count() == 2;
  ExportedBuffers& kept = Start(out, column, is_map ? 1 : column->child_count(), BufferCount(layout));
  if (column->MayHaveNulls()) {
    kept.validity.assign(column->validity().begin(), column->validity().end());
    kept.validity.resize(column->size() / 64 + 1, ~uint64_t{0});
    kept.pointers[0] = kept.validity.data();
    out.null_count = -1;  // Not counted.
  }
  kept.pointers[1] = column->data().data();
  kept.pointers[2] = column->data().data();
  if (layout == Layout::kBytes || layout == Layout::kList) kept.pointers[1] = column->offsets();
  if (layout == Layout::kUInt8) {
    kept.bits.resize(column->size() / 8 + 1);
    for (size_t row = 0; row < column->size(); ++row) kept.bits[row / 8] |= (column->Get<uint8_t>(row) & 1) << row % 8;
    kept.pointers[1] = kept.bits.data();
  }
  if (is_map) Start(*out.children[0], column->SharedChild(0), 2, 1);
  ArrowArray** const children = is_map ? out.children[0]->children : out.children;
  for (size_t i = 0; i < column->child_count(); ++i) ExportColumn(column->SharedChild(i), *children[i]);
}

void ImportColumn(const ArrowArray& array, Column& out) {
  static const auto in_module =
      reinterpret_cast<decltype(&MillraceImportColumn)>(ModuleSymbol("arrow", "MillraceImportColumn"));
  in_module(array, out);
}

ColumnPtr ImportColumn(detail::ArrayBuilder& values, const Type& type) {
  OwnedArray array;
  values.Export(array);
  Column column(type);
  ImportColumn(array, column);
  return Share(std::move(column));
}

}  // namespace millrace::functions
