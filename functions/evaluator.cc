#include "functions/evaluator.h"

#include <algorithm>

#include "core/data/batch_size.h"
#include "functions/expr_graph.h"
#include "functions/kernel/branches.h"

namespace millrace {

using functions::Branch;
using functions::ExprGraph;
using functions::RowSet;
using Node = ExprGraph::Node;

// A branch is computed for the whole batch, but told which rows reach it. It leaves the others alone, so nothing
// is gathered and nothing fails by mistake.
class Evaluator::Program {
 public:
  Program(std::span<const ExprPtr> exprs, const EvalContext& context) : graph_(exprs), context_(context) {}

  // A part of an expression may be far wider than its input and its result, as in CHAR_LENGTH(REPEAT(text, 1000)). The
  // batch is then computed in pieces.
  std::vector<ColumnPtr> Evaluate(const ChangeBatch& batch) {
    if (batch.rows <= sizer_.rows()) return EvaluatePiece(batch);
    std::vector<ChangeBatch> results;
    for (size_t begin = 0; begin < batch.rows; begin += results.back().rows) {
      const ChangeBatch piece = batch.Slice(begin, std::min(begin + sizer_.rows(), batch.rows));
      results.push_back({EvaluatePiece(piece), piece.rows});
    }
    return Concatenate(results).columns;
  }

 private:
  std::vector<ColumnPtr> EvaluatePiece(const ChangeBatch& batch) {
    widest_bytes_ = 0;
    const RowSet all = RowSet::All(batch.rows);
    batch_ = &batch;
    all_rows_ = &all;
    std::vector<ColumnPtr> results;
    results.reserve(graph_.roots().size());
    Scope scope(*this, all);
    for (Node* root : graph_.roots()) {
      results.push_back(batch.rows == 0 ? Share(Column(root->expr->type))
                                        : functions::Expand(Value(*root, all), batch.rows));
    }
    sizer_.Observe(batch.rows, widest_bytes_);
    return results;
  }

  // Forgets the values that were computed for only these rows, once evaluation moves on to others.
  class Scope {
   public:
    Scope(Program& program, const RowSet& rows)
        : computed_(&rows == program.all_rows_ ? program.computed_for_all_ : program.computed_for_some_),
          first_(computed_.size()) {}
    ~Scope() {
      for (; computed_.size() > first_; computed_.pop_back()) computed_.back()->value = nullptr;
    }

   private:
    std::vector<Node*>& computed_;
    size_t first_;
  };

  ColumnPtr Value(Node& node, const RowSet& wanted) {
    if (node.value) return node.value;
    const RowSet& rows = node.unconditional ? *all_rows_ : wanted;
    node.value = Compute(node, rows);
    (&rows == all_rows_ ? computed_for_all_ : computed_for_some_).push_back(&node);
    return node.value;
  }

  // `rows` is not empty, and is among the rows of the branch being computed.
  ColumnPtr BranchValue(Node& node, const RowSet& rows) {
    Scope scope(*this, rows);
    return Value(node, rows);
  }

  ColumnPtr Compute(Node& node, const RowSet& wanted) {
    switch (node.form) {
      case Node::Form::kColumn:
        return batch_->columns[node.expr->index];
      case Node::Form::kLiteral:
        return node.expr->literal;
      case Node::Form::kField:
        return Value(*node.args[0], wanted)->SharedChild(node.expr->index);
      case Node::Form::kAnd:
        return Connective(node, wanted, false);
      case Node::Form::kOr:
        return Connective(node, wanted, true);
      case Node::Form::kCase:
        return Case(node, wanted);
      case Node::Form::kCoalesce:
        return Coalesce(node, wanted);
      default:
        return Apply(node, wanted);
    }
  }

  ColumnPtr Apply(Node& node, const RowSet& wanted) {
    std::vector<functions::Operand> operands;
    operands.reserve(node.args.size());
    bool constant = !node.varies;
    for (Node* arg : node.args) {
      operands.push_back({Value(*arg, wanted), &arg->expr->type});
      constant &= operands.back().column->size() == 1;
    }
    const RowSet& rows = constant ? one_row_ : wanted;
    std::any* shared_state = node.args.empty() ? nullptr : &node.args[0]->state_of_readers;
    ColumnPtr result = node.kernel({operands, rows.rows(), rows, node.expr->type, context_, node.state, shared_state});
    if (!constant) widest_bytes_ = std::max(widest_bytes_, result->ByteSize());
    return result;
  }

  // An operand that is `decisive` settles the row: FALSE for AND, and TRUE for OR. Later operands see fewer rows, so
  // they may use what earlier ones computed.
  ColumnPtr Connective(Node& node, const RowSet& wanted, bool decisive) {
    RowSet open = wanted;
    RowSet settled = RowSet::None(wanted.rows());
    RowSet unknown = settled;
    Scope scope(*this, open);
    for (size_t i = 0; i < node.args.size() && !open.empty(); ++i) {
      const ColumnPtr operand = Value(*node.args[i], open);
      if (operand->MayHaveNulls()) unknown.Add(open.WhereNull(*operand));
      settled.Add(open.Where(*operand, decisive));
      open.Remove(settled);
    }
    Column result = settled.ToColumn(decisive);
    unknown.Remove(settled);
    for (const size_t row : unknown) result.SetNull(row);
    return Share(std::move(result));
  }

  ColumnPtr Case(Node& node, const RowSet& wanted) {
    std::vector<Branch> branches;
    RowSet open = wanted;
    Scope scope(*this, open);
    for (size_t i = 0; i + 1 < node.args.size() && !open.empty(); i += 2) {
      RowSet taken = open.Where(*Value(*node.args[i], open), true);
      if (taken.empty()) continue;
      open.Remove(taken);
      ColumnPtr values = BranchValue(*node.args[i + 1], taken);
      branches.push_back({std::move(taken), std::move(values)});
    }
    if (!open.empty()) branches.push_back({open, Value(*node.args.back(), open)});
    return MergeBranches(branches, node.expr->type);
  }

  ColumnPtr Coalesce(Node& node, const RowSet& wanted) {
    std::vector<Branch> branches;
    RowSet open = wanted;
    Scope scope(*this, open);
    for (size_t i = 0; i < node.args.size() && !open.empty(); ++i) {
      Branch branch{open, Value(*node.args[i], open)};
      if (i + 1 < node.args.size()) branch.rows.RemoveNulls(*branch.values);
      open.Remove(branch.rows);
      if (!branch.rows.empty()) branches.push_back(std::move(branch));
    }
    return MergeBranches(branches, node.expr->type);
  }

  ExprGraph graph_;
  const EvalContext& context_;
  const RowSet one_row_ = RowSet::All(1);
  BatchSizer sizer_;

  // These hold only during Evaluate.
  const ChangeBatch* batch_ = nullptr;
  const RowSet* all_rows_ = nullptr;
  size_t widest_bytes_ = 0;  // Of the results of functions.
  std::vector<Node*> computed_for_all_;
  std::vector<Node*> computed_for_some_;
};

Evaluator::Evaluator(std::span<const ExprPtr> exprs, const EvalContext& context)
    : program_(std::make_unique<Program>(exprs, context)) {}
Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

std::vector<ColumnPtr> Evaluator::Evaluate(const ChangeBatch& batch) { return program_->Evaluate(batch); }

std::vector<uint32_t> TrueRows(const Column& condition) {
  std::vector<uint32_t> rows(condition.size());
  size_t count = 0;
  for (const size_t row : RowSet::All(condition.size()).Where(condition, true))
    rows[count++] = static_cast<uint32_t>(row);
  rows.resize(count);
  return rows;
}

}  // namespace millrace
