#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/data/paged_list.h"

namespace millrace {

// Finds the row that a retraction means, among rows that are kept in some other order. It holds a hash of each row, and
// a tag by which the caller finds the row itself. Of equal rows, the one with the least tag is found first.
class ContentIndex {
 public:
  bool empty() const { return items_.empty(); }
  PagedList& list() { return items_; }
  const PagedList& list() const { return items_; }

  void Add(std::string_view content, std::string_view tag);
  // Offers the tags of the rows that may have this content, until one is accepted. Removes that one and returns it.
  std::optional<std::string> Take(std::string_view content, absl::FunctionRef<bool(std::string_view tag)> accept);

  // Its items begin with a zero byte, so that a migration can tell them from those of another list.
  static bool IsItem(std::string_view item) { return item.starts_with('\0'); }

 private:
  PagedList items_;
};

}  // namespace millrace
