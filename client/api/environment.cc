#include <fmt/format.h>

#include "client/api/connection.h"
#include "client/api/sql_text.h"
#include "core/data/row_encoding.h"
#include "core/settings/query_settings.h"
#include "functions/base64.h"
#include "functions/user/arrow_bridge.h"
#include "functions/user/process_registry.h"
#include "include/millrace/millrace.h"
#include "planner/diagnostics.h"
#include "planner/parser/parser.h"

namespace millrace::inline v1 {
namespace {

using detail::QuotePath;

class UserSource final : public functions::ProgramSource {
 public:
  UserSource(detail::ArrowType type, std::unique_ptr<detail::Source> source)
      : arrow_type_(std::move(type)), type_(functions::ImportType(arrow_type_)), source_(std::move(source)) {}

  // Asks again for as long as the source answers at once, so that a busy one fills its batches.
  Rows Poll(size_t max_rows) override try {
    constexpr Millis kLongestDelay = 2ms;
    detail::ArrayBuilder rows(arrow_type_);
    const SteadyTime deadline = SteadyTime::Now() + kLongestDelay;
    bool more = true;
    for (int64_t before = -1; more && rows.size() > before && rows.size() < static_cast<int64_t>(max_rows);) {
      before = rows.size();
      more = source_->Poll(rows);
      if (SteadyTime::Now() >= deadline) break;
    }
    return {functions::ImportColumn(rows, type_), !more};
  } catch (...) {
    throw Error(Fault::kData, fmt::format("the program's source failed: {}", detail::CurrentMessage()));
  }

  std::optional<std::string> Snapshot() const override { return source_->Snapshot(); }
  void Restore(std::string_view snapshot) override { source_->Restore(snapshot); }

 private:
  detail::ArrowType arrow_type_;
  Type type_;
  std::unique_ptr<detail::Source> source_;
};

bool IsQuery(const std::string& sql) {
  try {
    const planner::ast::Statement statement = planner::Parse(sql);
    return std::holds_alternative<planner::ast::QueryPtr>(statement.body) && !statement.explain;
  } catch (const Error& error) {
    throw TableException(Describe(planner::WithExcerpt(error, sql, 1)));
  }
}

}  // namespace

TableEnvironment::TableEnvironment(const std::string& cluster_url)
    : connection_(std::make_shared<detail::Connection>(cluster_url)) {}

void TableEnvironment::Set(std::string_view key, std::string_view value) const {
  ExecuteSql(fmt::format("SET {} = {}", QuoteString(key), QuoteString(value)));
}

void TableEnvironment::SetRuntimeMode(RuntimeMode mode) const {
  Set(setting::kRuntimeMode.key, mode == RuntimeMode::kBatch ? "batch" : "streaming");
}

TableResult TableEnvironment::ExecuteSql(std::string_view statement) const {
  return connection_->Execute(std::string(statement));
}
std::string TableEnvironment::ExplainSql(std::string_view statement) const { return connection_->Explain(statement); }

Table TableEnvironment::SqlQuery(std::string_view query) const {
  if (!IsQuery(std::string(query)))
    throw TableException("SqlQuery takes a query: run any other statement with ExecuteSql");
  return Table::OfQuery(connection_, detail::OneStatement(query));
}

Table TableEnvironment::From(std::string_view table) const {
  Table rows(connection_, QuotePath(table));
  if (table.find('`') == std::string_view::npos) rows.alias_ = QuoteIdentifier(table.substr(table.rfind('.') + 1));
  return rows;
}

Table TableEnvironment::From(const TableDescriptor& descriptor) const {
  return From(connection_->CreateUnnamedTable(descriptor));
}

void TableEnvironment::CreateTemporaryTable(std::string_view name, const TableDescriptor& descriptor) const {
  ExecuteSql(fmt::format("CREATE TEMPORARY TABLE {} {}", QuotePath(name), descriptor.sql()));
}

void TableEnvironment::CreateTemporaryView(std::string_view name, const Table& table) const {
  ExecuteSql(fmt::format("CREATE TEMPORARY VIEW {} AS {}", QuotePath(name), table.sql()));
}

void TableEnvironment::CreateTemporaryFunction(const Function& function) const {
  connection_->CreateFunction(function.abi().name, function);
}

void TableEnvironment::CreateTemporaryFunction(std::string_view name, std::string_view symbol,
                                               std::string_view library_path) const {
  ExecuteSql(fmt::format("CREATE TEMPORARY SYSTEM FUNCTION {} AS {} USING LIBRARY {}", QuoteIdentifier(name),
                         QuoteString(symbol), QuoteString(library_path)));
}

Table TableEnvironment::FromValues(const detail::ArrowType& type, detail::ArrayBuilder& rows) const {
  const ColumnPtr values =
      detail::Translating([&] { return functions::ImportColumn(rows, functions::ImportType(type)); });
  Buffer encoded;
  for (size_t row = 0; row < values->size(); ++row) EncodeValue(*values, row, encoded);
  constexpr size_t kMostBytes = 8 << 20;  // The rows travel in one statement.
  if (encoded.size() > kMostBytes) {
    throw TableException(
        fmt::format("FromValues takes at most {} MiB of values: FromSource takes any number", kMostBytes >> 20));
  }
  Buffer text;
  functions::AppendBase64(encoded.view(), text);
  return From(TableDescriptor("program", Schema::Of(type)).Option("rows", std::string(text.view())));
}

Table TableEnvironment::FromSource(const detail::ArrowType& type, std::function<std::unique_ptr<detail::Source>()> open,
                                   Boundedness boundedness) const {
  const auto factory = std::make_shared<const functions::SourceFactory>(
      [type, open = std::move(open)] { return std::make_unique<UserSource>(type, open()); });
  connection_->Adopt(factory, "the source");
  const std::string key = RandomId();
  functions::Register(key, factory);
  return From(TableDescriptor("program", Schema::Of(type))
                  .Option("source", key)
                  .Option("bounded", boundedness == Boundedness::kBounded ? "true" : "false"));
}

DataStream<std::string> TableEnvironment::SocketTextStream(const std::string& host, int port, char delimiter) const {
  return DataStream<std::string>(From(TableDescriptor("socket", Schema().Column("f0", "STRING"))
                                          .Option("hostname", host)
                                          .Option("port", std::to_string(port))
                                          .Option("byte-delimiter", std::to_string(delimiter))
                                          .Format("raw")));
}

}  // namespace millrace::inline v1
