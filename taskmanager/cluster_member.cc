#include "taskmanager/cluster_member.h"

#include <atomic>
#include <condition_variable>
#include <thread>

#include "core/log.h"
#include "core/process/process_usage.h"
#include "core/process/work_queue.h"
#include "core/version.h"
#include "io/confinement.h"
#include "proto/cluster_service.grpc.pb.h"
#include "proto/failure.h"
#include "proto/grpc_setup.h"

namespace millrace {
namespace {

constexpr Millis kReconnectDelay = 250ms;
constexpr Millis kLongestWaitForWelcome = 5s;
constexpr Millis kLongestWaitForCode = 1min;

// One membership of the cluster.
struct Connection {
  Connection(const std::string& address, const Security& security)
      : stub(pb::Control::NewStub(OpenChannel(address, security))) {
    AddToken(context, security);
  }

  std::unique_ptr<pb::Control::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<pb::WorkerMessage, pb::ManagerMessage>> stream;
  std::atomic<Millis> silence_allowed = kLongestWaitForWelcome;
  std::atomic<SteadyTime> last_heard = SteadyTime::Now();
  bool is_open = false;  // For the outbox's thread.
};

pb::ProcessMetrics MeasureProcess(size_t budget_bytes) {
  const ProcessUsage usage = ReadProcessUsage();
  pb::ProcessMetrics metrics;
  metrics.set_resident_bytes(usage.resident_bytes);
  metrics.set_budget_bytes(budget_bytes);
  metrics.set_cpu_millis(usage.cpu_time.count());
  metrics.set_threads(usage.threads);
  return metrics;
}

// The job manager would hang up on the message, and so restart every job of this task manager.
void FailAsTooLarge(pb::WorkerMessage& message) {
  const std::string cause = fmt::format("a task has {} MiB to report to the job manager, which takes {} MiB at once",
                                        message.ByteSizeLong() >> 20, kLargestMessage >> 20);
  message.clear_metrics();
  message.clear_attempts();
  *message.mutable_failed() = ToProto(Error(Fault::kUnsupported, cause, "raise the job's parallelism"));
}

// Links are followed on the machine that opens the file, so each task manager enforces the job manager's rules.
void AdoptConfinement(const pb::ManagerMessage::Welcome& welcome) {
  Confinement confinement = CurrentConfinement();
  confinement.readable.assign(welcome.readable_paths().begin(), welcome.readable_paths().end());
  confinement.writable.assign(welcome.writable_paths().begin(), welcome.writable_paths().end());
  Confine(std::move(confinement));
}

}  // namespace

class ClusterMember::Impl {
 public:
  Impl(MemberOptions options, std::function<void(const Error&)> on_refused)
      : jobmanagers_(options.jobmanagers),
        security_(options.security),
        on_refused_(std::move(on_refused)),
        network_(StartGrpcNetwork(options.bind_host, options.exchange_port, security_)) {
    hello_.set_version(std::string(kVersion));
    hello_.set_slots(options.slots);
    hello_.set_disk_id(options.disk_id);
    hello_.set_exchange_address(JoinHostPort(options.host, network_->port()));
    hello_.set_worker_id(hello_.exchange_address() + "-" + RandomId().substr(0, 6));
    options.worker.id = hello_.worker_id();
    options.worker.network = network_.get();
    options.worker.lease = TaskLease([this] { return SteadyTime::Now() < lease_end_; });
    options.worker.read_code = [this](const std::string& digest, uint64_t offset) { return ReadCode(digest, offset); };
    worker_.emplace(std::move(options.worker), [this](pb::WorkerMessage message) { Send(std::move(message)); });
    log::Info("task manager {} has {} slots", hello_.worker_id(), options.slots);
    reader_ = std::thread([this] { StayAttached(); });
    heart_ = std::thread([this] { Beat(); });
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
      if (connection_) connection_->context.TryCancel();
      changed_.notify_all();
    }
    reader_.join();
    heart_.join();
  }

  void HandOver(Millis timeout) {
    pb::WorkerMessage leaving;
    leaving.set_leaving(true);
    Send(std::move(leaving));
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, timeout, [&] { return !is_needed_; })) {
      log::Warning("the jobs were not handed over within millrace.handover.timeout, and will restart");
    }
  }

 private:
  void SetNeeded(bool is_needed) {
    const std::lock_guard lock(mutex_);
    is_needed_ = is_needed;
    changed_.notify_all();
  }

  // Returns false once the member is closing.
  bool Pause(Millis duration) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_for(lock, duration, [&] { return is_closing_; });
  }

  std::shared_ptr<Connection> Current() {
    const std::lock_guard lock(mutex_);
    return connection_;
  }

  void Send(pb::WorkerMessage message) {
    if (message.ByteSizeLong() > kLargestMessage) FailAsTooLarge(message);
    outbox_.Post([connection = Current(), message = std::move(message)] {
      if (connection && connection->is_open) connection->stream->Write(message);
    });
  }

  std::string ReadCode(const std::string& digest, uint64_t offset) {
    pb::CodeRequest request;
    request.set_digest(digest);
    request.set_offset(offset);
    grpc::ClientContext call;
    AddToken(call, security_);
    call.set_deadline(std::chrono::system_clock::now() + kLongestWaitForCode);
    pb::CodePiece piece;
    const grpc::Status status = Current()->stub->ReadCode(&call, request, &piece);
    if (!status.ok()) throw Error(Fault::kTransient, "the job manager does not answer: " + status.error_message());
    if (piece.has_failure()) throw FromProto(piece.failure());
    return std::move(*piece.mutable_content());
  }

  void StayAttached() {
    NameThisThread("control");
    for (size_t turn = 0, failures = 0;; ++turn) {
      jobmanager_ = jobmanagers_[turn % jobmanagers_.size()];
      const auto connection = std::make_shared<Connection>(jobmanager_, security_);
      {
        const std::lock_guard lock(mutex_);
        if (is_closing_) return;
        connection_ = connection;
      }
      if (ServeConnection(connection)) failures = 0;
      SetNeeded(false);
      worker_->StopAll();
      if (!Pause(kReconnectDelay)) return;
      if (++failures == jobmanagers_.size())
        log::Warning("cannot reach the job manager at {}{}; retrying", jobmanager_,
                     security_.UsesTls() ? " with TLS" : "");
    }
  }

  // Returns when the connection is lost, and says whether the worker was ever welcomed on it.
  bool ServeConnection(const std::shared_ptr<Connection>& connection) {
    connection->stream = connection->stub->Attach(&connection->context);
    outbox_.Post([this, connection] {
      pb::WorkerMessage first;
      *first.mutable_hello() = hello_;
      connection->is_open = connection->stream->Write(first);
    });
    bool was_welcomed = false;
    for (pb::ManagerMessage message; connection->stream->Read(&message);) {
      connection->last_heard = SteadyTime::Now();
      lease_end_ = connection->last_heard + connection->silence_allowed;
      if (message.has_welcome()) {
        log::Info("registered with the job manager at {}", jobmanager_);
        was_welcomed = true;
        SetNeeded(true);
        AdoptConfinement(message.welcome());
        heartbeat_interval_ = Millis(message.welcome().heartbeat_interval_millis());
        connection->silence_allowed = Millis(message.welcome().heartbeat_timeout_millis());
      } else if (message.has_dismissed()) {
        SetNeeded(false);
      } else if (message.has_refused()) {
        on_refused_(FromProto(message.refused()));
      } else if (!message.has_heartbeat()) {
        worker_->Handle(message);
      }
    }
    // A call that was never welcomed has ended by itself, and to cancel it would hide why.
    if (was_welcomed) connection->context.TryCancel();
    outbox_.Post([this, connection] {
      connection->is_open = false;
      if (connection->stream->Finish().error_code() != grpc::StatusCode::UNAUTHENTICATED) return;
      on_refused_({Fault::kEnvironment, "the job manager does not accept this task manager's token",
                   "give both the same MILLRACE_TOKEN or millrace.security.token-file"});
    });
    return was_welcomed;
  }

  void Beat() {
    NameThisThread("heartbeat");
    while (Pause(heartbeat_interval_)) {
      const auto connection = Current();
      if (connection && SteadyTime::Now() - connection->last_heard > connection->silence_allowed.load()) {
        connection->context.TryCancel();
      }
      pb::WorkerMessage heartbeat;
      heartbeat.set_heartbeat(true);
      *heartbeat.mutable_process() = MeasureProcess(worker_->budget_bytes());
      Send(std::move(heartbeat));
      worker_->ReportMetrics();
    }
  }

  const std::vector<std::string> jobmanagers_;
  std::string jobmanager_;  // The one whose turn it is. For the reader.
  const Security security_;
  const std::function<void(const Error&)> on_refused_;
  pb::Hello hello_;
  std::atomic<Millis> heartbeat_interval_ = kReconnectDelay;
  std::atomic<SteadyTime> lease_end_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_closing_ = false;
  bool is_needed_ = false;  // Registered, and not dismissed.
  std::shared_ptr<Connection> connection_;

  std::unique_ptr<Network> network_;
  WorkQueue outbox_{"control out"};
  std::optional<Worker> worker_;
  std::thread reader_;
  std::thread heart_;
};

ClusterMember::ClusterMember(MemberOptions options, std::function<void(const Error&)> on_refused)
    : impl_(std::make_unique<Impl>(std::move(options), std::move(on_refused))) {}

ClusterMember::~ClusterMember() = default;

void ClusterMember::HandOver(Millis timeout) { impl_->HandOver(timeout); }

}  // namespace millrace
