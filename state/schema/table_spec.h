#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/buffer.h"
#include "core/data/type.h"
#include "core/time/clock.h"
#include "proto/state.pb.h"

// What a table stores, and how its rows are brought up to date when an edit of the query changes its columns.
namespace millrace {

// Leads from a table's stored columns to those that it has now.
struct ColumnMap {
  static constexpr size_t kNew = SIZE_MAX;

  // Takes the stored columns from `in` with `skip`, and appends today's. `fresh` gives the bytes of a new one.
  void Rearrange(ByteReader& in, absl::FunctionRef<void(ByteReader&, const Type&)> skip,
                 absl::FunctionRef<std::string_view(size_t column)> fresh, std::string& out) const;
  // Whether every stored column stays where it is, and there is no other.
  bool IsIdentity() const;

  std::vector<Type> stored_types;
  std::vector<size_t> sources;  // For each of today's columns, a stored one or kNew.
};

struct Migration {
  // Brings one stored row up to date. A table needs it unless its description allows no change of columns.
  std::function<void(const ColumnMap&, std::string& sort_key, std::string& value)> rewrite;
  // For a `rewrite` that can give two rows one sort key.
  std::function<std::string(std::string_view, std::string_view)> merge;
  // For entries whose PagedLists hold rows: brings one item of a page up to date.
  std::function<std::string(const ColumnMap&, std::string_view item)> rewrite_item;
};

// The planner describes a table, and the operator knows its bytes.
struct TableSpec {
  pb::TableDescription description;
  Migration migration;
};

}  // namespace millrace
