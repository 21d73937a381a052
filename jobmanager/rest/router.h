#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/settings/settings.h"
#include "io/http.h"

namespace millrace {

struct RestCall {
  std::string version;              // Such as "/v2", or "" if the path has none.
  std::vector<std::string> values;  // For each * of the pattern.
  OptionMap query;
  std::string_view body;
};

// Thrown by a route to answer with a status other than 500.
struct RestRefusal {
  int status = 400;
  Error error;
};

// Takes from an error what Flink's Java client would reject, if the request is from that client.
HttpResponse FittedToCaller(HttpResponse response, const HttpRequest& request);

// Finds the route of a request, and turns what it throws into Flink's form of an error.
class Router {
 public:
  using Route = std::function<HttpResponse(const RestCall&)>;

  // A * in the pattern stands for one segment. The first route that matches is taken.
  void Add(std::string method, std::string_view pattern, Route route);
  // For a GET that needs no token, and so must tell nothing of jobs or data.
  void AddPublic(std::string_view pattern, Route route);

  bool IsPublic(const HttpRequest& request) const;
  // Whether it is a GET of anything but a session, whose routes give the rows of queries.
  bool OnlyWatches(const HttpRequest& request) const;
  HttpResponse Handle(const HttpRequest& request) const;

 private:
  struct Entry {
    std::string method;
    std::vector<std::string> segments;
    Route route;
    bool is_public = false;
  };

  // Fills in the call. Throws RestRefusal if there is no route.
  const Entry& Find(const HttpRequest& request, RestCall& call) const;

  std::vector<Entry> entries_;
};

class JobManager;
class SessionTable;

// The sessions and the job manager must outlive the router.
void AddGatewayRoutes(Router& router, SessionTable& sessions);
void AddJobRoutes(Router& router, JobManager& manager);
void AddConsoleRoutes(Router& router);

}  // namespace millrace
