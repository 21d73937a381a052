#include "client/commands/servers.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

#include "client/commands/process.h"
#include "core/log.h"
#include "io/directories.h"
#include "jobmanager/control_server.h"
#include "jobmanager/gateway/session_table.h"
#include "jobmanager/rest/router.h"
#include "taskmanager/cluster_member.h"

namespace millrace {
namespace {

void WarnIfExposed(const std::string& bind) {
  if (bind.starts_with("127.") || bind == "localhost" || bind == "::1") return;
  log::Warning("listening on {} without authentication: whoever can reach this process can run jobs as its user", bind);
}

std::string AdvertisedHost(const ServerArguments& arguments) {
  if (!arguments.host.empty()) return arguments.host;
  if (arguments.bind != "0.0.0.0" && arguments.bind != "::") return arguments.bind;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string RpcAddress(const std::string& given) {
  if (given.find("://") != std::string::npos) {
    throw Error(Fault::kQuery, "a task manager's --jobmanager takes HOST:PORT, not a URL",
                "name the job manager's RPC port, such as 127.0.0.1:6123");
  }
  return given.find(':') == std::string::npos ? given + ":6123" : given;
}

}  // namespace

void RunJobManager(const ServerArguments& arguments) {
  const std::string directory =
      LocalPath(arguments.data_directory.empty() ? "millrace-data" : arguments.data_directory);
  const DirectoryLock lock(directory + "/jobs", "job manager");
  JobManager manager({.data_directory = directory, .is_cluster = true, .settings = arguments.settings});
  const ControlServer control(manager, arguments.bind, arguments.rpc_port);
  SessionTable sessions(manager, arguments.settings, arguments.allows_libraries);
  Router router;
  AddGatewayRoutes(router, sessions);
  AddJobRoutes(router, manager);
  const HttpServer rest(arguments.bind, arguments.rest_port,
                        [&](const HttpRequest& request) { return router.Handle(request); });
  WarnIfExposed(arguments.bind);
  log::Info("the job manager listens on {}: REST on port {}, RPC on port {}; its data is in {}", arguments.bind,
            rest.port(), control.port(), directory);
  AwaitStopSignal();
  log::Info("stopping; the next job manager on {} resumes the jobs", directory);
  manager.Suspend();
}

void RunTaskManager(const ServerArguments& arguments) {
  std::optional<TemporaryDirectory> temporary;
  const std::string directory =
      (arguments.data_directory.empty() ? temporary.emplace().path() : LocalPath(arguments.data_directory)) + "/state";
  const DirectoryLock lock(directory, "task manager");
  // What a killed process has left is of no use: a restart restores from the checkpoint.
  for (const FileInfo& left : LocalFileSystem().List(directory)) {
    if (left.is_directory && left.path.size() == directory.size() + 1 + RandomId().size())
      LocalFileSystem().Remove(left.path);
  }
  std::optional<Error> refusal;
  std::once_flag refused;
  {
    const ClusterMember member(
        {.jobmanager = RpcAddress(arguments.jobmanager),
         .slots = arguments.slots > 0 ? arguments.slots : std::max(1u, std::thread::hardware_concurrency()),
         .bind_host = arguments.bind,
         .host = AdvertisedHost(arguments),
         .exchange_port = arguments.exchange_port,
         .worker = {.state_directory = directory,
                    .memory_bytes = static_cast<size_t>(arguments.settings.Bytes("millrace.memory.budget"))}},
        [&](const Error& error) {
          std::call_once(refused, [&] {
            refusal = error;
            std::raise(SIGTERM);
          });
        });
    WarnIfExposed(arguments.bind);
    AwaitStopSignal();
    log::Info("stopping");
  }
  if (refusal) throw Error(*refusal);
}

}  // namespace millrace
