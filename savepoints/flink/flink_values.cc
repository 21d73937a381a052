#include "savepoints/flink/flink_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/data/decimal.h"
#include "core/time/datetime.h"
#include "functions/base64.h"
#include "functions/typing.h"
#include "savepoints/tables/table_rows.h"

namespace millrace::savepoints {
namespace {

// Returns whether the value fits.
bool AppendNumber(const Json& value, Column& out) {
  const Type& type = out.type();
  if (type.kind() == TypeKind::kDecimal) {
    if (!value.contains("decimal") && !value.is_number_integer()) return false;
    const ParsedDecimal parsed = ParseDecimal(value.is_object() ? value.at("decimal").get<std::string>() : Dump(value),
                                              Type::kMaxDecimalPrecision, type.scale());
    if (parsed.status != ParsedDecimal::Status::kOk) return false;
    out.Append<Int128>(parsed.value);
    return true;
  }
  const bool fits = type.IsFloating()                   ? value.contains("double")
                    : type.kind() == TypeKind::kBoolean ? value.is_boolean()
                                                        : value.is_number_integer();
  if (!fits) return false;
  VisitFixedWidth(out.layout(), [&]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      out.Append<T>(static_cast<T>(std::bit_cast<double>(value.at("double").get<int64_t>())));
    } else {
      out.Append<T>(static_cast<T>(value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>()));
    }
  });
  return true;
}

bool AppendNested(const Json& value, Column& out) {
  const Type& type = out.type();
  if (type.kind() == TypeKind::kRow) {
    if (!value.is_object()) return false;
    for (size_t i = 0; i < out.child_count(); ++i)
      AppendFlinkValue(value.at(type.children()[i].name), out.mutable_child(i));
    out.FinishRow();
    return true;
  }
  if (!value.is_array()) return false;
  for (size_t i = 0; i < out.child_count(); ++i) {
    for (const Json& element : type.kind() == TypeKind::kArray ? value : value.at(i))
      AppendFlinkValue(element, out.mutable_child(i));
  }
  out.FinishList();
  return true;
}

bool AppendIfOfType(const Json& value, Column& out) {
  const Type& type = out.type();
  if (type.IsNested()) return AppendNested(value, out);
  if (type.IsTimestamp() && value.contains("timestamp")) {
    Timestamp time = Timestamp::FromMillis(value.at("timestamp")[0]);
    time.nanos += value.at("timestamp")[1].get<int32_t>();
    AppendTimestamp(time, out);
  } else if (type.IsString() && value.is_string()) {
    out.AppendBytes(value.get_ref<const std::string&>());
  } else if (type.IsBinary() && value.contains("bytes") &&
             functions::DecodeBase64(value.at("bytes").get<std::string>(), out.mutable_data())) {
    out.FinishBytes();
  } else {
    return !type.IsTimestamp() && type.layout() != millrace::Layout::kBytes && AppendNumber(value, out);
  }
  return true;
}

// Flink keeps no value for it, and takes the clock when it is read.
bool IsProcessingTime(const Term& term) { return term.name == "PROCTIME"; }

}  // namespace

void AppendFlinkValue(const Json& value, Column& out) {
  if (value.is_null()) return out.AppendNull();
  if (AppendIfOfType(value, out)) return;
  throw Error(
      Fault::kData,
      fmt::format("its state has {} where the script has a value of {}", Sample(Dump(value)), out.type().ToString()),
      "give the very script that Flink ran");
}

FlinkRows::FlinkRows(std::span<const Type> types, OpenState& state, Take take)
    : columns_(MakeColumns(types)), state_(state), take_(std::move(take)) {}

FlinkRows::FlinkRows(const OperatorTables& tables, size_t table, OpenState& state, StateWriter& writer)
    : FlinkRows(TypesOf(tables.tables[table].fields), state,
                [&writer, table](const ChangeBatch& rows) { writer.Write(table, rows); }) {}

void FlinkRows::Add(const Json& values, std::optional<WallTime> written) {
  constexpr size_t kRowsOfUnknownWidth = 512;
  if (written != written_ || rows_ == kRowsOfUnknownWidth) Finish();
  written_ = written;
  for (size_t column = 0; column < columns_.size(); ++column) AppendFlinkValue(values.at(column), columns_[column]);
  ++rows_;
}

void FlinkRows::Finish() {
  if (rows_ == 0) return;
  KeyedStore& store = state_.store();
  // Time goes back and forth here, which a sweep of expired rows need not follow.
  static_cast<void>(store.Tick(written_.value_or(store.clock().Now())));
  take_(TakeBatch(columns_, std::exchange(rows_, 0)));
  store.YieldIfDue();
}

RowTranslation::RowTranslation(const Stream& ours, const Stream& theirs, Missing missing) : theirs_(theirs) {
  for (size_t column = 0; column < ours.columns.size(); ++column) {
    ExprPtr expr = Translate(ours.columns[column], ours.names[column]);
    if (!expr && missing == Missing::kRefused)
      throw NoMatch{fmt::format("Flink does not keep its column {}", ours.names[column])};
    columns_.push_back(expr ? expr : MakeNull(ours.columns[column]->type.Nullable()));
  }
}

// A filter whose columns Flink has dropped is one that it has applied.
void RowTranslation::ApplyFilters(const Stream& ours) {
  for (const TermPtr& filter : ours.filters) {
    const ExprPtr expr = Translate(filter, {});
    if (expr && IsDeterministic(*expr)) filters_.push_back(expr);
  }
}

ExprPtr RowTranslation::Read(size_t their_column, const Type& type) {
  read_columns_.push_back(their_column);
  read_types_.push_back(type);
  return MakeColumnRef(read_columns_.size() - 1, type);
}

// Null if the term cannot be had. `name` is that of the column, if the term is a whole one.
ExprPtr RowTranslation::Translate(const TermPtr& term, std::string_view name) {
  if (term->kind == Term::Kind::kLiteral || IsProcessingTime(*term)) return term->expr;
  const auto same = std::ranges::find(theirs_.columns, term->exact, &Term::exact);
  if (same != theirs_.columns.end()) return Read(same - theirs_.columns.begin(), term->type);
  if (term->kind == Term::Kind::kLeaf) return nullptr;
  if (ExprPtr computed = Compute(term)) return computed;

  // Flink has only the result, which is this one if it is the only one so spelt or named.
  std::vector<size_t> alike;
  for (size_t column = 0; column < theirs_.columns.size(); ++column) {
    const Term& other = *theirs_.columns[column];
    const bool is_named_alike =
        other.leaves == term->leaves && theirs_.names[column] == name && name.find('$') == std::string_view::npos;
    if (other.kind == Term::Kind::kCall && (other.loose == term->loose || is_named_alike)) alike.push_back(column);
  }
  return alike.size() == 1 ? Read(alike[0], term->type) : nullptr;
}

ExprPtr RowTranslation::Compute(const TermPtr& term) {
  const Expr& expr = *term->expr;
  if (!IsDeterministic(expr) || DisplayName(expr.function) != expr.function) return nullptr;
  std::vector<ExprPtr> args;
  for (const TermPtr& arg : term->args) {
    if (!args.emplace_back(Translate(arg, {}))) return nullptr;
  }
  return WithArgs(expr, std::move(args));
}

void RowTranslation::Run(OpenState& state, const More& more, const FlinkRows::Take& take,
                         absl::FunctionRef<void(Add)> produce) const {
  Evaluator filters(filters_, state.context().eval);
  Evaluator columns(columns_, state.context().eval);
  std::vector<Type> types = read_types_;
  types.insert(types.end(), more.begin(), more.end());
  FlinkRows rows(types, state, [&](const ChangeBatch& all) {
    const std::vector<ColumnPtr> conditions = filters.Evaluate(all);
    std::vector<uint32_t> passed = ColumnRange(all.rows);
    for (const ColumnPtr& condition : conditions) {
      std::erase_if(passed, [&](uint32_t row) { return condition->IsNull(row) || condition->Get<uint8_t>(row) == 0; });
    }
    const ChangeBatch read = all.Gather(passed);
    ChangeBatch ours{columns.Evaluate(read), read.rows};
    ours.columns.insert(ours.columns.end(), read.columns.end() - static_cast<ptrdiff_t>(more.size()),
                        read.columns.end());
    if (ours.rows > 0) take(ours);
  });
  produce([&](const Json& row, const Json& further, std::optional<WallTime> written) {
    if (!row.is_array() || row.size() != theirs_.columns.size()) {
      throw Error(Fault::kData,
                  fmt::format("its state has the row {}, and the script one of {} columns", Sample(Dump(row)),
                              theirs_.columns.size()),
                  "give the very script that Flink ran");
    }
    Json values = Json::array();
    for (const size_t column : read_columns_) values.push_back(row[column]);
    values.insert(values.end(), further.begin(), further.end());
    rows.Add(values, written);
  });
  rows.Finish();
}

}  // namespace millrace::savepoints
