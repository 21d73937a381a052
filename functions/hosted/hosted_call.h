#pragma once

#include <memory>
#include <string>
#include <vector>

#include "functions/hosted/job_helpers.h"
#include "functions/user/user_function.h"

namespace millrace::functions {

// A call, or a part of a connector, that is open in a helper. It lasts as long as its task.
struct HostedInstance {
  TaskHelpers::Link& link;
  uint32_t number;
  std::string subject;  // Such as "the function f".

  Buffer& Begin(Request request) const;
  // Its errors name the subject.
  ByteReader Call() const;
};

// A call of a function that a helper process hosts. Its key is the planner's question to the helper, with the answer,
// so it needs no registry. A task's helper is asked the same question, and must give the same answer.
class HostedCall final : public CallTarget {
 public:
  static bool IsKey(std::string_view key);
  static std::shared_ptr<const HostedCall> OfKey(std::string_view key);

  HostedCall(Language language, std::string_view question, std::string_view answer);

  // For each parameter, the place of its argument in the call, or nothing if an optional one was left out.
  const std::vector<std::optional<size_t>>& places() const { return places_; }

  // Both require a task's thread.
  std::unique_ptr<OpenFunction> Open(std::string_view name) const override;
  std::unique_ptr<AggregateFunction> OpenAggregate(std::string_view name) const override;

 private:
  HostedInstance OpenInstance(std::string_view name) const;

  Language language_;
  std::string question_;
  std::string answer_;
  std::vector<std::optional<size_t>> places_;
};

// In hosted_aggregate.cc.
std::unique_ptr<AggregateFunction> MakeHostedAggregate(HostedInstance instance);

}  // namespace millrace::functions
