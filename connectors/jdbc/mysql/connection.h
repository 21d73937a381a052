#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/jdbc/session.h"
#include "connectors/task_lease.h"

struct st_mysql;
struct st_mysql_res;

namespace millrace::connectors::jdbc::mysql {

// A session in UTF-8 and UTC, in strict mode, whose values travel as text. It stops waiting for an answer when the
// lease lapses.
class Connection final : public Session {
 public:
  Connection(const JdbcUrl& url, TaskLease lease);
  ~Connection() override;

  const std::string& address() const { return address_; }
  bool IsMariaDb() const;

  TextRows Query(const std::string& sql) override;
  std::string Literal(std::string_view text) const override;
  std::string Identifier(std::string_view name) const override;

  // For a long answer. No other statement may run until NextRows has given fewer rows than were asked for.
  void BeginQuery(const std::string& sql);
  TextRows NextRows(size_t rows);

  // For the commands of replication, whose answers are packets. A packet lasts until the next.
  void SendCommand(uint8_t command, std::string_view arguments);
  std::string_view NextPacket();

 private:
  class Waiting;

  // Gives nothing on success.
  std::optional<Error> TryServer(const JdbcUrl& url, const JdbcUrl::Server& server);
  void Watch(const std::stop_token& stop);
  void EndQuery();
  [[noreturn]] void Fail() const;

  const std::string address_;
  const TaskLease lease_;
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> mysql_;
  st_mysql_res* result_ = nullptr;
  int socket_ = -1;  // A duplicate, which stays open when the library closes its own.
  std::atomic<bool> is_waiting_ = false;
  std::jthread watcher_;  // The library's calls block, so this shuts the socket down under them.
};

// The subject of an Error from the server is its number, such as this one.
inline constexpr std::string_view kNoSuchTable = "1146";

}  // namespace millrace::connectors::jdbc::mysql
