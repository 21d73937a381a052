#pragma once

#include <list>
#include <unordered_map>

#include "connectors/jdbc/jdbc_table.h"

namespace millrace::connectors {

// The rows of the keys that were used last, as bytes.
class LookupCache {
 public:
  struct Rows {
    uint32_t count = 0;
    std::string bytes;
  };

  LookupCache(LookupCacheOptions options, size_t most_bytes) : options_(options), most_bytes_(most_bytes) {}

  // Null if the key is not held, or has expired. The rows last until the next call.
  const Rows* Find(std::string_view key, SteadyTime now);
  // Requires that the key is not held.
  void Add(std::string_view key, Rows rows, SteadyTime now);

 private:
  struct Entry {
    std::string key;
    Rows rows;
    SteadyTime written;
    SteadyTime used;

    int64_t weight() const { return std::max<int64_t>(rows.count, 1); }
    size_t bytes() const { return key.size() + rows.bytes.size() + 2 * sizeof(Entry); }
  };

  void Remove(std::list<Entry>::iterator entry);

  const LookupCacheOptions options_;
  const size_t most_bytes_;
  std::list<Entry> entries_;  // The one that was used last comes first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> places_;
  int64_t weight_ = 0;
  size_t bytes_ = 0;
};

}  // namespace millrace::connectors
