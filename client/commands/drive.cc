#include "client/commands/drive.h"

#include <poll.h>
#include <unistd.h>

#include <map>

#include "client/commands/process.h"
#include "client/output/printer.h"
#include "core/check.h"
#include "functions/hosted/wire.h"

namespace millrace {
namespace {

constexpr int kMillisBetweenKeepAlives = 5000;
constexpr uint64_t kStatementsBetweenLooks = 100;
constexpr Millis kGraceForDriversJobs = 5s;

enum class DriverRequest : uint8_t { kExecute, kHeader, kRows, kText, kClose, kAwaitJob, kCancelJob };

class DriverSession {
 public:
  explicit DriverSession(Engine& engine) : engine_(engine) {}

  // No request waits for more than a fraction of a second, so that the program can be interrupted.
  void Answer(ByteReader in, Buffer& out) {
    switch (in.ReadFixed<DriverRequest>()) {
      case DriverRequest::kExecute:
        if (last_number_ % kStatementsBetweenLooks == 0 && !inserts_.empty()) ForgetFinishedJobs();
        statements_[last_number_ + 1] = {engine_.Execute(std::string(in.ReadSized()), 1)};
        return out.AppendVarint(++last_number_);
      case DriverRequest::kHeader:
        return AppendHeader(statements_.at(in.ReadVarint()), out);
      case DriverRequest::kRows:
        return AppendRows(statements_.at(in.ReadVarint()), out);
      case DriverRequest::kText:
        return AppendText(statements_.at(in.ReadVarint()), out);
      case DriverRequest::kClose:
        statements_.erase(in.ReadVarint());
        return;
      case DriverRequest::kAwaitJob:
        return AppendStatus(AwaitJob(std::string(in.ReadSized())), out);
      case DriverRequest::kCancelJob:
        return CancelJob(std::string(in.ReadSized()));
    }
    CHECK(false, "the driver has sent an unknown request");
  }

  const std::vector<ResultHeader>& inserts() const { return inserts_; }

 private:
  struct Running {
    ResultPage Next() { return first ? *std::exchange(first, std::nullopt) : statement->Next(); }

    std::unique_ptr<Statement> statement;
    std::optional<ResultPage> first;  // The page that came with the header.
    ResultHeader header;
    std::unique_ptr<Printer> printer;
  };

  void Forget(const std::string& job_id) {
    std::erase_if(inserts_, [&](const ResultHeader& insert) { return insert.job_id == job_id; });
  }

  JobInfo AwaitJob(const std::string& job_id) {
    JobInfo job = engine_.AwaitJob(job_id);
    if (HasEnded(job.status)) Forget(job_id);
    return job;
  }

  void CancelJob(const std::string& job_id) {
    engine_.CancelJob(job_id, 0ms);
    Forget(job_id);
  }

  // The job manager remembers only the last jobs that have ended.
  void ForgetFinishedJobs() {
    for (const JobInfo& job : engine_.ListJobs()) {
      if (job.status == JobStatus::kFinished) Forget(job.id);
    }
  }

  void AppendHeader(Running& running, Buffer& out) {
    ResultPage page = running.Next();
    const bool is_ready = page.state != ResultPage::State::kNotReady;
    out.AppendFixed(is_ready);
    if (!is_ready) return;
    running.header = page.header;
    running.first = std::move(page);
    const ResultHeader& header = running.header;
    if (header.kind == PlannedStatement::Kind::kInsert) inserts_.push_back(header);
    out.AppendFixed(static_cast<uint8_t>(header.kind));
    out.AppendSized(header.job_id);
    out.AppendSized(header.time_zone);
    functions::AppendWireType(Type::Row(header.fields), out);
    out.AppendVarint(header.warnings.size());
    for (const std::string& warning : header.warnings) out.AppendSized(warning);
  }

  static void AppendRows(Running& running, Buffer& out) {
    const ResultPage page = running.Next();
    out.AppendFixed(page.state == ResultPage::State::kEnd);
    out.AppendVarint(page.rows.rows);
    if (page.rows.rows == 0) return;
    for (size_t row = 0; row < page.rows.rows; ++row) out.AppendFixed(page.rows.kind(row));
    for (const ColumnPtr& column : page.rows.columns) column->Serialize(out);
  }

  static void AppendText(Running& running, Buffer& out) {
    if (!running.printer) running.printer = MakePrinter(OutputFormat::kTable, running.header);
    const ResultPage page = running.Next();
    const bool is_last = page.state == ResultPage::State::kEnd;
    Buffer text;
    if (page.rows.rows > 0) running.printer->Print(page.rows, text);
    if (is_last) running.printer->Finish(text);
    out.AppendFixed(is_last);
    out.AppendSized(text.view());
  }

  static void AppendStatus(const JobInfo& job, Buffer& out) {
    out.AppendSized(NameOf(job.status));
    out.AppendSized(job.status == JobStatus::kFailed ? Describe(job.failures.back().error) : "");
  }

  Engine& engine_;
  std::map<uint64_t, Running> statements_;
  uint64_t last_number_ = 0;
  std::vector<ResultHeader> inserts_;
};

// Both return false once the other side has gone.
bool ReceiveFromDriver(int descriptor, char* into, size_t bytes) {
  for (size_t filled = 0; filled < bytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, into + filled, bytes - filled));
    if (count <= 0) return false;
    filled += count;
  }
  return true;
}

bool SendToDriver(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool AwaitRequest(Engine& engine, int descriptor, std::string& request) {
  for (pollfd waiting{descriptor, POLLIN}; poll(&waiting, 1, kMillisBetweenKeepAlives) <= 0;) {
    if (StopSignal() != 0) return false;
    engine.KeepAlive();
  }
  uint32_t bytes = 0;
  if (!ReceiveFromDriver(descriptor, reinterpret_cast<char*>(&bytes), sizeof bytes)) return false;
  request.resize(bytes);
  return ReceiveFromDriver(descriptor, request.data(), bytes);
}

}  // namespace

std::vector<ResultHeader> ServeDriver(Engine& engine, int requests, int replies) {
  DriverSession session(engine);
  for (std::string request; StopSignal() == 0 && AwaitRequest(engine, requests, request);) {
    Buffer reply;
    reply.Resize(sizeof(uint32_t));
    try {
      reply.AppendFixed(false);
      session.Answer(ByteReader(request), reply);
    } catch (...) {
      reply.Resize(sizeof(uint32_t));
      const Error error = CurrentError();
      reply.AppendFixed(true);
      reply.AppendSized(Describe(error));
      reply.AppendFixed(error.fault());
    }
    const auto bytes = static_cast<uint32_t>(reply.size() - sizeof(uint32_t));
    std::memcpy(reply.data(), &bytes, sizeof bytes);
    if (!SendToDriver(replies, reply.view())) break;
  }
  return session.inserts();
}

// The unbounded jobs that are left are stopped as a signal stops those of `millrace run`, and publish their output.
void ServePythonProgram(Engine& engine, int socket, bool is_cluster) {
  std::vector<ResultHeader> jobs = ServeDriver(engine, socket, socket);
  std::erase_if(jobs, [&](const ResultHeader& job) { return is_cluster || job.is_bounded; });
  for (const ResultHeader& job : jobs) engine.CancelJob(job.job_id, kGraceForDriversJobs);
  for (const ResultHeader& job : jobs) {
    while (!HasEnded(engine.AwaitJob(job.job_id).status)) continue;
  }
}

}  // namespace millrace
