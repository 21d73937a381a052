// Enforces a sink's NOT NULL columns, and the constraints of what is nested in its columns.

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/text/utf8.h"
#include "proto/operators/basic.pb.h"
#include "taskmanager/operators/factory.h"

namespace millrace {
namespace {

// The way from a column to a value inside it.
struct FieldPath {
  std::string ToString() const {
    return outer == nullptr ? std::string(name) : outer->ToString().append(".").append(name);
  }

  const FieldPath* outer = nullptr;
  std::string_view name;
};

class NotNull final : public Operator {
 public:
  NotNull(pb::NotNullSpec spec, std::vector<Field> fields) : spec_(std::move(spec)), fields_(std::move(fields)) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    bool needs_checks = !spec_.nested_columns().empty();
    for (const uint32_t column : spec_.columns()) needs_checks |= batch.columns[column]->MayHaveNulls();
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; needs_checks && row < batch.rows; ++row) {
      if (Admits(batch, row)) kept.push_back(row);
    }
    out.Emit(!needs_checks || kept.size() == batch.rows ? batch : batch.Gather(kept));
  }

 private:
  bool Admits(const ChangeBatch& batch, size_t row) const {
    const bool needs_only_key = batch.kind(row) == RowKind::kDelete && !spec_.delete_key().empty();
    for (const uint32_t column : needs_only_key ? spec_.delete_key() : spec_.columns()) {
      if (batch.columns[column]->IsNull(row)) return RefuseNull({.name = fields_[column].name});
    }
    return needs_only_key || std::ranges::all_of(spec_.nested_columns(), [&](uint32_t column) {
             return AdmitsParts(fields_[column].type, *batch.columns[column], row, {.name = fields_[column].name});
           });
  }

  bool AdmitsParts(const Type& type, const Column& column, size_t row, const FieldPath& place) const {
    const bool is_row = type.kind() == TypeKind::kRow;
    if (!type.IsNested() || column.IsNull(row) || (!is_row && !spec_.checks_collections())) return true;
    const size_t begin = is_row ? row : column.offsets()[row];
    const size_t end = is_row ? row + 1 : column.offsets()[row + 1];
    for (size_t child = 0; child < type.children().size(); ++child) {
      const Field& part = type.children()[child];
      for (size_t i = begin; i < end; ++i) {
        if (!AdmitsPart(part.type, column.child(child), i, {&place, part.name})) return false;
      }
    }
    return true;
  }

  bool AdmitsPart(const Type& type, const Column& column, size_t row, const FieldPath& place) const {
    if (column.IsNull(row)) return type.nullable() || RefuseNull(place);
    if (spec_.checks_lengths() && type.HasLength()) CheckLength(type, column.GetBytes(row), place);
    return AdmitsParts(type, column, row, place);
  }

  // Returns false if the row is to be dropped, and otherwise throws.
  bool RefuseNull(const FieldPath& place) const {
    if (spec_.drop()) return false;
    throw Error(
        Fault::kData,
        fmt::format("the column '{}' of {} is NOT NULL, but a row has NULL there", place.ToString(), spec_.table()),
        "filter such rows out, or SET 'table.exec.sink.not-null-enforcer' = 'DROP'");
  }

  static void CheckLength(const Type& type, std::string_view bytes, const FieldPath& place) {
    const auto length = static_cast<int64_t>(type.IsString() ? utf8::CountCodePoints(bytes) : bytes.size());
    const bool is_exact = type.kind() == TypeKind::kChar || type.kind() == TypeKind::kBinary;
    if (is_exact ? length == type.length() : length <= type.length()) return;
    throw Error(Fault::kData,
                fmt::format("the column '{}' is {}, but is given a value of length {}", place.ToString(),
                            type.Nullable().ToString(), length),
                "to cut or pad such values, SET 'table.exec.sink.type-length-enforcer' = 'TRIM_PAD'");
  }

  pb::NotNullSpec spec_;
  std::vector<Field> fields_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::NotNullSpec& spec, const OperatorContext& context) {
  return std::make_unique<NotNull>(spec, context.output);
}

const OperatorRegistration<pb::NotNullSpec> kConstraintsRegistration(MakeOperator);

}  // namespace millrace
