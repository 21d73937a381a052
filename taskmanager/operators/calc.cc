#include <map>

#include "core/data/batch_size.h"
#include "functions/evaluator.h"
#include "proto/convert.h"
#include "proto/operators/basic.pb.h"
#include "taskmanager/operators/factory.h"

// The operators that keep no state.
namespace millrace {
namespace {

// Splits projections into the columns and ROW fields that they read, and the rest. A filter then gathers only those.
class InputSplitter {
 public:
  ExprPtr Rewrite(const ExprPtr& expr) {
    if (const auto known = rewritten_.find(expr.get()); known != rewritten_.end()) return known->second;
    ExprPtr rewritten = IsInput(*expr) ? Refer(expr) : RewriteArgs(expr);
    rewritten_[expr.get()] = rewritten;
    return rewritten;
  }
  const std::vector<ExprPtr>& inputs() const { return inputs_; }

 private:
  static bool IsInput(const Expr& expr) {
    return expr.kind == Expr::Kind::kColumn || (expr.kind == Expr::Kind::kField && IsInput(*expr.args[0]));
  }

  ExprPtr Refer(const ExprPtr& input) {
    uint32_t index = 0;
    while (index < inputs_.size() && !SameExpr(*inputs_[index], *input)) ++index;
    if (index == inputs_.size()) inputs_.push_back(input);
    return MakeColumnRef(index, input->type);
  }

  ExprPtr RewriteArgs(const ExprPtr& expr) {
    std::vector<ExprPtr> args;
    for (const ExprPtr& arg : expr->args) args.push_back(Rewrite(arg));
    return args.empty() ? expr : WithArgs(*expr, std::move(args));
  }

  std::vector<ExprPtr> inputs_;
  std::map<const Expr*, ExprPtr> rewritten_;
};

class Project final : public Operator {
 public:
  Project(std::span<const ExprPtr> projections, const EvalContext& eval) : projections_(projections, eval) {}

  // Rows that it widens much are computed a few at a time.
  void Process(Port, const ChangeBatch& batch, Output& out) override {
    if (batch.rows <= sizer_.rows()) {
      out.Emit(Compute(batch));
      return;
    }
    std::vector<ChangeBatch> results;
    size_t bytes = 0;
    for (size_t begin = 0; begin < batch.rows;) {
      const size_t end = EndOfPieceByRows(batch, begin, sizer_.rows());
      results.push_back(Compute(batch.Slice(begin, end)));
      bytes += results.back().ByteSize();
      begin = end;
      if (bytes < kBatchBytes && end < batch.rows) continue;
      const ChangeBatch joined = Concatenate(std::exchange(results, {}));
      bytes = 0;
      out.Emit(joined);
    }
  }

 private:
  ChangeBatch Compute(const ChangeBatch& batch) {
    ChangeBatch result{projections_.Evaluate(batch), batch.rows, batch.kinds};
    const size_t bytes = result.ByteSize();
    sizer_.Observe(batch.rows, bytes > batch.ByteSize() ? bytes : 0);
    return result;
  }

  Evaluator projections_;
  BatchSizer sizer_;
};

class FilterAndProject final : public Operator {
 public:
  // `inputs_and_condition` holds what the projections read, and then the condition.
  FilterAndProject(std::span<const ExprPtr> inputs_and_condition, std::span<const ExprPtr> projections,
                   const EvalContext& eval)
      : inputs_and_condition_(inputs_and_condition, eval), project_(projections, eval) {}

  void Process(Port port, const ChangeBatch& batch, Output& out) override {
    ChangeBatch inputs{inputs_and_condition_.Evaluate(batch), batch.rows, batch.kinds};
    const std::vector<uint32_t> kept = TrueRows(*inputs.columns.back());
    if (kept.empty()) return;
    inputs.columns.pop_back();
    project_.Process(port, kept.size() == batch.rows ? inputs : inputs.Gather(kept), out);
  }

 private:
  Evaluator inputs_and_condition_;
  Project project_;
};

class Union final : public Operator {
 public:
  void Process(Port, const ChangeBatch& batch, Output& out) override { out.Emit(batch); }
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::CalcSpec& spec, const OperatorContext& context) {
  const std::vector<ExprPtr> projections = FromProto(spec.projections());
  if (!spec.has_condition()) return std::make_unique<Project>(projections, context.eval);
  InputSplitter splitter;
  std::vector<ExprPtr> over_inputs;
  for (const ExprPtr& projection : projections) over_inputs.push_back(splitter.Rewrite(projection));
  std::vector<ExprPtr> inputs_and_condition = splitter.inputs();
  inputs_and_condition.push_back(FromProto(spec.condition()));
  return std::make_unique<FilterAndProject>(inputs_and_condition, over_inputs, context.eval);
}

static std::unique_ptr<Operator> MakeOperator(const pb::UnionSpec&, const OperatorContext&) {
  return std::make_unique<Union>();
}

const OperatorRegistration<pb::CalcSpec> kCalcRegistration(MakeOperator);
const OperatorRegistration<pb::UnionSpec> kUnionRegistration(MakeOperator);

}  // namespace millrace
