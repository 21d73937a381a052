#pragma once

#include <functional>

#include "connectors/jdbc/database.h"

namespace millrace::connectors::jdbc {

// How a scan is ordered so that it can be resumed. It goes on after the last key if the table has a primary key.
// Otherwise it sorts all the columns that it reads, and goes on after as many rows as it had read, if those are still
// the same.
class ScanOrder {
 public:
  // Throws kEnvironment if the position is of another key. `table` is for messages.
  ScanOrder(const ScanRequest& request, std::vector<std::string> primary_key, std::string table);

  // If so, the query selects the key's columns last.
  bool is_by_key() const { return !key_.empty(); }
  // If so, the query must have no filter, since a restore may change that.
  bool is_by_all_columns() const { return is_by_all_columns_; }

  // For a query that has just begun. `fetch` gives up to so many of its rows.
  void PassOverRowsRead(const ScanPosition& position, const std::function<TextRows(size_t)>& fetch) const;
  void Advance(const TextRows& rows, ScanPosition& position) const;

 private:
  [[noreturn]] void RefuseToResume(std::string_view reason) const;

  std::vector<std::string> key_;
  std::string table_;
  bool is_by_all_columns_ = false;
};

}  // namespace millrace::connectors::jdbc
