#include "connectors/iceberg/write/row_conversion.h"

#include <absl/strings/match.h>

#include "functions/typing.h"

namespace millrace::connectors::iceberg {
namespace {

bool CanHold(const SchemaField& stored, const SchemaField& declared) {
  if (stored.children.empty())
    return CanPromote(declared.type, stored.type) || (stored.type == "uuid" && declared.type == "fixed[16]");
  return stored.type == declared.type &&
         std::ranges::equal(stored.children, declared.children, [](const auto& one, const auto& other) {
           return absl::EqualsIgnoreCase(one.name, other.name) && CanHold(one, other);
         });
}

// A column holds the same values under either type if their layouts are the same.
bool HasSameLayout(const Type& one, const Type& other) {
  return one.layout() == other.layout() &&
         std::ranges::equal(one.children(), other.children(), HasSameLayout, &Field::type, &Field::type);
}

Type AllNullable(const Type& type) {
  std::vector<Field> children;
  for (const Field& child : type.children()) children.push_back({child.name, AllNullable(child.type)});
  return (children.empty() ? type : type.WithChildren(std::move(children))).Nullable();
}

}  // namespace

std::vector<ExprPtr> ValuesOfFields(const Schema& schema, std::span<const Field> columns) {
  std::vector<ExprPtr> values(schema.fields.size());
  for (uint32_t i = 0; i < columns.size(); ++i) {
    const SchemaField& field = schema.Require(columns[i].name);
    const Type type = field.SqlField().type;
    int32_t last_id = 0;
    if (!CanHold(field, SchemaField::FromSql(columns[i], last_id))) {
      throw Error(Fault::kEnvironment,
                  fmt::format("column {} is {} here, and {} in the Iceberg table", QuoteIdentifier(field.name),
                              columns[i].type.Nullable().ToString(), type.Nullable().ToString()));
    }
    const ExprPtr value = MakeColumnRef(i, columns[i].type);
    values[&field - schema.fields.data()] =
        HasSameLayout(columns[i].type, type) ? value : MakeCast(value, AllNullable(type));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const SchemaField& field = schema.fields[i];
    if (values[i]) continue;
    if (field.is_required)
      throw Error(Fault::kEnvironment,
                  fmt::format("the Iceberg table requires the column {}", QuoteIdentifier(field.name)));
    values[i] = MakeNull(field.SqlField().type);
  }
  return values;
}

}  // namespace millrace::connectors::iceberg
