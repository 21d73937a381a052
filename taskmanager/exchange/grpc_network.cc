#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "proto/cluster_service.grpc.pb.h"
#include "proto/grpc_setup.h"
#include "taskmanager/exchange/network.h"

namespace millrace {
namespace {

constexpr Millis kLongestWaitForDeployment = 60s;
constexpr Millis kCancellationCheck = 100ms;
constexpr const char* kAccepted = "millrace-accepted";

class GrpcStream final : public Network::Stream {
 public:
  GrpcStream(std::string address, AttemptId attempt, Security security)
      : address_(std::move(address)), attempt_(std::move(attempt)), security_(std::move(security)) {
    AddToken(context_, security_);
  }

  ~GrpcStream() override {
    context_.TryCancel();
    if (writer_) writer_->Finish();
  }

  void Send(const pb::Frame& frame) override {
    const std::lock_guard lock(mutex_);
    if (!writer_) {
      stub_ = pb::Exchange::NewStub(OpenChannel(address_, security_));
      writer_ = stub_->Send(&context_, &reply_);
      // Writes to a stream that was refused can seem to succeed, and its sender would then wait for credit for ever.
      writer_->WaitForInitialMetadata();
      is_broken_ = !context_.GetServerInitialMetadata().contains(kAccepted);
      pb::Frame first;
      first.mutable_open()->set_job_id(attempt_.job_id);
      first.mutable_open()->set_attempt(attempt_.attempt);
      Write(first);
    }
    Write(frame);
  }

  void Abort() override { context_.TryCancel(); }

 private:
  void Write(const pb::Frame& frame) {
    if (!is_broken_ && writer_->Write(frame)) return;
    is_broken_ = true;
    throw Error(Fault::kTransient, "cannot send to the task manager at " + address_,
                "if it is running, check that its --host is an address at which the others can reach it, and that all "
                "have the same token and trust its certificate");
  }

  std::string address_;
  AttemptId attempt_;
  Security security_;
  std::mutex mutex_;
  std::unique_ptr<pb::Exchange::Stub> stub_;
  grpc::ClientContext context_;
  pb::StreamClosed reply_;
  std::unique_ptr<grpc::ClientWriter<pb::Frame>> writer_;
  bool is_broken_ = false;
};

class GrpcNetwork final : public Network, pb::Exchange::Service {
 public:
  GrpcNetwork(const std::string& host, int port, Security security) : security_(std::move(security)), port_(port) {
    server_ = StartServer(*this, host, port_, security_);
  }
  ~GrpcNetwork() override { server_->Shutdown(std::chrono::system_clock::now()); }

  std::unique_ptr<Stream> Connect(const std::string& address, const AttemptId& attempt) override {
    return std::make_unique<GrpcStream>(address, attempt, security_);
  }

  void Listen(const AttemptId& attempt, Receiver receiver) override {
    const std::lock_guard lock(mutex_);
    listeners_[attempt].receiver = std::move(receiver);
    changed_.notify_all();
  }

  void Forget(const AttemptId& attempt) override {
    std::unique_lock lock(mutex_);
    Listener& listener = listeners_[attempt];
    listener.is_closing = true;
    for (grpc::ServerContext* call : listener.calls) call->TryCancel();
    changed_.wait(lock, [&] { return listener.calls.empty(); });
    listeners_.erase(attempt);
  }

  int port() const override { return port_; }

 private:
  struct Listener {
    Receiver receiver;
    std::set<grpc::ServerContext*> calls;
    bool is_closing = false;
  };

  // Always drains the stream: a stalled one would take in 32 MiB before it pushed back, ahead of any barrier.
  grpc::Status Send(grpc::ServerContext* call, grpc::ServerReader<pb::Frame>* reader, pb::StreamClosed*) override {
    if (grpc::Status checked = CheckToken(*call, security_); !checked.ok()) return checked;
    call->AddInitialMetadata(kAccepted, "true");
    reader->SendInitialMetadata();
    pb::Frame frame;
    Listener* listener = reader->Read(&frame) ? Join({frame.open().job_id(), frame.open().attempt()}, *call) : nullptr;
    if (listener == nullptr) return {grpc::StatusCode::NOT_FOUND, "that attempt does not run here"};
    try {
      while (reader->Read(&frame)) listener->receiver.on_frame(frame);
      throw Error(Fault::kTransient, "lost the connection from another task manager");
    } catch (...) {
      listener->receiver.on_broken(CurrentError());
    }
    const std::lock_guard lock(mutex_);
    listener->calls.erase(call);
    changed_.notify_all();
    return grpc::Status::CANCELLED;
  }

  Listener* Join(const AttemptId& attempt, grpc::ServerContext& call) {
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForDeployment;
    std::unique_lock lock(mutex_);
    while (!listeners_.contains(attempt)) {
      if (call.IsCancelled() || std::chrono::steady_clock::now() > deadline) return nullptr;
      changed_.wait_for(lock, kCancellationCheck);
    }
    Listener& listener = listeners_[attempt];
    if (listener.is_closing) return nullptr;
    listener.calls.insert(&call);
    return &listener;
  }

  const Security security_;
  int port_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<AttemptId, Listener> listeners_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

std::unique_ptr<Network> StartGrpcNetwork(const std::string& host, int port, const Security& security) {
  return std::make_unique<GrpcNetwork>(host, port, security);
}

}  // namespace millrace
