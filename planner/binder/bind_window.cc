#include "planner/binder/bind_window.h"

#include <fmt/format.h>

#include <algorithm>

#include "planner/binder/binder.h"
#include "planner/binder/table_arguments.h"
#include "planner/binder/window_firing.h"
#include "planner/diagnostics.h"
#include "planner/plan/window/arrival_times.h"
#include "planner/plan/window/window.h"

namespace millrace::planner {
namespace {

using WindowKind = Window::Kind;

// Bounds must stay within what a timestamp can hold.
constexpr int64_t kLongestWindow = int64_t{10'000} * 366 * 86'400'000;
constexpr int64_t kMostWindowsPerRow = 1'000'000;

struct WindowForm {
  std::string_view name;
  WindowKind kind;
  std::vector<std::string_view> lengths;  // The parameters after the time column, of which OFFSET may be left out.
};

const WindowForm* FindForm(std::string_view name) {
  static const WindowForm kForms[] = {{"TUMBLE", WindowKind::kTumble, {"SIZE", "OFFSET"}},
                                      {"HOP", WindowKind::kHop, {"SLIDE", "SIZE", "OFFSET"}},
                                      {"CUMULATE", WindowKind::kCumulate, {"STEP", "SIZE", "OFFSET"}},
                                      {"SESSION", WindowKind::kSession, {"GAP"}}};
  for (const WindowForm& form : kForms) {
    if (form.name == name) return &form;
  }
  return nullptr;
}

// The arguments in the order of the parameters, which are `parameters` and then the form's lengths.
std::vector<const ast::Expr*> ArgumentsOf(const ast::Expr& call, const WindowForm& form,
                                          std::vector<std::string_view> parameters) {
  parameters.insert(parameters.end(), form.lengths.begin(), form.lengths.end());
  return ArrangeArguments(call, parameters, parameters.size() - (parameters.back() == "OFFSET" ? 1 : 0));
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
  if (form.kind == WindowKind::kTumble) window.step = window.size;
  if (form.kind == WindowKind::kCumulate && window.size % window.step != 0) {
    Reject(lengths[1]->span, "the size of a cumulating window must be a multiple of its step");
  }
  const int64_t windows_per_row = window.step > 0 ? (window.size + window.step - 1) / window.step : 1;
  if (windows_per_row > kMostWindowsPerRow) {
    Reject(lengths[0]->span,
           fmt::format("{} would put a row into {} windows, and the limit is {}", form.name, windows_per_row,
                       kMostWindowsPerRow),
           fmt::format("make its {} longer, or its SIZE shorter", form.lengths[0]));
  }
  return window;
}

// Whether every row that was on time reaches its windows before they close. A former attribute does so if no window
// ends in the middle of one of its steps.
bool ComesInTime(const PlanColumn& column, const Window& window) {
  const int64_t step = column.EventTimeStep();
  if (step == 0) return false;
  if (window.kind == WindowKind::kSession) return step == 1;
  return window.size % step == 0 && window.step % step == 0 && window.offset % step == 0;
}

enum class Syntax : uint8_t { kTableFunction, kGroupWindow };

// What MakeWindows takes.
struct WindowedInput {
  NodePtr input;
  Windowing windowing;
  bool by_processing_time = false;
};

void UseProcessingTime(WindowedInput& windowed) {
  Windowing& windowing = windowed.windowing;
  windowed.by_processing_time = true;
  windowing.time = kNoColumn;
  if (windowed.input->properties().AppendOnly()) return;
  if (windowing.window.kind == WindowKind::kSession) {
    const Origin& cause = windowed.input->properties().cause;
    Reject(cause.where, fmt::format("a session of processing time cannot take back the updates of {}", cause.clause),
           "use event time, or a window of a fixed size");
  }
  windowing.time = windowed.input->width();
  windowed.input = MakeArrivalTimes(windowed.input, windowing.window, windowing.origin);
}

WindowedInput WindowsOn(const NodePtr& input, uint32_t time, SourceSpan where, const ast::Expr& call, Window window,
                        Syntax syntax, const Environment& env) {
  const PlanColumn& column = input->columns()[time];
  if (!column.type.IsTimestamp()) {
    Reject(where, fmt::format("{} needs a timestamp, and '{}' is {}", call.text, column.name,
                              column.type.Nullable().ToString()));
  }
  window.local = column.type.kind() == TypeKind::kTimestampLtz;
  WindowedInput windowed{
      input, {.window = window, .time = time, .batch = env.batch(), .origin = env.OriginOf(call.span, call.text)}};
  if (env.batch() || ComesInTime(column, window)) return windowed;

  const bool is_group_window = syntax == Syntax::kGroupWindow;
  if (column.time == TimeAttribute::kProcessing || (is_group_window && column.HoldsProcessingTime())) {
    UseProcessingTime(windowed);
  } else if (is_group_window && column.former.was == TimeAttribute::kEvent && window.kind != WindowKind::kSession) {
    // Flink closes such windows by the watermark, and so loses the rows that a join happens to emit behind it.
    windowed.windowing.closes = false;
  } else if (env.statement->reads_tables) {  // A view may be defined in one mode and read in the other.
    RequireTimeAttribute(column, where, call.text);
  }
  return windowed;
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
  const std::vector<const ast::Expr*> args = ArgumentsOf(call, form, {"DATA", "TIMECOL"});
  const ast::Expr& data = *args[0];
  const NodePtr input = BindTableArgument(data, call, env);
  if (!args[1]->IsCall("DESCRIPTOR") || args[1]->args.size() != 1) {
    Reject(args[1]->span, "expected the time column", "write it like DESCRIPTOR(ts)");
  }
  if (!data.over->order_by.empty() || (form.kind != WindowKind::kSession && !data.over->partition_by.empty())) {
    Reject(data.over->span, "of the windows only SESSION takes PARTITION BY, and none takes ORDER BY");
  }
  Block block(env, RelationOf(input));
  const ast::Expr& time = *args[1]->args[0];
  WindowedInput windowed = WindowsOn(input, BindColumn(time, block, "DESCRIPTOR"), time.span, call,
                                     BindShape(form, std::span(args).subspan(2), env), Syntax::kTableFunction, env);
  for (const ast::ExprPtr& key : data.over->partition_by) {
    windowed.windowing.partition.push_back(BindColumn(*key, block, "PARTITION BY"));
  }
  Relation result = RelationOf(MakeWindows(windowed.input, windowed.windowing));
  // A time of arrival is hidden, and the bounds of an earlier window give way to the new ones.
  std::erase_if(result.scope, [&](const ScopeColumn& column) {
    if (column.index >= input->width()) return column.index < windowed.input->width();
    return column.name == "window_start" || column.name == "window_end" || column.name == "window_time";
  });
  return result;
}

GroupWindow BindGroupWindow(const ast::Expr& call, const ColumnList& partition, Block& block) {
  const WindowForm& form = *FindForm(call.text);
  if (form.kind == WindowKind::kCumulate) {
    Reject(call.span, "CUMULATE is a table function", "write FROM CUMULATE(TABLE t, DESCRIPTOR(ts), step, size)");
  }
  const std::vector<const ast::Expr*> args = ArgumentsOf(call, form, {"TIME"});
  const Window shape = BindShape(form, std::span(args).subspan(1), block.env);
  const ExprPtr time = BindExpr(*args[0], block, {.name = call.text, .subqueries = false});
  ColumnAppender appender(block.input.node);
  const uint32_t time_column = appender.Add(time);
  const NodePtr input = appender.Finish();
  WindowedInput windowed = WindowsOn(input, time_column, args[0]->span, call, shape, Syntax::kGroupWindow, block.env);
  if (form.kind == WindowKind::kSession) windowed.windowing.partition = partition;
  const NodePtr node = MakeWindows(windowed.input, windowed.windowing);
  block.input.node = node;

  block.intercept = [&block, &call, &form, shape, time, node](const ast::Expr& expr, const Clause&) -> ExprPtr {
    const std::optional<uint32_t> part = AskedPart(expr.text, call.text);
    if (!part || expr.kind != ast::Expr::Kind::kCall) return nullptr;
    const std::vector<const ast::Expr*> own = ArgumentsOf(expr, form, {"TIME"});
    if (BindShape(form, std::span(own).subspan(1), block.env) != shape ||
        !SameExpr(*BindExpr(*own[0], block, {.name = expr.text}), *time)) {
      Reject(expr.span, fmt::format("{} must have the same arguments as the {} of GROUP BY", expr.text, call.text));
    }
    return node->Ref(node->width() - 3 + *part);
  };
  GroupWindow bound{.firing = BindWindowFiring(windowed.windowing, windowed.by_processing_time, block.env)};
  if (const std::optional<Origin>& lost = input->columns()[time_column].time_lost; lost && !windowed.windowing.closes) {
    bound.kept_open_by = lost->clause;
  }
  return bound;
}

}  // namespace millrace::planner
