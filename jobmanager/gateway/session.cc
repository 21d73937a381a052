#include "jobmanager/gateway/session.h"

#include <fmt/format.h>

#include "core/settings/job_settings.h"
#include "jobmanager/gateway/shared_catalog.h"
#include "planner/completion.h"

namespace millrace {
namespace {

constexpr size_t kMaxOpenOperations = 10'000;
constexpr size_t kMaxWaitingBytes = 32 << 20;
constexpr Millis kLongestIdlenessOfHelper = 30s;

// What a request keeps in memory while it waits its turn, even if its operation is closed meanwhile.
size_t WeightOf(const StatementRequest& request) {
  constexpr size_t kOperationBytes = 1024;
  constexpr size_t kEntryBytes = 100;
  size_t bytes = kOperationBytes + request.sql.size() + (request.library ? request.library->size() : 0);
  for (const auto& [key, value] : request.overrides) bytes += kEntryBytes + key.size() + value.size();
  for (const auto& [path, listing] : request.code) bytes += kEntryBytes + path.size() + listing.size();
  return bytes;
}

// Puts settings in force for one statement.
class Overridden {
 public:
  Overridden(Settings& settings, const OptionMap& overrides) : settings_(settings), before_(settings) {
    Settings changed = settings;
    for (const auto& [key, value] : overrides) changed.Set(key, value);
    settings = changed;
    during_ = changed;
  }

  // What the statement itself has SET stays.
  ~Overridden() {
    for (const auto& [key, value] : during_.entries()) {
      if (!settings_.IsSet(key) || settings_.Text(key) != value) continue;
      if (before_.IsSet(key)) {
        settings_.Set(key, before_.Text(key));
      } else {
        settings_.Reset(key);
      }
    }
  }

 private:
  Settings& settings_;
  Settings before_;
  Settings during_;
};

}  // namespace

std::string RandomUuid() {
  std::string id = RandomId();
  for (const size_t position : {20, 16, 12, 8}) id.insert(position, "-");
  return id;
}

Session::Session(SessionEnvironment environment, Settings settings)
    : environment_(std::move(environment)), sql_(std::move(settings)) {
  sql_.libraries().allowed = environment_.allows_libraries;
  sql_.libraries().jar_folder = environment_.jar_folder;
}

Session::~Session() {
  for (const auto& [handle, operation] : operations_) operation->Cancel();
}

Session::Started Session::Execute(StatementRequest request) {
  Started started{RandomUuid(), std::make_shared<Operation>(environment_.manager, Submitter{id_, request.is_in_script},
                                                            environment_.queries, request.time_limit)};
  const size_t weight = WeightOf(request);
  const std::lock_guard lock(mutex_);
  if (operations_.size() >= kMaxOpenOperations) {
    throw Error(Fault::kTransient, fmt::format("a session may have {} open operations", kMaxOpenOperations),
                "close those that are done");
  }
  if (waiting_bytes_ > 0 && waiting_bytes_ + weight > kMaxWaitingBytes) {
    throw Error(Fault::kTransient,
                fmt::format("a session may have {} MiB of statements waiting", kMaxWaitingBytes >> 20),
                "wait until the earlier ones have run");
  }
  waiting_bytes_ += weight;
  operations_[started.handle] = started.operation;
  statements_.Post([this, weight, operation = started.operation, request = std::move(request)] {
    operation->Run([&] { return Plan(request); },
                   [&](SourceSpan span) { return RangeOf(span, request.sql, request.first_line); });
    const std::lock_guard weight_lock(mutex_);
    waiting_bytes_ -= weight;
  });
  return started;
}

Operation::Plan Session::Plan(const StatementRequest& request) {
  const std::lock_guard lock(sql_mutex_);
  sql_.libraries().sent = request.library;
  for (const auto& [path, listing] : request.code) sql_.libraries().sent_code[path] = uploads_.Resolve(listing);
  std::optional<Overridden> overridden;
  if (!request.overrides.empty()) overridden.emplace(sql_.settings(), request.overrides);
  // A dry run, and a script that is applied again and again, work on their own copies of the shared catalog.
  const bool had_own_catalog = std::exchange(
      has_own_catalog_, sql_.settings().Get(setting::kDryRun) || sql_.settings().Get(setting::kApply) != "off");
  if (environment_.catalog != nullptr && has_own_catalog_ && !had_own_catalog) environment_.catalog->Refresh(sql_);
  PlannedStatement planned = environment_.catalog != nullptr && !has_own_catalog_
                                 ? environment_.catalog->Execute(sql_, request.sql, request.first_line)
                                 : sql_.Execute(request.sql, request.first_line);
  return {std::move(planned), sql_.settings()};
}

std::shared_ptr<Operation> Session::Find(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  const auto operation = operations_.find(handle);
  return operation != operations_.end() ? operation->second : nullptr;
}

void Session::Close(const std::string& handle) {
  std::unique_lock lock(mutex_);
  const auto closed = operations_.extract(handle);
  lock.unlock();
  if (closed) closed.mapped()->Cancel();
}

std::vector<std::shared_ptr<Operation>> Session::Operations() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Operation>> operations;
  for (const auto& [handle, operation] : operations_) operations.push_back(operation);
  return operations;
}

void Session::Expire(Millis fetch_timeout) {
  for (const auto& operation : Operations()) operation->Expire(fetch_timeout);
  if (const std::unique_lock lock(sql_mutex_, std::try_to_lock); lock) sql_.EndHelpersIdleFor(kLongestIdlenessOfHelper);
}

std::vector<std::string> Session::Complete(std::string_view sql, size_t position) {
  const std::lock_guard lock(sql_mutex_);
  if (environment_.catalog != nullptr && !has_own_catalog_) environment_.catalog->Refresh(sql_);
  return planner::Complete(sql_.catalog(), sql, position);
}

OptionMap Session::settings() {
  const std::lock_guard lock(sql_mutex_);
  return sql_.settings().entries();
}

}  // namespace millrace
