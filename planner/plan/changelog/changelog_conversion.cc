#include "planner/plan/changelog/changelog_conversion.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/plan/graph_builder.h"
#include "planner/plan/require_inserts.h"
#include "proto/operators/changelog.pb.h"

namespace millrace::planner {
namespace {

bool HasKind(const std::vector<ChangeCode>& codes, RowKind kind) {
  return std::ranges::count(codes, kind, &ChangeCode::kind) > 0;
}

std::string DescribeCodes(const std::vector<ChangeCode>& codes) {
  std::string text;
  for (const auto& [kind, code] : codes) {
    text += fmt::format("{}{} as {}", text.empty() ? "" : ", ", ShortName(kind), QuoteString(code));
  }
  return text;
}

template <typename Spec>
Spec SpecWithCodes(const std::vector<ChangeCode>& codes) {
  Spec spec;
  for (const auto& [kind, code] : codes) {
    pb::ChangeCode& added = *spec.add_codes();
    added.set_kind(static_cast<uint32_t>(kind));
    added.set_code(code);
  }
  return spec;
}

class ToChangelog : public Node {
 public:
  ToChangelog(NodePtr input, std::string code_name, std::vector<ChangeCode> codes)
      : Node({input}), codes_(std::move(codes)) {
    columns_ = input->columns();
    columns_.insert(columns_.begin(), {std::move(code_name), Type::String()});
  }

  std::optional<std::string> Fingerprint() const override { return DescribeCodes(codes_); }

  // Every column is needed, since an update that changes only an unread one is a row of the result all the same.
  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = Demand::Everything(input()->width());
    needs.watermarks = demand.watermarks;
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    return {MakeToChangelog(inputs[0].node, columns_[0].name, codes_), FirstColumns(width())};
  }

  bool NeedsUpdateBefore(bool) const override { return true; }
  bool NeedsExactRetractions(bool) const override { return false; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    OperatorDraft draft = DraftOf(*this, "ToChangelog", DescribeCodes(codes_), true);
    draft.parallelism = graph[inputs[0]].parallelism;
    draft.inputs = {{inputs[0]}};
    return graph.Add(std::move(draft), SpecWithCodes<pb::ToChangelogSpec>(codes_));
  }

 private:
  std::vector<ChangeCode> codes_;
};

class FromChangelog : public Node {
 public:
  FromChangelog(NodePtr input, uint32_t code_column, std::vector<ChangeCode> codes, Origin origin)
      : Node({input}), code_column_(code_column), codes_(std::move(codes)) {
    columns_ = input->columns();
    columns_.erase(columns_.begin() + code_column);
    properties_.updates = HasKind(codes_, RowKind::kUpdateBefore);
    properties_.lone_update_before = properties_.updates;
    properties_.deletes = HasKind(codes_, RowKind::kDelete);
    properties_.cause = std::move(origin);
  }

  std::optional<std::string> Fingerprint() const override {
    return fmt::format("{} {}", code_column_, DescribeCodes(codes_));
  }

  std::vector<Demand> Needs(const Demand& demand) const override {
    Demand needs = demand;
    needs.columns.resize(width());
    needs.columns.insert(needs.columns.begin() + code_column_, Usage::Whole());
    return {needs};
  }

  Rewired Rebuild(std::span<const Rewired> inputs, const Demand&) const override {
    ColumnList positions = inputs[0].positions;
    const uint32_t code_column = positions[code_column_];
    positions.erase(positions.begin() + code_column_);
    for (uint32_t& position : positions) {
      if (position != kNoColumn && position > code_column) --position;
    }
    return {MakeFromChangelog(inputs[0].node, code_column, codes_, properties_.cause), std::move(positions)};
  }

  bool NeedsUpdateBefore(bool) const override { return false; }
  void CheckInputChanges() const override { RequireInserts(*input(), "FROM_CHANGELOG"); }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId> inputs, bool) const override {
    auto spec = SpecWithCodes<pb::FromChangelogSpec>(codes_);
    spec.set_code_column(code_column_);
    OperatorDraft draft = DraftOf(*this, "FromChangelog", DescribeCodes(codes_), true);
    draft.parallelism = graph[inputs[0]].parallelism;
    draft.inputs = {{inputs[0]}};
    return graph.Add(std::move(draft), spec);
  }

 private:
  uint32_t code_column_;
  std::vector<ChangeCode> codes_;
};

}  // namespace

NodePtr MakeToChangelog(NodePtr input, std::string code_name, std::vector<ChangeCode> codes) {
  return std::make_shared<ToChangelog>(std::move(input), std::move(code_name), std::move(codes));
}

NodePtr MakeFromChangelog(NodePtr input, uint32_t code_column, std::vector<ChangeCode> codes, Origin origin) {
  return std::make_shared<FromChangelog>(std::move(input), code_column, std::move(codes), std::move(origin));
}

}  // namespace millrace::planner
