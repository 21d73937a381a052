#include "client/commands/server_support.h"

#include <unistd.h>

#include <array>
#include <thread>

#include "client/commands/process.h"
#include "core/settings/job_settings.h"
#include "core/settings/process_settings.h"
#include "io/confinement.h"
#include "io/file.h"

namespace millrace {

std::function<void(const Error&)> Shutdown::Reporter() {
  return [this](const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = error;
  };
}

// The signal may go to any thread, so this one cannot count on being woken.
void Shutdown::Await() {
  while (StopSignal() == 0 && !Failure()) std::this_thread::sleep_for(250ms);
}

void Shutdown::ThrowIfFailed() {
  if (const std::optional<Error> failure = Failure()) throw Error(*failure);
}

std::optional<Error> Shutdown::Failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

std::string AdvertisedHost(const ServerArguments& arguments) {
  if (!arguments.host.empty()) return arguments.host;
  if (arguments.bind != "0.0.0.0" && arguments.bind != "::") return arguments.bind;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void ConfineScripts(const ServerArguments& arguments, const std::string& data_directory) {
  const Security& security = arguments.security;
  Confinement confinement{.readable = security.readable_paths,
                          .writable = security.writable_paths,
                          .state = {std::string(arguments.settings.Get(setting::kCheckpointDirectory)),
                                    std::string(arguments.settings.Get(setting::kSavepointDirectory))},
                          .withheld = security.secret_files};
  confinement.withheld.emplace_back(arguments.settings.Get(setting::kKerberosKeytab));
  // /proc holds every process's environment.
  confinement.withheld.insert(confinement.withheld.end(), {"/proc", "/var/run/secrets/kubernetes.io"});
  for (const char* variable :
       {"MILLRACE_SECRETS_DIR", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"}) {
    if (const char* path = std::getenv(variable)) confinement.withheld.emplace_back(path);
  }
  if (const char* home = std::getenv("HOME")) {
    if (const std::string aws = std::string(home) + "/.aws"; access(aws.c_str(), F_OK) == 0)
      confinement.withheld.push_back(aws);
  }
  confinement.has_own_lists = confinement.HasLists();
  if (!confinement.HasLists() && !IsLoopback(arguments.bind)) confinement.writable.emplace_back(Confinement::kAllOfS3);
  if (!data_directory.empty()) {
    confinement.state.insert(confinement.state.end(),
                             {data_directory + "/checkpoints", data_directory + "/savepoints"});
    confinement.withheld.push_back(data_directory);
  }
  // Task managers are given the lists, and may have another working directory.
  for (std::vector<std::string>* places : {&confinement.readable, &confinement.writable}) {
    for (std::string& place : *places) {
      if (!place.empty() && place.find("://") == std::string::npos) place = LocalPath(place);
    }
  }
  Confine(std::move(confinement));
}

void ConfineOwnScripts(const ServerArguments& arguments) {
  const Security& security = arguments.security;
  if (security.readable_paths.empty() && security.writable_paths.empty()) {
    ConfineScripts({.security = security}, "");
    Confinement confinement = CurrentConfinement();
    confinement.allows_pipes = true;
    Confine(std::move(confinement));
  } else {
    ConfineScripts(arguments, arguments.data_directory);
  }
}

}  // namespace millrace
