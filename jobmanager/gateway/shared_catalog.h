#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/file.h"
#include "planner/sql_session.h"
#include "state/checkpoints/numbered_files.h"

namespace millrace {

namespace planner {
class MemoryCatalog;
}

// The permanent tables and views of default_catalog, which all sessions see, and which outlive the job manager. Each
// change is stored whole, as the next file of a numbered sequence. Safe from any thread.
class SharedCatalog {
 public:
  // Throws, with the file's name, if the stored catalog is damaged: to start without it would be to lose it.
  SharedCatalog(FileSystem& files, std::string directory);

  // Brings a session's catalog up to date, and leaves its temporary objects.
  void Refresh(SqlSession& session);
  // As SqlSession::Execute. What the statement has changed is durable when it returns.
  PlannedStatement Execute(SqlSession& session, std::string_view sql, uint32_t first_line);

 private:
  using Content = std::shared_ptr<const planner::MemoryCatalog>;

  Content Current();
  // Returns false if another change has come after `base`.
  bool Commit(const Content& base, planner::MemoryCatalog changed);
  // Requires the write lock.
  void LoadNewest();

  FileSystem& files_;
  const NumberedFiles versions_;
  std::mutex write_mutex_;  // Held while storage is waited for, which readers never do.
  uint64_t newest_ = 0;
  std::mutex mutex_;
  Content content_;
};

}  // namespace millrace
