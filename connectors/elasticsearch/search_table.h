#pragma once

#include <string>
#include <vector>

#include "connectors/elasticsearch/document_id.h"
#include "connectors/formats/format.h"
#include "core/time/clock.h"

namespace millrace::connectors::elasticsearch {

// How a cluster is reached. Any of it may be secret.
struct Access {
  std::vector<std::string> hosts;  // Each is SCHEME://HOST:PORT.
  std::string path_prefix;         // Empty, or a slash and what follows it.
  std::string authorization;       // The value of the HTTP header, or empty.
  TlsStores tls;
  Millis timeout = 0ms;  // For a request and its answer.
};

// What becomes of the actions that a server has not carried out.
struct FailurePolicy {
  int64_t most_retries = 0;
  Millis first_pause = 0ms;
  bool doubles_pause = false;
  bool outwaits_overload = false;  // The status 429 is retried beyond `most_retries`.
  bool drops_bad_documents = false;
};

// The options of a table in Elasticsearch or OpenSearch. All four connectors take the same ones.
struct SearchTable {
  static SearchTable Read(const TableDefinition& table, Options& options);

  Format format;
  std::string index;  // For an IndexPattern.
  DocumentIds ids;
  ChangelogMode accepts = ChangelogMode::kAppend;
  Access access;
  FailurePolicy failures;
  // A bulk request is sent when it reaches one of these limits.
  size_t most_actions = 0;
  size_t most_bytes = 0;
  Millis longest_wait = 0ms;
};

}  // namespace millrace::connectors::elasticsearch
