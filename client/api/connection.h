#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "client/engine.h"
#include "include/millrace/table.h"

namespace millrace::inline v1::detail {

// Runs the action, and turns the engine's errors into the API's.
template <typename Action>
auto Translating(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw TableException(Describe(error));
  }
}

// The session behind a TableEnvironment. All that the API does, it does by statements of SQL, so it works alike in
// this process and on a cluster. Safe from any thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  explicit Connection(const std::string& cluster_url);

  // Threads get their turns in the order of their asking, so one that polls cannot starve another.
  void WithEngine(const std::function<void(Engine&)>& action);

  TableResult Execute(const std::string& sql);
  std::string Explain(std::string_view sql);

  // Returns a name that no other object of this session has.
  std::string NewName(std::string_view prefix);
  // Returns the table's full name in SQL.
  std::string CreateUnnamedTable(const TableDescriptor& descriptor);
  void CreateFunction(std::string_view name, const Function& function);

  // Keeps a part of the program alive for the jobs that use it. Throws, naming it as `what`, on a cluster.
  void Adopt(std::shared_ptr<const void> code, std::string_view what);

 private:
  const bool is_cluster_;
  std::atomic<uint64_t> names_ = 0;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  uint64_t next_ticket_ = 0;
  uint64_t serving_ = 0;
  std::vector<std::shared_ptr<const void>> code_;
  std::unique_ptr<Engine> engine_;
};

// A statement that has been planned, and whose job has started.
class RunningStatement {
 public:
  RunningStatement(std::shared_ptr<Connection> connection, const std::string& sql);
  ~RunningStatement();

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  const ResultHeader& header() const { return header_; }
  // Waits for rows. There are none at the end.
  ChangeBatch NextRows();

 private:
  void Fetch();
  void Close();

  std::shared_ptr<Connection> connection_;
  std::unique_ptr<Statement> statement_;
  ResultHeader header_;
  ResultPage page_;
};

}  // namespace millrace::inline v1::detail
