#include <absl/strings/str_split.h>

#include "client/commands/server_support.h"
#include "connectors/kafka/login/kerberos_settings.h"
#include "core/log.h"
#include "core/settings/process_settings.h"
#include "io/directories.h"
#include "io/storage.h"
#include "taskmanager/cluster_member.h"

namespace millrace {
namespace {

std::vector<std::string> RpcAddresses(const std::string& given) {
  std::vector<std::string> addresses = absl::StrSplit(given, ',', absl::SkipEmpty());
  if (addresses.empty() || given.find("://") != std::string::npos) {
    throw Error(Fault::kQuery, "a task manager's --jobmanager takes HOST:PORT, not a URL",
                "name the job manager's RPC port, such as 127.0.0.1:6123");
  }
  for (std::string& address : addresses) {
    if (address.find(':') == std::string::npos) address += ":6123";
  }
  return addresses;
}

std::string DiskId(const std::string& directory) {
  const std::string path = directory + "/disk-id";
  if (!LocalFileSystem().Stat(path)) LocalFileSystem().CreateIfAbsent(path, RandomId());
  return Sample(LocalFileSystem().ReadAll(path));
}

}  // namespace

void RunTaskManager(const ServerArguments& arguments) {
  arguments.security.CheckListening(arguments.bind, arguments.security.rpc_token);
  ConfigureStorage(arguments.settings);
  connectors::kafka::ConfigureKerberos(arguments.settings);
  std::optional<TemporaryDirectory> temporary;
  const std::string directory =
      (arguments.data_directory.empty() ? temporary.emplace().path() : LocalPath(arguments.data_directory)) + "/state";
  ConfineScripts(arguments, directory);
  const DirectoryLock lock(directory, "task manager");
  // The databases of a killed process are past any checkpoint. Only its copies of checkpoint files are of use.
  for (const FileInfo& left : LocalFileSystem().List(directory)) {
    if (FileName(left.path).starts_with("millrace-attempt-")) LocalFileSystem().Remove(left.path);
  }
  Shutdown shutdown;
  ClusterMember member(
      {.jobmanagers = RpcAddresses(arguments.jobmanager),
       .disk_id = DiskId(directory),
       .slots = arguments.slots > 0 ? arguments.slots : std::max(1u, std::thread::hardware_concurrency()),
       .bind_host = arguments.bind,
       .host = AdvertisedHost(arguments),
       .exchange_port = arguments.exchange_port,
       .security = arguments.security,
       .worker = {.state_directory = directory,
                  .copies_directory = directory + "/copies",
                  .memory_bytes = static_cast<size_t>(arguments.settings.Get(setting::kMemoryBudget))}},
      shutdown.Reporter());
  shutdown.Await();
  shutdown.ThrowIfFailed();
  log::Info("stopping");
  member.HandOver(arguments.settings.Get(setting::kHandoverTimeout));
}

}  // namespace millrace
