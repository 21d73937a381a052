#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/process/work_queue.h"
#include "jobmanager/gateway/code_uploads.h"
#include "jobmanager/gateway/operation.h"

namespace millrace {

class SharedCatalog;

// What the sessions of one job manager have in common. It must outlive them.
struct SessionEnvironment {
  JobManager& manager;
  bool allows_libraries = true;
  SharedCatalog* catalog = nullptr;  // Without one, each session's tables are its own.
  QueryLimit* queries = nullptr;
  std::string jar_folder;
};

struct StatementRequest {
  std::string sql;
  uint32_t first_line = 1;
  OptionMap overrides;                 // Settings for this statement alone.
  std::optional<std::string> library;  // The content of the one that the statement names.
  Millis time_limit = 0ms;
  bool is_in_script = false;
  OptionMap code;  // What has been uploaded for each path, as CodeUploads::Resolve takes it.
};

// One client's catalog, settings and statements. Statements run one after another, in the order of their arrival.
// Safe from any thread.
class Session {
 public:
  Session(SessionEnvironment environment, Settings settings);
  // Cancels its operations. INSERT jobs that have started go on.
  ~Session();

  struct Started {
    std::string handle;
    std::shared_ptr<Operation> operation;
  };
  // Does not wait. Throws kTransient if the session holds too much already.
  Started Execute(StatementRequest request);
  // Null if there is no such operation.
  std::shared_ptr<Operation> Find(const std::string& handle);
  void Close(const std::string& handle);
  // See Operation::Expire. It also ends the helper processes that planning has left idle.
  void Expire(Millis fetch_timeout);

  bool allows_libraries() const { return environment_.allows_libraries; }
  CodeUploads& uploads() { return uploads_; }

  // `position` is a byte offset.
  std::vector<std::string> Complete(std::string_view sql, size_t position);
  // As the last statement that was planned left them.
  OptionMap settings();

 private:
  Operation::Plan Plan(const StatementRequest& request);
  std::vector<std::shared_ptr<Operation>> Operations();

  const SessionEnvironment environment_;
  const std::string id_ = RandomId();
  CodeUploads uploads_;
  std::mutex sql_mutex_;
  SqlSession sql_;
  bool has_own_catalog_ = false;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Operation>> operations_;
  size_t waiting_bytes_ = 0;
  WorkQueue statements_{"session"};
};

// In the form that Flink's clients require of a handle.
std::string RandomUuid();

}  // namespace millrace
