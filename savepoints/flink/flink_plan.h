#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "savepoints/flink/flink_savepoint.h"
#include "savepoints/flink/terms.h"

namespace millrace::savepoints {

// What is known of the rows on an edge of either plan.
struct Stream {
  Terms columns;
  std::vector<std::string> names;
  std::set<std::string> origin;  // The nearest tables, and operators of Flink's plan, that make its rows.
  Terms filters;                 // The conditions that its rows have passed since.
};

// One node of Flink's compiled plan.
struct FlinkNode {
  std::string Label() const { return saved != nullptr ? saved->name : kind; }
  std::vector<uint32_t> Columns(const char* member) const { return spec->at(member); }

  int id = 0;
  std::string kind;  // Such as "group-aggregate".

  // An aggregate in two phases has those of its local phase, which takes the rows.
  const Json* spec = nullptr;
  std::vector<Stream> inputs;

  Stream output;
  std::string table;            // The one that it reads or writes.
  std::set<std::string> sinks;  // The tables that its output reaches.
  const FlinkOperator* saved = nullptr;
};

// In the order of their inputs. Throws if the savepoint is not of this plan.
std::vector<FlinkNode> ReadFlinkPlan(const FlinkSavepoint& savepoint);

// The name of a table without those of its database and catalog.
std::string PlainTableName(std::string_view name);

// The name of a built-in function, or of a user's, in capitals.
std::string FunctionOf(const Json& call);

// A window's start, end and time, as they follow its rows.
Terms WindowLeaves();

Stream UnitedStream(std::span<const Stream* const> branches);

// The rows of the two streams in pairs, which that join makes.
Stream JoinedStream(const Stream& left, const Stream& right, int join_id, bool is_inner);

// The leaf of a result of that aggregate.
std::string ResultLeaf(int aggregate_id, std::string_view part);

}  // namespace millrace::savepoints
