#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "connectors/connector.h"
#include "connectors/elasticsearch/bulk.h"
#include "connectors/elasticsearch/cluster.h"

namespace millrace::connectors::elasticsearch {

// Sends bulk requests, and then again those of their actions that failed for a passing reason.
class BulkSender {
 public:
  BulkSender(const SearchTable& table, const ConnectorContext& context);

  // Returns once every action has been carried out or dropped. Requires that no two are for the same document, and
  // that one thread calls it at a time.
  void Send(std::vector<Action> actions);

  // Throws kData for a document that no index will take, unless the table drops such documents. Safe from any thread.
  void Reject(std::string_view index, std::string_view id, std::string_view reason);

 private:
  // Why some actions are still to be carried out.
  struct Setback {
    Error error;
    bool is_overload = false;  // All of them have got the status 429.
  };

  // Sends the actions once, and keeps those that must be sent again.
  std::optional<Setback> Try(std::vector<Action>& actions);
  std::optional<Setback> KeepFailed(const json::Tree& items, std::vector<Action>& actions);
  // Rejects the action's last document. Returns whether changes before that are left to be sent.
  bool FallBack(Action& action, std::string_view reason);
  void Pause(Millis length) const;

  const FailurePolicy policy_;
  const UpdateStyle style_;
  const TaskLease lease_;
  Cluster cluster_;
  std::atomic<uint64_t> dropped_ = 0;
};

}  // namespace millrace::connectors::elasticsearch
