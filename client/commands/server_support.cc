#include "client/commands/server_support.h"

#include <unistd.h>

#include <array>
#include <thread>

#include "client/commands/process.h"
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
  while (StopSignal() == 0 && !Failure()) std::this_thread::sleep_for(std::chrono::milliseconds(250));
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
                          .state = {std::string(arguments.settings.Text("execution.checkpointing.dir")),
                                    std::string(arguments.settings.Text("execution.checkpointing.savepoint-dir"))},
                          .withheld = security.secret_files};
  confinement.withheld.emplace_back(arguments.settings.Text("security.kerberos.login.keytab"));
  if (const char* secrets = std::getenv("MILLRACE_SECRETS_DIR")) confinement.withheld.emplace_back(secrets);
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

}  // namespace millrace
