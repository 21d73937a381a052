#include "client/commands/process.h"
#include "client/commands/server_support.h"
#include "connectors/kafka/login/kerberos_settings.h"
#include "core/log.h"
#include "core/settings/process_settings.h"
#include "io/directories.h"
#include "io/storage.h"
#include "io/url.h"
#include "jobmanager/control_server.h"
#include "jobmanager/failover/election.h"
#include "jobmanager/failover/forwarding.h"
#include "jobmanager/gateway/session_table.h"
#include "jobmanager/rest/access.h"
#include "jobmanager/rest/router.h"
#include "savepoints/catalog/saved_state_finder.h"
#include "savepoints/catalog/state_routes.h"

namespace millrace {
namespace {

HttpServer::Options RestOptions(const ServerArguments& arguments, const Router& router) {
  const AccessControl access(arguments.security, arguments.bind, router);
  return {.host = arguments.bind,
          .port = arguments.rest_port,
          .certificate = arguments.security.certificate,
          .key = arguments.security.key,
          .max_body_bytes = static_cast<size_t>(arguments.settings.Get(setting::kRestMaxRequestSize)),
          .max_connections =
              static_cast<size_t>(std::max<int64_t>(1, arguments.settings.Get(setting::kRestMaxConnections))),
          .screen = [access](const HttpRequest& request) { return access.Refuse(request); },
          .handler = [&router](const HttpRequest& request) { return router.Handle(request); }};
}

// A standby answers probes itself. What a GET may see is for the leader to say, which knows the public routes.
HttpServer::Options StandbyOptions(const ServerArguments& arguments, const Router& probes, Election& election) {
  HttpServer::Options options = RestOptions(arguments, probes);
  options.screen = [screen = options.screen](const HttpRequest& request) {
    const bool has_body =
        !HeaderOf(request.headers, "content-length").empty() || !HeaderOf(request.headers, "transfer-encoding").empty();
    return request.method == "GET" && !has_body ? std::nullopt : screen(request);
  };
  options.handler = [&](const HttpRequest& request) {
    return probes.IsPublic(request) ? probes.Handle(request)
                                    : ForwardToLeader(request, election.OtherLeader(), arguments.security);
  };
  return options;
}

void AddProbe(Router& router) {
  router.AddPublic("/healthz", [](const RestCall&) { return HttpResponse{200, "{}"}; });
}

std::string JobManagerDirectory(const ServerArguments& arguments, bool is_elected) {
  const std::string_view shared = arguments.settings.Get(setting::kHighAvailabilityDirectory);
  if (!shared.empty()) return StoragePath(shared);
  if (!arguments.data_directory.empty()) return StoragePath(arguments.data_directory);
  if (!is_elected) return LocalPath("millrace-data");
  throw Error(Fault::kQuery, "job managers that elect a leader need storage in common",
              "set high-availability.storageDir to an s3:// path or a shared disk");
}

// The keys of S3 are the process's own, and no session's business.
Settings SessionDefaults(const Settings& all) {
  Settings defaults = all;
  for (const auto& [key, value] : all.entries()) {
    if (key.starts_with(kStoragePrefix) || key.starts_with(connectors::kafka::kKerberosPrefix)) defaults.Reset(key);
  }
  return defaults;
}

}  // namespace

void RunJobManager(const ServerArguments& arguments) {
  arguments.security.CheckListening(arguments.bind, arguments.security.token);
  arguments.security.CheckTokensDiffer();
  ConfigureStorage(arguments.settings);
  connectors::kafka::ConfigureKerberos(arguments.settings);
  const bool is_elected = arguments.settings.Get(setting::kHighAvailabilityType) == "kubernetes";
  const std::string directory = JobManagerDirectory(arguments, is_elected);
  ConfineScripts(arguments, directory);
  Shutdown shutdown;
  std::optional<DirectoryLock> lock;
  std::optional<Election> election;
  Router probes;
  AddProbe(probes);
  std::optional<HttpServer> standby;
  if (is_elected) {
    election.emplace(arguments.settings, shutdown.Reporter());
    standby.emplace(StandbyOptions(arguments, probes, *election));
    const std::string address = JoinHostPort(AdvertisedHost(arguments), standby->port());
    if (!election->Win(address, [] { return StopSignal() != 0; })) return;
  } else if (directory.starts_with('/')) {
    lock.emplace(directory + "/jobs", "job manager");
  }
  JobManager manager({.data_directory = directory,
                      .is_cluster = true,
                      .settings = arguments.settings,
                      .on_deposed = shutdown.Reporter()});
  const savepoints::JobStateAccess state_access(manager);
  const ControlServer control(manager, arguments.bind, arguments.rpc_port, arguments.security);
  SessionTable sessions(manager, SessionDefaults(arguments.settings), arguments.allows_libraries,
                        arguments.settings.Get(setting::kPersistentCatalog)
                            ? std::make_unique<SharedCatalog>(manager.files(), directory + "/catalog")
                            : nullptr);
  Router router;
  AddGatewayRoutes(router, sessions);
  AddJobRoutes(router, manager);
  savepoints::AddStateRoutes(router, manager);
  AddConsoleRoutes(router);
  AddProbe(router);
  HttpServer::Options rest_options = RestOptions(arguments, router);
  if (standby) rest_options.port = standby->port();
  standby.reset();
  const HttpServer rest(std::move(rest_options));
  log::Info("the job manager listens on {}: REST on port {}, RPC on port {}; its data is in {}", arguments.bind,
            rest.port(), control.port(), directory);
  shutdown.Await();
  log::Info("stopping; the next job manager on {} resumes the jobs", directory);
  manager.Suspend();
  shutdown.ThrowIfFailed();
}

}  // namespace millrace
