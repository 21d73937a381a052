#include "jobmanager/control_server.h"

#include "core/process/work_queue.h"
#include "jobmanager/worker_pool.h"
#include "proto/cluster_service.grpc.pb.h"
#include "proto/failure.h"
#include "proto/grpc_setup.h"

namespace millrace {

class ControlServer::Service final : public pb::Control::Service {
 public:
  Service(JobManager& manager, const std::string& host, int port, Security security)
      : manager_(manager), security_(std::move(security)), port_(port) {
    server_ = StartServer(*this, host, port_, security_);
  }
  ~Service() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }

 private:
  grpc::Status Attach(grpc::ServerContext* call,
                      grpc::ServerReaderWriter<pb::ManagerMessage, pb::WorkerMessage>* stream) override {
    if (grpc::Status checked = CheckToken(*call, security_); !checked.ok()) return checked;
    pb::WorkerMessage message;
    if (!stream->Read(&message) || !message.has_hello()) return {grpc::StatusCode::INVALID_ARGUMENT, "no hello"};
    WorkQueue outbox("control out");
    const auto send = [&](pb::ManagerMessage out) {
      outbox.Post([stream, out = std::move(out)] { stream->Write(out); });
    };
    uint64_t membership = 0;
    try {
      membership = manager_.AddWorker(message.hello(), {send, [call] { call->TryCancel(); }});
    } catch (const Error& error) {
      pb::ManagerMessage refusal;
      *refusal.mutable_refused() = ToProto(error);
      send(refusal);
      return grpc::Status::OK;
    }
    while (stream->Read(&message)) manager_.HandleMessage(membership, std::exchange(message, {}));
    manager_.RemoveWorker(membership, "its connection has closed");
    return grpc::Status::OK;
  }

  grpc::Status ReadCode(grpc::ServerContext* call, const pb::CodeRequest* request, pb::CodePiece* piece) override {
    if (grpc::Status checked = CheckToken(*call, security_); !checked.ok()) return checked;
    try {
      piece->set_content(manager_.ReadCode(request->digest(), request->offset()));
    } catch (...) {
      *piece->mutable_failure() = ToProto(CurrentError());
    }
    return grpc::Status::OK;
  }

  JobManager& manager_;
  const Security security_;
  int port_;
  std::unique_ptr<grpc::Server> server_;
};

ControlServer::ControlServer(JobManager& manager, const std::string& host, int port, Security security)
    : service_(std::make_unique<Service>(manager, host, port, std::move(security))) {}

ControlServer::~ControlServer() = default;

int ControlServer::port() const { return service_->port(); }

}  // namespace millrace
