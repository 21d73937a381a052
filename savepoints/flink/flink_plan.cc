#include "savepoints/flink/flink_plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/ids.h"

namespace millrace::savepoints {
namespace {

// A type is written as SQL, unless it has a time attribute.
std::vector<std::string> FieldNamesOf(const Json& type) {
  std::vector<std::string> names;
  if (type.is_object()) {
    for (const Json& field : type.at("fields")) names.push_back(field.at("name"));
    return names;
  }
  static const RE2 kToken("`((?:[^`]|``)*)`|'(?:[^']|'')*'|([<>])|[^`'<>]+");
  const std::string text = type;
  std::string_view rest = text;
  std::string name;
  std::string bracket;
  for (int depth = 0; RE2::Consume(&rest, kToken, &name, &bracket);) {
    if (!bracket.empty()) depth += bracket == "<" ? 1 : -1;
    if (depth == 1 && !name.empty()) names.push_back(absl::StrReplaceAll(name, {{"``", "`"}}));
  }
  return names;
}

TermPtr TermOfRex(const Json& rex, const Terms& columns) {
  const std::string kind = rex.at("kind");
  if (kind == "INPUT_REF") return columns.at(rex.at("inputIndex"));
  if (kind == "FIELD_ACCESS") {
    return MakeTerm({Term::Kind::kCall, "." + rex.at("name").get<std::string>(), {TermOfRex(rex.at("expr"), columns)}});
  }
  if (kind != "CALL") {
    const Json value = rex.value("value", Json());
    return MakeTerm({Term::Kind::kLiteral,
                     value.is_string() ? value.get<std::string>() : Dump(rex.contains("value") ? value : rex)});
  }
  Term call{Term::Kind::kCall, FunctionOf(rex)};
  for (const Json& operand : rex.at("operands")) call.args.push_back(TermOfRex(operand, columns));
  // These only make a time attribute of a time, or the other way round.
  const bool is_of_attribute = call.name == "CAST" && rex.at("operands")[0].at("type").is_object() &&
                               rex.at("operands")[0].at("type").contains("kind") &&
                               Dump(rex.at("type")).find("TIMESTAMP(3)") != std::string::npos;
  if (call.name == "REINTERPRET" || call.name == "PROCTIME_MATERIALIZE" || is_of_attribute) return call.args[0];
  if (call.name == "CAST")
    call.name = CastName(rex.at("type").is_string() ? rex.at("type").get<std::string>() : Dump(rex.at("type")));
  return MakeTerm(std::move(call));
}

void DeriveScan(FlinkNode& node) {
  const Json& source = node.spec->at("scanTableSource");
  node.table = PlainTableName(source.at("table").at("identifier").get<std::string>());
  std::vector<std::string> metadata;
  for (const Json& ability : source.value("abilities", Json::array())) {
    if (ability.contains("metadataKeys")) metadata = ability.at("metadataKeys");
  }
  const size_t physical = node.output.names.size() - metadata.size();
  for (size_t i = 0; i < node.output.names.size(); ++i) {
    node.output.columns.push_back(
        MakeLeaf(node.table + (i < physical ? "." + node.output.names[i] : "#" + metadata[i - physical])));
  }
  node.output.origin = {node.table};
}

void DeriveCalc(FlinkNode& node) {
  const Stream& input = node.inputs[0];
  node.output.columns.clear();
  for (const Json& rex : node.spec->at("projection")) node.output.columns.push_back(TermOfRex(rex, input.columns));
  if (const Json& condition = node.spec->at("condition"); !condition.is_null())
    node.output.filters.push_back(TermOfRex(condition, input.columns));
}

void DeriveAggregate(FlinkNode& node, const Json& own) {
  node.output = {.names = node.output.names, .origin = {std::to_string(node.id)}};
  const size_t results = own.at("grouping").size() + own.at("aggCalls").size();
  for (size_t column = 0; column < results; ++column)
    node.output.columns.push_back(MakeLeaf(ResultLeaf(node.id, std::to_string(column))));
  for (const Json& property : own.value("namedWindowProperties", Json::array())) {
    const std::string kind = property.at("property").at("kind");
    node.output.columns.push_back(MakeLeaf(ResultLeaf(node.id, kind)));
  }
}

// Most nodes pass on the columns of their input, and some add more.
void DeriveOutput(FlinkNode& node, const Json& own) {
  if (!node.inputs.empty()) node.output = node.inputs[0];
  node.output.names = FieldNamesOf(own.at("outputType"));
  const std::string& kind = node.kind;
  if (kind == "table-source-scan") {
    DeriveScan(node);
  } else if (kind == "calc") {
    DeriveCalc(node);
  } else if (kind.ends_with("-aggregate") && own.contains("grouping") && !kind.starts_with("local-")) {
    DeriveAggregate(node, own);
  } else if (kind == "join" || kind == "interval-join") {
    const std::string type = (kind == "join" ? own : own.at("intervalJoinSpec")).at("joinSpec").at("joinType");
    const std::vector<std::string> names = node.output.names;
    node.output = JoinedStream(node.inputs[0], node.inputs[1], node.id, type == "INNER");
    node.output.names = names;
  } else if (kind == "window-table-function") {
    std::ranges::copy(WindowLeaves(), std::back_inserter(node.output.columns));
  } else if (kind == "union") {
    std::vector<const Stream*> branches;
    for (const Stream& input : node.inputs) branches.push_back(&input);
    node.output = UnitedStream(branches);
  } else if (kind == "sink") {
    node.table = PlainTableName(own.at("dynamicTableSink").at("table").at("identifier").get<std::string>());
  } else if (kind.ends_with("rank") || kind.ends_with("deduplicate") || kind == "sort-limit") {
    node.output.origin = {std::to_string(node.id)};
    node.output.filters.clear();
    node.output.columns.push_back(MakeLeaf(ResultLeaf(node.id, "rank")));
  }
  if (kind.starts_with("local-")) return;
  // A column that a lookup or a table function adds is known by its name alone.
  for (size_t column = node.output.columns.size(); column < node.output.names.size(); ++column) {
    node.output.columns.push_back(MakeLeaf("added." + node.output.names[column]));
  }
  node.output.columns.resize(node.output.names.size());
}

[[noreturn]] void RejectSavepoint(std::string_view why) {
  throw Error(
      Fault::kQuery, fmt::format("the savepoint is not of this script: {}", why),
      "give the script that Flink ran, with the table.* settings of its configuration, and its own release of Flink");
}

bool IsNameOf(const FlinkNode& node, std::string_view prefix) {
  if (node.kind == "table-source-scan") return prefix == "Source: " + node.table;
  if (node.kind == "sink") return prefix == "SinkMaterializer";
  return absl::AsciiStrToLower(prefix) == absl::StrReplaceAll(node.kind, {{"-", ""}});
}

// An operator's name has the id of its node, which Flink counts on from whatever it has planned before.
void FindSavedOperators(const FlinkSavepoint& savepoint, std::vector<FlinkNode>& nodes) {
  static const RE2 kName(R"((.*)\[(\d+)\])");
  std::multimap<int, std::pair<std::string, const FlinkOperator*>> by_id;
  for (const FlinkOperator& each : savepoint.operators()) {
    std::string prefix;
    int id = 0;
    if (RE2::FullMatch(each.name, kName, &prefix, &id)) by_id.insert({id, {prefix, &each}});
  }
  if (by_id.empty()) RejectSavepoint("it has no operator of Flink SQL");
  const int offset = by_id.begin()->first - std::ranges::min(nodes, {}, &FlinkNode::id).id;
  for (const auto& [id, named] : by_id) {
    const auto node = std::ranges::find(nodes, id - offset, &FlinkNode::id);
    if (node != nodes.end() && IsNameOf(*node, named.first)) {
      node->saved = named.second;
    } else if (!named.second->keyed.empty() || named.first.starts_with("Source: ")) {
      RejectSavepoint(fmt::format("Flink's plan has no {}", named.second->name));
    }
  }
  for (const FlinkNode& node : nodes) {
    if (node.saved == nullptr && node.spec->contains("state") && node.kind != "sink" &&
        !node.kind.starts_with("local-")) {
      RejectSavepoint(fmt::format("it lacks the {} of Flink's plan", node.kind));
    }
  }
}

}  // namespace

std::string PlainTableName(std::string_view name) {
  return absl::StrReplaceAll(name.substr(name.rfind('.') + 1), {{"`", ""}});
}

std::string FunctionOf(const Json& call) {
  for (const char* member : {"systemName", "catalogName"}) {
    if (call.contains(member)) return absl::AsciiStrToUpper(PlainTableName(call.at(member).get<std::string>()));
  }
  const std::string name = call.value("internalName", "$?$1");  // The last number is a version.
  return name.substr(1, name.rfind('$') - 1);
}

Terms WindowLeaves() { return {MakeLeaf("window_start"), MakeLeaf("window_end"), MakeLeaf("window_time")}; }

Stream UnitedStream(std::span<const Stream* const> branches) {
  Stream united{.names = branches[0]->names};
  for (size_t column = 0; column < branches[0]->columns.size(); ++column) {
    // The plans may have the branches in different orders, and spell their expressions differently.
    std::set<uint64_t> leaves;
    std::set<std::string> literals;
    for (const Stream* branch : branches) {
      const Term& term = *branch->columns[column];
      leaves.insert(term.leaves.begin(), term.leaves.end());
      literals.insert(term.literals.begin(), term.literals.end());
    }
    united.columns.push_back(
        MakeLeaf(fmt::format("union of {} with {}", fmt::join(leaves, " "), fmt::join(literals, " ")),
                 branches[0]->columns[column]->type));
  }
  // Two columns of the same leaves could be taken for each other, so neither is matched.
  for (const Terms columns = united.columns; TermPtr& column : united.columns) {
    if (std::ranges::count(columns, column->exact, &Term::exact) > 1) column = MakeLeaf(RandomId(), column->type);
  }
  for (const Stream* branch : branches) united.origin.insert(branch->origin.begin(), branch->origin.end());
  return united;
}

Stream JoinedStream(const Stream& left, const Stream& right, int join_id, bool is_inner) {
  Stream joined{.origin = {std::to_string(join_id)}};
  for (const auto& [side, stream] : {std::pair{"left", &left}, {"right", &right}}) {
    const std::string tag = fmt::format("{} {}", join_id, side);
    std::ranges::copy(Tagged(stream->columns, tag), std::back_inserter(joined.columns));
    if (is_inner) std::ranges::copy(Tagged(stream->filters, tag), std::back_inserter(joined.filters));
  }
  return joined;
}

std::string ResultLeaf(int aggregate_id, std::string_view part) { return fmt::format("{}.{}", aggregate_id, part); }

std::vector<FlinkNode> ReadFlinkPlan(const FlinkSavepoint& savepoint) {
  std::vector<FlinkNode> nodes;
  std::map<int, size_t> positions;
  std::multimap<int, int> inputs;  // Those of one node are in the order of its operands.
  for (const Json& edge : savepoint.plan().at("edges")) inputs.emplace(edge.at("target"), edge.at("source"));
  // For each node, the local aggregate that its output is of, if only exchanges lie between.
  std::map<int, size_t> locals;

  for (const Json& own : savepoint.plan().at("nodes")) {
    const std::string type = own.at("type");
    constexpr size_t kPrefixBytes = std::string_view("stream-exec-").size();
    FlinkNode node{.id = own.at("id"), .kind = type.substr(kPrefixBytes, type.rfind('_') - kPrefixBytes), .spec = &own};
    for (auto [input, end] = inputs.equal_range(node.id); input != end; ++input) {
      node.inputs.push_back(nodes[positions.at(input->second)].output);
      if (!locals.contains(input->second)) continue;
      if (node.kind == "exchange") locals[node.id] = locals.at(input->second);
      if (!node.kind.starts_with("global-")) continue;
      node.spec = nodes[locals.at(input->second)].spec;
      node.inputs = nodes[locals.at(input->second)].inputs;
    }
    if (node.kind.starts_with("local-")) locals[node.id] = nodes.size();
    DeriveOutput(node, own);
    positions[node.id] = nodes.size();
    nodes.push_back(std::move(node));
  }

  for (FlinkNode& node : nodes | std::views::reverse) {
    if (node.kind == "sink") node.sinks.insert(node.table);
    for (auto [input, end] = inputs.equal_range(node.id); input != end; ++input) {
      nodes[positions.at(input->second)].sinks.insert(node.sinks.begin(), node.sinks.end());
    }
  }
  FindSavedOperators(savepoint, nodes);
  return nodes;
}

}  // namespace millrace::savepoints
