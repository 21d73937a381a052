#include "planner/catalog/object_name.h"

#include <fmt/format.h>

#include "core/data/type.h"

namespace millrace::planner {

std::string ObjectName::ToString() const { return fmt::format("{}.{}.{}", parent.catalog, parent.database, name); }

std::string ObjectName::ToSql() const {
  return QuoteIdentifier(parent.catalog) + "." + QuoteIdentifier(parent.database) + "." + QuoteIdentifier(name);
}

std::string ObjectName::Brief() const {
  if (parent == DatabaseName()) return name;
  return parent.catalog == DatabaseName().catalog ? parent.database + "." + name : ToString();
}

}  // namespace millrace::planner
