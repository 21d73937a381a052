#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "connectors/formats/format.h"
#include "connectors/formats/json/json_tree.h"
#include "io/http.h"

namespace millrace::connectors::avro {

// A client of the REST API of Confluent's schema registry. Each call outlasts an outage for up to the retry time, and
// then throws kTransient. A refused login is kEnvironment.
class Registry {
 public:
  explicit Registry(RegistryOptions options);

  // Throws kData if there is no such schema, or it is not a valid one of Avro.
  avro::Schema Fetch(int32_t id);
  // The id of the schema under the subject. With `registers`, it is added if it is new and compatible.
  int32_t Identify(const std::string& subject, const avro::Schema& schema, bool registers);
  // For when a job is submitted. Throws if the login is refused. Warns and returns false if there is no answer.
  bool Answers();

 private:
  struct Answer {
    int status = 0;
    json::Tree body;
  };

  // Adds the schemas that one refers to, each after those that it refers to itself.
  void FetchReferences(const json::Tree& references, int depth, std::vector<std::string>& texts);
  Answer Call(HttpRequest request);
  // Tries each server once. Gives nothing, and says why in `problem_`, if all of them are down.
  std::optional<Answer> TryCall(HttpRequest request, Millis timeout);
  // The value of the header, or "". Gets a new token from the endpoint when half of the last one's life has passed.
  const std::string& Authorization();
  const std::string& url() const { return options_.urls[current_]; }

  const RegistryOptions options_;
  std::vector<std::unique_ptr<HttpClient>> servers_;
  size_t current_ = 0;
  std::string problem_;
  std::string authorization_;
  WallTime renew_at_;
  WallTime expires_at_;
};

}  // namespace millrace::connectors::avro
