#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/elasticsearch/search_table.h"
#include "connectors/formats/json/json_tree.h"
#include "connectors/task_lease.h"
#include "io/http.h"

namespace millrace::connectors::elasticsearch {

// Calls the hosts of a cluster. It keeps to one host for as long as that answers. Used by one thread at a time.
class Cluster {
 public:
  // `first_host` may be any number, such as that of a subtask.
  Cluster(Access access, size_t first_host, TaskLease lease);

  // For the submission of a job. Throws kEnvironment unless a host answers and takes the login, within ten seconds.
  void Check();

  // The request's target follows the path prefix. A host that gives no answer, or says that it is out of service, is
  // passed over. Throws kTransient once all of them have been.
  HttpResponse Call(HttpRequest request) { return CallWithin(std::move(request), access_.timeout); }

  // The error for an answer of the last host called that refuses a request as a whole.
  Error Refusal(const HttpResponse& response) const;

 private:
  HttpResponse CallWithin(HttpRequest request, Millis timeout);

  const Access access_;
  const TaskLease lease_;
  std::vector<std::unique_ptr<HttpClient>> clients_;  // One for each host.
  size_t current_;
};

// Whether a request or an action that has failed with this HTTP status may succeed if it is sent again.
bool IsPassingStatus(int status);
// The member `error` of an answer as one line, with its causes.
std::string ReasonOf(const json::Tree& error);

}  // namespace millrace::connectors::elasticsearch
