#pragma once

#include <deque>
#include <string>

#include "connectors/lookup.h"
#include "proto/operators/lookup_join.pb.h"

namespace millrace {

// Stands in for the database of a lookup join.
struct LookupTable {
  // The reader refers to the table.
  std::unique_ptr<LookupReader> Open(const pb::LookupJoinSpec& spec);

  // The rows, written as inserts, that successive requests see. The last version stays.
  std::deque<std::string> versions{""};
  std::vector<std::string> requests;  // The keys of each.
};

}  // namespace millrace
