#include "connectors/iceberg/read/pruning.h"

namespace millrace::connectors::iceberg {
namespace {

using columnar::ColumnRange;

// Whether the bounds of the stored values hold for the values that are read.
bool HasSameValues(const Type& declared, const Type& stored) {
  if (declared.IsString()) return stored.IsString();
  if (declared.IsInteger()) return stored.IsInteger() && declared.kind() >= stored.kind();
  return declared.kind() == stored.kind() && declared.scale() == stored.scale() &&
         declared.layout() == stored.layout() && (!declared.IsTemporal() || declared.precision() == stored.precision());
}

template <typename Map>
const typename Map::mapped_type* FindStatistic(const Map& map, int32_t id) {
  const auto found = map.find(id);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace

Pruning::Pruning(const FieldSelection& selection)
    : selection_(selection), ranges_(selection.filters, selection.columns, selection.zone) {
  for (const ExprPtr& given : selection.filters) {
    const ExprPtr filter = FoldConstants(given, {.zone = selection.zone});
    if (filter->function != "=") continue;
    for (const size_t side : {0, 1}) {
      const Expr& column = *filter->args[side];
      const Expr& constant = *filter->args[1 - side];
      if (column.kind != Expr::Kind::kColumn || constant.kind != Expr::Kind::kLiteral || constant.literal->IsNull(0))
        continue;
      const SchemaField* field = FieldOf(selection.columns[column.index]);
      if (field == nullptr || field->SqlType()->layout() != constant.type.layout() || column.type.IsFloating())
        continue;
      if (!HasSameValues(constant.type, *field->SqlType())) continue;
      Column typed(*field->SqlType());
      typed.AppendFrom(*constant.literal, 0);
      constants_.emplace(field->id, Share(std::move(typed)));
    }
  }
}

const SchemaField* Pruning::FieldOf(const Field& column) const {
  const SchemaField& field = *std::ranges::find(selection_.fields, column.name, &SchemaField::name);
  const std::optional<Type> stored = field.SqlType();
  return stored && !stored->IsNested() && HasSameValues(column.type, *stored) ? &field : nullptr;
}

bool Pruning::Keeps(const Manifest& manifest, const PartitionSpec& spec) {
  return ranges_.MayHoldRows([&](const Field& column) {
    const SchemaField* field = FieldOf(column);
    ColumnRange range;
    for (size_t i = 0; field != nullptr && i < std::min(spec.fields.size(), manifest.summaries.size()); ++i) {
      const Manifest::Summary& summary = manifest.summaries[i];
      const Transform& transform = spec.fields[i].transform;
      if (spec.fields[i].source_id != field->id || transform.kind >= Transform::Kind::kVoid) continue;
      range.may_have_nulls &= summary.has_nulls;
      if (!range.bounds && summary.least && summary.greatest)
        range.bounds = transform.SourceRange(*summary.least, *summary.greatest, column.type);
    }
    return range;
  });
}

// Only a bucket says more than the bounds of its column.
bool Pruning::AllowsValue(const PartitionField& field, std::optional<std::string_view> value) const {
  if (field.transform.kind != Transform::Kind::kBucket || !field.transform.Takes(field.source_type)) return true;
  const auto [first, end] = constants_.equal_range(field.source_id);
  return std::all_of(first, end, [&](const auto& constant) {
    Buffer bucket;
    field.transform.Apply(*constant.second, 0, bucket);
    return value == bucket.view();
  });
}

bool Pruning::Keeps(const ContentFile& file, const PartitionSpec& spec) {
  const PartitionValues values = ValuesOfPartition(file.partition());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!AllowsValue(spec.fields[i], values[i])) return false;
  }
  return ranges_.MayHoldRows([&](const Field& column) {
    const SchemaField* field = FieldOf(column);
    ColumnRange range;
    if (field == nullptr) return range;
    if (const int64_t* nulls = FindStatistic(file.null_counts(), field->id)) {
      range.may_have_nulls = *nulls != 0;
      range.may_have_values = *nulls != file.rows();
    }
    const std::string* least = FindStatistic(file.lower_bounds(), field->id);
    const std::string* greatest = FindStatistic(file.upper_bounds(), field->id);
    if (least != nullptr && greatest != nullptr)
      range.bounds = Transform{Transform::Kind::kIdentity}.SourceRange(*least, *greatest, column.type);
    for (size_t i = 0; i < values.size() && !range.bounds; ++i) {
      if (spec.fields[i].source_id == field->id && values[i])
        range.bounds = spec.fields[i].transform.SourceRange(*values[i], *values[i], column.type);
    }
    return range;
  });
}

}  // namespace millrace::connectors::iceberg
