#include <fmt/format.h>

#include "planner/plan/basic/basic_nodes.h"
#include "planner/plan/graph_builder.h"
#include "proto/operators/table_io.pb.h"

namespace millrace::planner {
namespace {

class Values : public Node {
 public:
  Values(std::vector<PlanColumn> columns, std::vector<ExprList> rows) : Node({}), rows_(std::move(rows)) {
    columns_ = std::move(columns);
    if (rows_.size() <= 1) properties_.AddKey({});
  }

  std::optional<std::string> Fingerprint() const override {
    return Type::Row(FieldsOf(columns_)).ToString() + Spec().SerializeAsString();
  }

  std::vector<Demand> Needs(const Demand&) const override { return {}; }

  Rewired Rebuild(std::span<const Rewired>, const Demand& demand) const override {
    std::vector<PlanColumn> columns;
    std::vector<ExprList> rows(rows_.size());
    for (const uint32_t column : demand.UsedColumns()) {
      columns.push_back(columns_[column]);
      for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(rows_[row][column]);
    }
    return {MakeValues(std::move(columns), std::move(rows)), demand.Positions()};
  }

  bool NeedsUpdateBefore(bool) const override { return false; }

  OperatorId Lower(GraphBuilder& graph, std::span<const OperatorId>, bool) const override {
    const std::string detail = fmt::format("({}), {} row{}", ListNames(columns_, FirstColumns(width())), rows_.size(),
                                           rows_.size() == 1 ? "" : "s");
    return graph.Add(DraftOf(*this, "Values", detail, false), Spec());
  }

 private:
  pb::ValuesSpec Spec() const {
    pb::ValuesSpec spec;
    Buffer bytes;
    for (const ExprList& row : rows_) {
      bytes.Clear();
      for (const ExprPtr& value : row) EncodeValue(*value->literal, 0, bytes);
      spec.add_rows(std::string(bytes.view()));
    }
    return spec;
  }

  std::vector<ExprList> rows_;
};

}  // namespace

NodePtr MakeValues(std::vector<PlanColumn> columns, std::vector<ExprList> rows) {
  return std::make_shared<Values>(std::move(columns), std::move(rows));
}

}  // namespace millrace::planner
