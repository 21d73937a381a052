#include "client/api/connection.h"

#include <fmt/format.h>

#include "client/api/sql_text.h"
#include "core/log.h"
#include "functions/user/native_function.h"

namespace millrace::inline v1::detail {

Connection::Connection(const std::string& cluster_url)
    : is_cluster_(!cluster_url.empty()),
      engine_(Translating([&] { return is_cluster_ ? ConnectToCluster(cluster_url) : StartLocalEngine({}, ""); })) {}

void Connection::WithEngine(const std::function<void(Engine&)>& action) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [this, ticket = next_ticket_++] { return serving_ == ticket; });
  lock.unlock();
  const auto pass_on = [](Connection* connection) {
    const std::lock_guard guard(connection->mutex_);
    ++connection->serving_;
    connection->turn_changed_.notify_all();
  };
  const std::unique_ptr<Connection, decltype(pass_on)> turn(this, pass_on);
  Translating([&] { action(*engine_); });
}

TableResult Connection::Execute(const std::string& sql) {
  return TableResult(std::make_shared<RunningStatement>(shared_from_this(), sql));
}

std::string Connection::Explain(std::string_view sql) {
  return Execute(fmt::format("EXPLAIN {}", sql)).NextRows().at(0).Get<std::string>(0);
}

std::string Connection::NewName(std::string_view prefix) { return fmt::format("{}${}", prefix, ++names_); }

std::string Connection::CreateUnnamedTable(const TableDescriptor& descriptor) {
  std::string name = QuotePath("default_catalog.default_database." + NewName("Unnamed"));
  Execute(fmt::format("CREATE TEMPORARY TABLE {} {}", name, descriptor.sql()));
  return name;
}

void Connection::CreateFunction(std::string_view name, const Function& function) {
  const auto user_function = Translating([&] {
    return functions::NativeFunction::Make(function.abi(), std::make_shared<Function>(function), RandomId());
  });
  Adopt(user_function, fmt::format("the function {}", function.abi().name));
  Execute(fmt::format("CREATE TEMPORARY SYSTEM FUNCTION {} AS '{}' LANGUAGE PROGRAM", QuoteIdentifier(name),
                      user_function->signature().key));
}

void Connection::Adopt(std::shared_ptr<const void> code, std::string_view what) {
  if (is_cluster_) {
    throw TableException(Describe(
        {Fault::kQuery, fmt::format("{} is a part of this program, and cannot run on a cluster", what),
         "put the code in a shared library as a function, and register it with CreateTemporaryFunction(name, symbol, "
         "library_path); or make the TableEnvironment without a URL, to run the job in this process"}));
  }
  const std::lock_guard lock(mutex_);
  code_.push_back(std::move(code));
}

RunningStatement::RunningStatement(std::shared_ptr<Connection> connection, const std::string& sql)
    : connection_(std::move(connection)) {
  connection_->WithEngine([&](Engine& engine) { statement_ = engine.Execute(sql, 1); });
  try {
    while (page_.state == ResultPage::State::kNotReady) Fetch();
  } catch (...) {
    Close();
    throw;
  }
  header_ = page_.header;
  for (const std::string& warning : header_.warnings) log::Warning("{}", warning);
}

RunningStatement::~RunningStatement() { Close(); }

void RunningStatement::Close() {
  connection_->WithEngine([&](Engine&) { statement_.reset(); });
}

void RunningStatement::Fetch() {
  connection_->WithEngine([&](Engine&) { page_ = statement_->Next(); });
}

ChangeBatch RunningStatement::NextRows() {
  while (page_.rows.rows == 0 && page_.state != ResultPage::State::kEnd) Fetch();
  return std::exchange(page_.rows, {});
}

}  // namespace millrace::inline v1::detail
