#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/iceberg/spec/json.h"
#include "core/data/type.h"

// The folder spec/ follows https://iceberg.apache.org/spec/, and uses its words.
namespace millrace::connectors::iceberg {

// A field of a struct, the element of a list, or the key or the value of a map.
struct SchemaField {
  // Gives ids from `last_id` on. Throws kUnsupported for a type that Iceberg lacks.
  static SchemaField FromSql(const Field& field, int32_t& last_id);

  // Nothing if SQL lacks it, or a part of it.
  std::optional<Type> SqlType() const;
  // Throws kUnsupported in that case.
  Field SqlField() const;

  int32_t id = 0;
  std::string name;
  bool is_required = false;
  std::string type;  // "struct", "list", "map", or a primitive type without blanks.
  std::vector<SchemaField> children;
  std::optional<std::string> doc;
  Json initial_default;  // Its value in files from before it was added.
};

struct Schema {
  static Schema FromJson(const Json& json);
  Json ToJson() const;

  // The fields from the top level down to the one of that id, through structs. Empty if there is none.
  std::vector<const SchemaField*> PathTo(int32_t field_id) const;
  // At the top level, by its name, or else by that name in another letter case. Null if there is none.
  const SchemaField* Find(std::string_view name) const;
  // Throws kEnvironment in that case.
  const SchemaField& Require(std::string_view name) const;

  int32_t id = 0;
  std::vector<SchemaField> fields;
  std::vector<int32_t> identifier_ids;
};

// Whether every value of one primitive type is a value of the other, by Iceberg's rules of evolution.
bool CanPromote(const std::string& from, const std::string& to);

}  // namespace millrace::connectors::iceberg
