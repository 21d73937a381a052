#include "planner/binder/bind_window.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/binder/binder.h"
#include "planner/diagnostics.h"
#include "planner/plan/window/window.h"

namespace millrace::planner {
namespace {

using Kind = Window::Kind;

// Bounds must stay within what a timestamp can hold.
constexpr int64_t kLongestWindow = int64_t{10'000} * 366 * 86'400'000;

struct WindowForm {
  std::string_view name;
  Kind kind;
  std::vector<std::string_view> lengths;  // The parameters after the time column, of which OFFSET may be left out.
};

const WindowForm* FindForm(std::string_view name) {
  static const WindowForm kForms[] = {{"TUMBLE", Kind::kTumble, {"SIZE", "OFFSET"}},
                                      {"HOP", Kind::kHop, {"SLIDE", "SIZE", "OFFSET"}},
                                      {"CUMULATE", Kind::kCumulate, {"STEP", "SIZE", "OFFSET"}},
                                      {"SESSION", Kind::kSession, {"GAP"}}};
  for (const WindowForm& form : kForms) {
    if (form.name == name) return &form;
  }
  return nullptr;
}

// The arguments in the order of the parameters, which are `leading` and then the form's lengths.
std::vector<const ast::Expr*> ArrangeArguments(const ast::Expr& call, const WindowForm& form,
                                               std::vector<std::string_view> parameters) {
  parameters.insert(parameters.end(), form.lengths.begin(), form.lengths.end());
  std::string usage;
  for (const std::string_view parameter : parameters)
    usage += fmt::format("{}{}", usage.empty() ? "" : ", ", parameter);
  usage = fmt::format("the form is {}({})", call.text, usage);
  std::vector<const ast::Expr*> args(parameters.size());
  for (size_t i = 0; i < call.args.size(); ++i) {
    const ast::Expr& arg = *call.args[i];
    const bool named = arg.kind == ast::Expr::Kind::kNamedArgument;
    const size_t place = named ? std::find(parameters.begin(), parameters.end(), arg.text) - parameters.begin() : i;
    if (place >= args.size() || args[place] != nullptr)
      Reject(arg.span, call.text + " has no place for this argument", usage);
    args[place] = named ? arg.args[0].get() : &arg;
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i] == nullptr && parameters[i] != "OFFSET") {
      Reject(call.span, fmt::format("{} lacks its {}", call.text, parameters[i]), usage);
    }
  }
  return args;
}

int64_t BindLength(const ast::Expr& written, std::string_view parameter, const Environment& env) {
  const ExprPtr value = BindConstant(written, env, fmt::format("a window's {}", parameter));
  if (value->type.kind() != TypeKind::kIntervalDayTime || value->literal->IsNull(0)) {
    Reject(written.span, fmt::format("a window's {} must be an interval of days, hours, minutes or seconds", parameter),
           "write it like INTERVAL '10' MINUTE");
  }
  const auto millis = value->literal->Get<int64_t>(0);
  if (millis <= (parameter == "OFFSET" ? -kLongestWindow : 0) || millis >= kLongestWindow) {
    Reject(written.span, fmt::format("a window's {} must be {}below 10,000 years", parameter,
                                     parameter == "OFFSET" ? "" : "above zero and "));
  }
  return millis;
}

Window BindShape(const WindowForm& form, std::span<const ast::Expr* const> lengths, const Environment& env) {
  Window window{.kind = form.kind};
  for (size_t i = 0; i < lengths.size(); ++i) {
    const std::string_view name = form.lengths[i];
    int64_t& length = name == "OFFSET" ? window.offset : name == "SIZE" || name == "GAP" ? window.size : window.step;
    if (lengths[i] != nullptr) length = BindLength(*lengths[i], name, env);
  }
  if (form.kind == Kind::kTumble) window.step = window.size;
  if (form.kind == Kind::kCumulate && window.size % window.step != 0) {
    Reject(lengths[1]->span, "the size of a cumulating window must be a multiple of its step");
  }
  return window;
}

Windowing WindowingOn(const Node& input, uint32_t time, SourceSpan where, const ast::Expr& call, Window window,
                      const Environment& env) {
  const PlanColumn& column = input.columns()[time];
  if (!column.type.IsTimestamp()) {
    Reject(where, fmt::format("{} needs a timestamp, and '{}' is {}", call.text, column.name,
                              column.type.Nullable().ToString()));
  }
  // A view may be defined in one mode and read in the other.
  if (!env.batch() && env.statement->reads_tables) RequireTimeAttribute(column, where, call.text);
  const bool by_clock = column.time == TimeAttribute::kProcessing && !env.batch();
  if (by_clock && !input.properties().AppendOnly()) {
    const Origin& cause = input.properties().cause;
    Reject(cause.where, fmt::format("a window of processing time cannot take back the updates of {}", cause.clause),
           "use a window of event time");
  }
  window.local = column.type.kind() == TypeKind::kTimestampLtz;
  return {.window = window,
          .time = by_clock ? kNoColumn : time,
          .batch = env.batch(),
          .origin = env.OriginOf(call.span, call.text)};
}

uint32_t BindColumn(const ast::Expr& name, Block& block, std::string_view clause) {
  const ExprPtr value = BindExpr(name, block, {.name = clause, .subqueries = false});
  if (value->kind != Expr::Kind::kColumn) Reject(name.span, fmt::format("{} takes the name of a column", clause));
  return value->index;
}

// The column of the group window that a call such as TUMBLE_END asks for, counted from window_start.
std::optional<uint32_t> AskedPart(std::string_view function, std::string_view window_name) {
  if (!function.starts_with(window_name)) return std::nullopt;
  const std::string_view part = function.substr(window_name.size());
  if (part == "_START") return 0;
  if (part == "_END") return 1;
  return part == "_ROWTIME" || part == "_PROCTIME" ? std::optional(2) : std::nullopt;
}

}  // namespace

bool IsWindowCall(const ast::Expr& call) {
  return call.kind == ast::Expr::Kind::kCall && FindForm(call.text) != nullptr;
}

bool IsGroupWindowPart(std::string_view function) {
  return AskedPart(function, "TUMBLE") || AskedPart(function, "HOP") || AskedPart(function, "SESSION");
}

void RequireTimeAttribute(const PlanColumn& column, SourceSpan where, std::string_view user) {
  if (column.time != TimeAttribute::kNone) return;
  if (column.time_lost) {
    Reject(column.time_lost->where,
           fmt::format("{} needs a time attribute, but after {} '{}' is an ordinary timestamp", user,
                       column.time_lost->clause, column.name),
           "pass the attribute on unchanged: select it as it is, use window_time after a window, and bound a join in "
           "time");
  }
  Reject(where, fmt::format("{} needs a time attribute, and '{}' is none", user, column.name),
         "declare a WATERMARK for the column, use PROCTIME(), or SET 'execution.runtime-mode' = 'batch'");
}

Relation BindWindowFunction(const ast::Expr& call, const Environment& env) {
  const WindowForm& form = *FindForm(call.text);
  const std::vector<const ast::Expr*> args = ArrangeArguments(call, form, {"DATA", "TIMECOL"});
  const ast::Expr& data = *args[0];
  if (data.kind != ast::Expr::Kind::kTableArgument) Reject(data.span, "expected a table", "write TABLE and its name");
  if (!args[1]->IsCall("DESCRIPTOR") || args[1]->args.size() != 1) {
    Reject(args[1]->span, "expected the time column", "write it like DESCRIPTOR(ts)");
  }
  if (!data.over->order_by.empty() || (form.kind != Kind::kSession && !data.over->partition_by.empty())) {
    Reject(data.over->span, "of the windows only SESSION takes PARTITION BY, and none takes ORDER BY");
  }
  Block block(env, RelationOf(Uncorrelated(BindQuery(*data.query, env, QueryUse::kTable), call.span, call.text)));
  const NodePtr input = block.input.node;
  const ast::Expr& time = *args[1]->args[0];
  Windowing windowing = WindowingOn(*input, BindColumn(time, block, "DESCRIPTOR"), time.span, call,
                                    BindShape(form, std::span(args).subspan(2), env), env);
  for (const ast::ExprPtr& key : data.over->partition_by)
    windowing.partition.push_back(BindColumn(*key, block, "PARTITION BY"));
  Relation result = RelationOf(MakeWindows(input, std::move(windowing)));
  // The bounds of an earlier window give way to the new ones.
  std::erase_if(result.scope, [&](const ScopeColumn& column) {
    return column.index < input->width() &&
           (column.name == "window_start" || column.name == "window_end" || column.name == "window_time");
  });
  return result;
}

void BindGroupWindow(const ast::Expr& call, const ColumnList& partition, Block& block) {
  const WindowForm& form = *FindForm(call.text);
  if (form.kind == Kind::kCumulate) {
    Reject(call.span, "CUMULATE is a table function", "write FROM CUMULATE(TABLE t, DESCRIPTOR(ts), step, size)");
  }
  const std::vector<const ast::Expr*> args = ArrangeArguments(call, form, {"TIME"});
  const Window shape = BindShape(form, std::span(args).subspan(1), block.env);
  const ExprPtr time = BindExpr(*args[0], block, {.name = call.text, .subqueries = false});
  ColumnAppender appender(block.input.node);
  const uint32_t time_column = appender.Add(time);
  const NodePtr input = appender.Finish();
  Windowing windowing = WindowingOn(*input, time_column, args[0]->span, call, shape, block.env);
  if (form.kind == Kind::kSession) windowing.partition = partition;
  const NodePtr node = block.input.node = MakeWindows(input, std::move(windowing));

  block.intercept = [&block, &call, &form, shape, time, node](const ast::Expr& expr, const Clause&) -> ExprPtr {
    const std::optional<uint32_t> part = AskedPart(expr.text, call.text);
    if (!part || expr.kind != ast::Expr::Kind::kCall) return nullptr;
    const std::vector<const ast::Expr*> own = ArrangeArguments(expr, form, {"TIME"});
    if (BindShape(form, std::span(own).subspan(1), block.env) != shape ||
        !SameExpr(*BindExpr(*own[0], block, {.name = expr.text}), *time)) {
      Reject(expr.span, fmt::format("{} must have the same arguments as the {} of GROUP BY", expr.text, call.text));
    }
    return node->Ref(node->width() - 3 + *part);
  };
}

}  // namespace millrace::planner
