#pragma once

#include <string>
#include <vector>

#include "jobmanager/restore/saved_operators.h"
#include "jobmanager/restore/state_fate.h"

// How what one saved operator holds fits the node that it has been matched with.
namespace millrace {

struct RestoreContext {
  const pb::JobGraph& graph;
  std::string saved_time_zone;  // Empty in format version 1.
  bool trusts_edits = false;
  // Whether the state must be that which the edited query would have built, as for `millrace apply`.
  bool rejects_new_filters = false;
  // An operator before this one starts empty. That is reported as the cause, and not the other rows that it sends.
  bool follows_loss = false;
  // The operators before this one have all kept their state, but are not those that were there.
  bool has_other_inputs = false;
};

struct TablesFit {
  std::vector<StateFate> fates;
  // The saved tables, as the node is to find them. They refer to each other, so it gets all or none.
  TableDescriptions tables;
};

TablesFit FitTables(const pb::Node& node, const SavedOperator& saved, const RestoreContext& context);

// Why a sink would be sent changes that do not apply to the rows that it has written. Empty if there is no reason.
std::string FindSinkMismatch(const pb::Node& sink, const SavedOperator& saved, const RestoreContext& context);

// A table with its columns, for people.
std::string DescribeTable(const pb::TableDescription& table);

}  // namespace millrace
