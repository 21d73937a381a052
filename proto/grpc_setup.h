#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <memory>
#include <string>

#include "core/error.h"
#include "core/process/installation.h"
#include "io/file.h"
#include "io/security.h"
#include "io/url.h"

// What every gRPC client and server of a cluster shares. A client calls AddToken for each call, and a service begins
// each with CheckToken, before it reads a message.
namespace millrace {

// A server ends the call on which a larger message arrives.
inline constexpr int kLargestMessage = 256 << 20;

inline std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const Security& security) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Or `http_proxy` diverts even loopback calls.
  // A shared connection would carry its backoff over to the next attempt.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  if (!security.UsesTls()) return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  if (!security.server_name.empty()) arguments.SetSslTargetNameOverride(security.server_name);
  grpc::SslCredentialsOptions tls;
  try {
    const std::string& authorities = security.authorities.empty() ? SystemAuthoritiesFile() : security.authorities;
    tls.pem_root_certs = LocalFileSystem().ReadAll(authorities);
  } catch (const Error&) {
    tls.pem_root_certs = "none";  // The call fails, and its retry reads the file again.
  }
  return grpc::CreateCustomChannel(address, grpc::SslCredentials(tls), arguments);
}

inline void AddToken(grpc::ClientContext& call, const Security& security) {
  if (!security.rpc_token.empty()) call.AddMetadata("authorization", "Bearer " + security.rpc_token);
}

inline grpc::Status CheckToken(const grpc::ServerContext& call, const Security& security) {
  const auto given = call.client_metadata().find("authorization");
  const bool is_right = given != call.client_metadata().end() &&
                        CarriesToken({given->second.data(), given->second.size()}, security.rpc_token);
  if (security.rpc_token.empty() || is_right) return grpc::Status::OK;
  return {grpc::StatusCode::UNAUTHENTICATED, "the token is missing or is not the cluster's"};
}

inline std::shared_ptr<grpc::ServerCredentials> ServerCredentialsOf(const Security& security) {
  constexpr unsigned kSecondsBetweenReadings = 60;
  if (!security.UsesTls()) return grpc::InsecureServerCredentials();
  const auto options = grpc::experimental::TlsServerCredentialsOptions::Create(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(security.key, security.certificate,
                                                                           kSecondsBetweenReadings));
  return grpc::experimental::TlsServerCredentials(options.value());
}

// Port 0 is replaced by the one that the system picks.
inline std::unique_ptr<grpc::Server> StartServer(grpc::Service& service, const std::string& host, int& port,
                                                 const Security& security) {
  const std::string address = JoinHostPort(host, port);
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second server would quietly share the port.
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddListeningPort(address, ServerCredentialsOf(security), &port);
  builder.RegisterService(&service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    throw Error(Fault::kEnvironment, "cannot listen on " + address, "stop what uses the port, or choose another");
  }
  return server;
}

}  // namespace millrace
