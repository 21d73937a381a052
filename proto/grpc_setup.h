#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

#include "core/error.h"

// The settings that every gRPC client and server of a cluster shares.
namespace millrace {

inline std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Or `http_proxy` diverts even loopback calls.
  // A shared connection would carry its backoff over to the next attempt.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

inline std::string JoinHostPort(const std::string& host, int port) {
  return (host.find(':') != std::string::npos ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

// Port 0 is replaced by the one that the system picks.
inline std::unique_ptr<grpc::Server> StartServer(grpc::Service& service, const std::string& host, int& port) {
  constexpr int kLargestMessage = 256 << 20;
  const std::string address = JoinHostPort(host, port);
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second server would quietly share the port.
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    throw Error(Fault::kEnvironment, "cannot listen on " + address, "stop what uses the port, or choose another");
  }
  return server;
}

}  // namespace millrace
