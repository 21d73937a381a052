#pragma once

#include <optional>
#include <string>

#include "core/settings/settings.h"
#include "io/http.h"

namespace millrace {

// One Lease of the Kubernetes API, reached as a pod reaches it: at KUBERNETES_SERVICE_HOST, as its service account.
// Throws kEnvironment if it is forbidden, and kTransient if the server is out of reach. Used by one thread at a time.
class LeaseApi {
 public:
  struct Record {
    std::string version;  // Changes with every write. Empty while there is no such Lease.
    std::string holder;
    Millis duration = 0ms;
    std::string whole;  // As the server gave it, so that a write keeps its labels.
  };

  LeaseApi(const Settings& settings, Millis call_timeout);

  Record Read();
  // Gives nothing if the Lease has been written since `seen`. An empty holder frees it.
  std::optional<Record> Write(const Record& seen, const std::string& holder, Millis duration);

  const std::string& name() const { return name_; }

 private:
  HttpResponse Call(const std::string& method, const std::string& target, std::string body = {});

  const std::string account_directory_;
  const std::string name_;
  std::string collection_;
  const Millis call_timeout_;
  HttpClient http_;
};

}  // namespace millrace
