#pragma once

#include <string>

namespace millrace::planner {

struct DatabaseName {
  std::string catalog = "default_catalog";
  std::string database = "default_database";

  auto operator<=>(const DatabaseName&) const = default;
};

struct ObjectName {
  DatabaseName parent;
  std::string name;

  std::string ToString() const;  // All three parts.
  std::string ToSql() const;     // The whole name, in backticks.
  // Without the parts that are the default ones.
  std::string Brief() const;

  auto operator<=>(const ObjectName&) const = default;
};

}  // namespace millrace::planner
