// Calls with OVER. A marker's arguments are the window's partition, its order, the call's operands, and its FILTER.

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "functions/typing.h"
#include "planner/binder/block.h"
#include "planner/diagnostics.h"
#include "planner/plan/order/over.h"

namespace millrace::planner {
namespace {

using OverKind = OverFunction::Kind;
using Edge = ast::FrameBound::Kind;

OverKind KindOf(std::string_view name) {
  constexpr std::string_view kRankings[] = {"ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE"};
  const auto* ranking = std::ranges::find(kRankings, name);
  if (ranking != std::end(kRankings)) return static_cast<OverKind>(ranking - kRankings + 1);
  return name == "LAG" || name == "LEAD" ? OverKind::kNeighbour : OverKind::kAggregate;
}

// A window may build on one that the WINDOW clause defines before it.
ast::Window Complete(ast::Window window, std::span<const ast::NamedWindow> named) {
  while (window.base) {
    const ast::Name name = *window.base;
    const auto base = std::ranges::find(named, name.text, [](const ast::NamedWindow& each) { return each.name.text; });
    if (base == named.end()) Reject(name.span, fmt::format("no WINDOW clause defines '{}'", name.text));
    if (!window.partition_by.empty() || (!window.order_by.empty() && !base->window.order_by.empty()) ||
        (window.frame && base->window.frame)) {
      Reject(window.span, fmt::format("a window can only add an order or a frame that '{}' lacks", name.text));
    }
    window.base = base->window.base;
    window.partition_by = base->window.partition_by;
    if (window.order_by.empty()) window.order_by = base->window.order_by;
    if (!window.frame) window.frame = base->window.frame;
    named = {named.begin(), base};
  }
  return window;
}

// Which side of the current row a bound lies on. A RANGE of `-1 PRECEDING` is one of `1 FOLLOWING`.
Edge SideOf(const ast::FrameBound& bound, const ast::Frame& frame, const Environment& env) {
  if (frame.rows || !bound.distance) return bound.kind;
  const ExprPtr distance = BindConstant(*bound.distance, env, "the distance of a RANGE");
  const bool is_number = (distance->type.IsNumeric() || distance->type.IsInterval()) && !distance->literal->IsNull(0);
  const bool is_negative = is_number && VisitFixedWidth(distance->literal->layout(), [&]<typename T>(T) {
                             return distance->literal->Get<T>(0) < T{};
                           });
  if (!is_negative) return bound.kind;
  return bound.kind == Edge::kPreceding ? Edge::kFollowing : Edge::kPreceding;
}

struct TypedCall {
  OverFunction function;
  ExprList args;
};

bool VariesByRow(const Expr& value) {
  return AnyPart(value, [](const Expr& part) {
    return part.kind == Expr::Kind::kColumn || IsCall(part, kAggregateMarker) || IsCall(part, kGroupingMarker) ||
           IsCall(part, kSubqueryMarker) || IsCall(part, kOuterMarker);
  });
}

// Gives LAG or LEAD an offset that is computed for each row. Where that is NULL, so is the result.
void AddOffset(const ExprPtr& offset, SourceSpan where, TypedCall& typed) {
  if (!offset->type.IsInteger()) Reject(where, "the offset must be a whole number");
  Type& result = typed.function.call.result;
  if (offset->type.nullable()) result = result.Nullable();
  if (typed.args.size() == 1) {
    typed.args.push_back(MakeNull(result));
  } else if (offset->type.nullable()) {
    typed.args[1] = MakeCall("CASE", {MakeCall("IS NULL", {offset}), MakeNull(result), typed.args[1]});
  }
  typed.args.push_back(MakeCast(offset, Type::BigInt()));
}

void TypeNeighbour(const ast::Expr& call, const ExprList& operands, const Environment& env, TypedCall& typed) {
  if (operands.empty() || operands.size() > 3) Reject(call.span, call.text + " takes a value, an offset and a default");
  const bool offset_varies = operands.size() > 1 && VariesByRow(*operands[1]);
  const bool has_constant_offset = operands.size() > 1 && !offset_varies;
  const int64_t offset = has_constant_offset ? BindCount(*call.args[1], env, "the offset", -INT64_MAX) : 1;
  typed.function.number = call.text == "LEAD" ? offset : -offset;
  typed.args = {operands[0]};
  Type result = operands[0]->type.Nullable();
  if (operands.size() == 3) {
    result = CommonType(std::vector{operands[0]->type, operands[2]->type}).value_or(result);
    typed.args = {MakeCast(operands[0], result),
                  Locating(call.args[2]->span, [&] { return MakeCast(operands[2], result); })};
  }
  typed.function.call.result = result;
  if (offset_varies) AddOffset(operands[1], call.args[1]->span, typed);
}

void TypeAggregate(const ast::Expr& call, const ast::Window& window, ExprList operands, const Environment& env,
                   TypedCall& typed) {
  if (!env.functions().IsAggregate(call.text)) Reject(call.span, call.text + " is no aggregate, so it takes no OVER");
  if (call.ignore_nulls && call.text == "ARRAY_AGG") operands.push_back(MakeBoolean(true));
  const AggregateSignature signature = env.functions().BindAggregate(call, std::move(operands));
  const ast::Frame frame = window.frame.value_or(ast::Frame());
  const bool may_be_empty = call.filter || SideOf(frame.start, frame, env) > Edge::kCurrentRow ||
                            SideOf(frame.end, frame, env) < Edge::kCurrentRow;
  typed.args = signature.args;
  AggregateCall& bound = typed.function.call;
  bound.function = signature.name;
  bound.retraction = signature.retraction;
  bound.distinct =
      call.distinct && signature.retraction != Retraction::kLeast && signature.retraction != Retraction::kGreatest;
  bound.result = may_be_empty && signature.null_when_empty ? signature.result.Nullable() : signature.result;
}

TypedCall TypeCall(const ast::Expr& call, const ast::Window& window, const ExprList& operands, const Environment& env) {
  const OverKind kind = KindOf(call.text);
  TypedCall typed{{kind, {.function = call.text, .where = env.OriginOf(call.span, "").where}}};
  if (kind == OverKind::kAggregate) {
    TypeAggregate(call, window, operands, env, typed);
    return typed;
  }
  if (call.distinct || call.filter) Reject(call.span, call.text + " takes no DISTINCT or FILTER");
  if (call.ignore_nulls)
    RefuseUnsupported(call.span, call.text + " with IGNORE NULLS",
                      "Flink ignores the clause, so leave it out for the same result");
  if (kind == OverKind::kNeighbour) {
    TypeNeighbour(call, operands, env, typed);
    return typed;
  }
  if (operands.size() != (kind == OverKind::kNtile)) {
    Reject(call.span, call.text + (kind == OverKind::kNtile ? " takes the number of tiles" : " takes no argument"));
  }
  if (kind == OverKind::kNtile) typed.function.number = BindCount(*call.args[0], env, "the number of tiles", 1);
  const bool is_share = kind == OverKind::kPercentRank || kind == OverKind::kCumeDist;
  typed.function.call.result = (is_share ? Type::Double() : Type::BigInt()).NotNull();
  return typed;
}

// Turns the markers of one block into windows over computed columns.
class WindowCollector {
 public:
  explicit WindowCollector(const Block& block) : block_(block), env_(block.env), columns_(block.input.node) {}

  void Add(const Expr& marker) {
    if (places_.contains(marker.index)) return;
    const ast::Expr& call = *block_.over_calls[marker.index];
    const ast::Window written = Complete(*call.over, block_.select->windows);
    auto arg = marker.args.begin();
    OverWindow window{.order = {.batch = env_.batch()},
                      .mini_batch = env_.statement->settings.Get(setting::kMiniBatchEnabled),
                      .ttl_millis = env_.StateTtl(),
                      .origin = env_.OriginOf(call.span, call.text + " with OVER")};
    while (window.order.partition.size() < written.partition_by.size())
      window.order.partition.push_back(columns_.Add(*arg++));
    // In a correlated subquery, each outer row has partitions of its own.
    for (const uint32_t column : CorrelatedColumns(block_.input)) {
      if (!Contains(window.order.partition, column)) window.order.partition.push_back(column);
    }
    const ExprPtr first_key = written.order_by.empty() ? nullptr : *arg;
    for (const ast::OrderItem& item : written.order_by)
      window.order.keys.push_back({columns_.Add(*arg++), {item.descending, item.nulls_last}});

    auto [function, args] = TypeCall(call, written, {arg, marker.args.end() - (call.filter != nullptr)}, env_);
    for (const ExprPtr& value : args) function.call.args.push_back(columns_.Add(value));
    if (call.filter) function.call.filter = columns_.Add(marker.args.back());
    if (function.kind == OverKind::kAggregate) BindFrame(written, first_key, window);
    places_[marker.index] = Place(std::move(window), std::move(function));
  }

  // Returns the node, and gives each marker's column in it.
  NodePtr Finish(std::map<uint32_t, uint32_t>& columns) {
    NodePtr node = columns_.Finish();
    ColumnList first_columns;
    for (OverWindow& window : windows_) {
      for (OverFunction& function : window.functions) Name(function, *node);
      first_columns.push_back(node->width());
      node = MakeOver(node, std::move(window));
    }
    for (const auto& [marker, place] : places_) columns[marker] = first_columns[place.first] + place.second;
    return node;
  }

 private:
  void BindFrame(const ast::Window& written, const ExprPtr& key, OverWindow& window) {
    const ast::Frame frame = written.frame.value_or(ast::Frame());
    if (frame.start.kind > frame.end.kind || frame.start.kind == Edge::kUnboundedFollowing ||
        frame.end.kind == Edge::kUnboundedPreceding) {
      Reject(written.span, "the frame ends before it starts");
    }
    window.looks_ahead = SideOf(frame.end, frame, env_) > Edge::kCurrentRow;
    ExprList values{key, key, key};  // And those at the frame's start and end.
    for (const auto& [edge, bound, value] :
         {std::tuple{&frame.start, &window.start, &values[1]}, {&frame.end, &window.end, &values[2]}}) {
      if (edge->kind == Edge::kUnboundedPreceding || edge->kind == Edge::kUnboundedFollowing) continue;
      const int64_t direction = edge->kind == Edge::kPreceding ? -1 : 1;
      if (frame.rows) {
        *bound = {FrameBound::Kind::kRows,
                  edge->distance ? direction * BindCount(*edge->distance, env_, "a number of rows", 0) : 0};
      } else if (!edge->distance) {
        bound->kind = FrameBound::Kind::kPeers;
      } else {
        if (written.order_by.size() != 1) Reject(written.span, "a RANGE with a distance needs an order by one column");
        const ExprPtr distance = BindDistance(*edge->distance, key->type);
        *value =
            MakeCall((direction < 0) != written.order_by[0].descending ? "-" : "+", {WidenForDistance(key), distance});
        bound->kind = FrameBound::Kind::kValue;
        const bool looks_back = bound == &window.start && SideOf(*edge, frame, env_) == Edge::kPreceding;
        if (looks_back && distance->type.kind() == TypeKind::kIntervalDayTime) {
          window.range_millis = std::abs(distance->literal->Get<int64_t>(0));
        }
      }
    }
    if (values[1] == key && values[2] == key) return;
    if (key->type.kind() == TypeKind::kTime) {
      window.order.keys[0].column = columns_.Add(WidenForDistance(key));
      if (values[1] != key) window.start.column = columns_.Add(values[1]);
      if (values[2] != key) window.end.column = columns_.Add(values[2]);
      return;
    }
    // A time attribute must stay as it is, and adding an interval does not change how it is stored.
    const Type common =
        key->type.IsTimestamp() ? key->type : *CommonType(std::vector{key->type, values[1]->type, values[2]->type});
    const auto add = [&](const ExprPtr& value) {
      return columns_.Add(common.IsTimestamp() && value->type.IsTimestamp() ? value : MakeCast(value, common));
    };
    window.order.keys[0].column = add(key);
    if (values[1] != key) window.start.column = add(values[1]);
    if (values[2] != key) window.end.column = add(values[2]);
  }

  // The key in a type in which a distance from it neither overflows nor wraps at midnight.
  static ExprPtr WidenForDistance(const ExprPtr& key) {
    if (key->type.kind() == TypeKind::kTime) return MakeCast(key, Type::Timestamp(3));
    return key->type.IsInteger() ? MakeCast(key, Type::BigInt()) : key;
  }

  ExprPtr BindDistance(const ast::Expr& written, const Type& key) const {
    ExprPtr distance = BindConstant(written, env_, "the distance of a RANGE");
    const bool fits = key.IsNumeric() ? distance->type.IsNumeric() : distance->type.IsInterval() && !key.IsString();
    if (!fits || distance->literal->IsNull(0)) {
      Reject(written.span, fmt::format("this is no distance between values of type {}", key.Nullable().ToString()),
             "give a number for numbers, or an interval for times");
    }
    return distance;
  }

  // Functions share an operator where they can. Only an aggregate has a frame.
  std::pair<size_t, size_t> Place(OverWindow window, OverFunction function) {
    const auto is_aggregate = [](const OverFunction& each) { return each.kind == OverKind::kAggregate; };
    auto home = std::ranges::find_if(windows_, [&](const OverWindow& other) {
      const bool same_frame = other.start == window.start && other.end == window.end;
      return other.order.Fingerprint() == window.order.Fingerprint() &&
             (same_frame || !is_aggregate(function) || std::ranges::none_of(other.functions, is_aggregate));
    });
    if (home == windows_.end()) home = windows_.insert(home, window);
    if (is_aggregate(function)) {
      window.functions = std::move(home->functions);
      *home = std::move(window);
    }
    auto same = std::ranges::find_if(home->functions, [&](const OverFunction& other) {
      return other.call.Fingerprint() == function.call.Fingerprint() && other.number == function.number;
    });
    if (same == home->functions.end()) same = home->functions.insert(same, std::move(function));
    return {home - windows_.begin(), same - home->functions.begin()};
  }

  void Name(OverFunction& function, const Node& input) {
    AggregateCall& call = function.call;
    call.identity =
        fmt::format("{}({}{})", call.function, call.distinct ? "DISTINCT " : "", ListNames(input.columns(), call.args));
    while (!identities_.insert(call.identity).second) call.identity += "'";
  }

  const Block& block_;
  const Environment& env_;
  ColumnAppender columns_;
  std::vector<OverWindow> windows_;
  std::map<uint32_t, std::pair<size_t, size_t>> places_;  // For each marker: its window, and its function in that.
  std::set<std::string> identities_;
};

}  // namespace

ExprPtr BindOverCall(const ast::Expr& call, Block& block, const Clause& clause) {
  if (!clause.over) {
    Reject(call.span, fmt::format("OVER cannot stand in {}", clause.name),
           clause.name == "WHERE" ? "QUALIFY filters by it" : "compute it in a subquery");
  }
  const ast::Window window = Complete(*call.over, block.select->windows);
  const Clause inside{.name = "another OVER", .aggregates = clause.aggregates};
  ExprList args;
  for (const ast::ExprPtr& key : window.partition_by) args.push_back(BindExpr(*key, block, inside));
  for (const ast::OrderItem& item : window.order_by) {
    args.push_back(BindExpr(*item.value, block, inside));
    CheckOrderable(args.back()->type, item.value->span);
  }
  const ExprList operands = BindArguments(call, block, inside);
  args.insert(args.end(), operands.begin(), operands.end());
  if (call.filter) args.push_back(BindCondition(*call.filter, block, inside));
  const Type result = TypeCall(call, window, operands, block.env).function.call.result;
  block.over_calls.push_back(&call);
  return MakeMarker(kOverMarker, block.over_calls.size() - 1, result, std::move(args));
}

void ResolveOverCalls(Block& block, ExprList& values) {
  WindowCollector collector(block);
  for (const ExprPtr& value : values) {
    AnyPart(*value, [&](const Expr& part) {
      if (IsCall(part, kOverMarker)) collector.Add(part);
      return false;
    });
  }
  std::map<uint32_t, uint32_t> columns;
  const NodePtr node = block.input.node = collector.Finish(columns);
  for (ExprPtr& value : values) {
    value = Replace(value, [&](const ExprPtr& part) {
      return IsCall(*part, kOverMarker) ? node->Ref(columns.at(part->index)) : nullptr;
    });
  }
}

}  // namespace millrace::planner
