#include "connectors/elasticsearch/bulk_sender.h"

#include <fmt/format.h>

#include <bit>
#include <thread>

#include "core/log.h"
#include "core/text/number_text.h"

namespace millrace::connectors::elasticsearch {
namespace {

constexpr int kOverloaded = 429;
constexpr Millis kLongestDoubledPause = 30s;
constexpr Millis kLongestOverload = 10min;
// The answer is cut down to what is read of it. Every item keeps its status, and so its place.
constexpr std::string_view kBulkTarget = "/_bulk?filter_path=items.*.status,items.*.error";

std::string AboutDocument(std::string_view index, std::string_view id, std::string_view reason) {
  const std::string document = id.empty() ? "a document" : fmt::format("the document '{}'", Sample(id));
  return fmt::format("cannot write {} to the index '{}': {}", document, Sample(index), reason);
}

}  // namespace

BulkSender::BulkSender(const SearchTable& table, const ConnectorContext& context)
    : policy_(table.failures),
      style_(UpdateStyle::Of(table.format)),
      lease_(context.lease),
      cluster_(table.access, context.subtask.index, context.lease) {}

void BulkSender::Send(std::vector<Action> actions) {
  const SteadyTime begun = SteadyTime::Now();
  Millis pause = policy_.first_pause;
  for (int64_t retries = 0; const std::optional<Setback> setback = Try(actions);) {
    const bool is_outwaited =
        policy_.outwaits_overload && setback->is_overload && SteadyTime::Now() - begun < kLongestOverload;
    if (!is_outwaited && retries++ >= policy_.most_retries) {
      throw Error(Fault::kTransient, setback->error.what(),
                  "to wait for longer, set 'sink.bulk-flush.backoff.max-retries' and '.delay'");
    }
    Pause(pause);
    if (policy_.doubles_pause && pause < kLongestDoubledPause) pause = std::min(2 * pause, kLongestDoubledPause);
  }
}

void BulkSender::Reject(std::string_view index, std::string_view id, std::string_view reason) {
  const std::string message = AboutDocument(index, id, reason);
  if (!policy_.drops_bad_documents) {
    throw Error(Fault::kData, message, "to drop such documents, set 'failure-handler' = 'ignore'");
  }
  // The warnings grow rarer, so that a stream of bad documents does not fill the log.
  if (const uint64_t count = ++dropped_; std::has_single_bit(count)) {
    log::Warning("{}; it is dropped, which makes {} so far", message, count);
  }
}

std::optional<BulkSender::Setback> BulkSender::Try(std::vector<Action>& actions) {
  Buffer body;
  for (const Action& action : actions) AppendAction(action, style_, body);
  HttpResponse response;
  try {
    response = cluster_.Call({.method = "POST",
                              .target = std::string(kBulkTarget),
                              .body = std::string(body.view()),
                              .headers = {{"Content-Type", "application/x-ndjson"}}});
    if (response.status != 200) throw cluster_.Refusal(response);
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) throw;
    return Setback{error, response.status == kOverloaded};
  }
  const std::optional<json::Tree> answer = json::Tree::Parse(response.body);
  const json::Tree* const items = answer ? answer->Find("items") : nullptr;
  if (items == nullptr || items->items.size() != actions.size()) {
    throw Error(Fault::kEnvironment,
                fmt::format("the answer to a bulk request does not have an item for each of its {} actions: '{}'",
                            actions.size(), Sample(response.body)),
                "check 'hosts' and 'connection.path-prefix'");
  }
  return KeepFailed(*items, actions);
}

std::optional<BulkSender::Setback> BulkSender::KeepFailed(const json::Tree& items, std::vector<Action>& actions) {
  std::optional<Setback> setback;
  std::vector<Action> failed;
  for (size_t i = 0; i < actions.size(); ++i) {
    Action& action = actions[i];
    // An item has one member, which is named after its action.
    const json::Tree& item = items.items[i];
    const json::Tree& result = item.items.empty() ? item : item.items.front();
    const int status = ParseInteger<int32_t>(result.TextOf("status")).value_or(0);
    const bool is_already_gone = action.deletes && status == 404;
    if (status / 100 == 2 || is_already_gone) continue;

    const json::Tree* const error = result.Find("error");
    const std::string reason = error != nullptr ? ReasonOf(*error) : fmt::format("its status is {}", status);
    // A closed index has the status of a bad document, but takes the same document once it is opened.
    const bool is_closed = error != nullptr && error->TextOf("type") == "index_closed_exception";
    if (status == 400 && !is_closed) {
      Reject(action.index, action.id, reason);
    } else if (IsPassingStatus(status)) {
      if (!setback) setback = {Error(Fault::kTransient, AboutDocument(action.index, action.id, reason)), true};
      if (status != kOverloaded) setback->is_overload = false;
      failed.push_back(std::move(action));
    } else {
      throw Error(Fault::kEnvironment, AboutDocument(action.index, action.id, reason),
                  "see that the index exists and is open, and that the user may write to it");
    }
  }
  actions = std::move(failed);
  return setback;
}

void BulkSender::Pause(Millis length) const {
  const SteadyTime until = SteadyTime::Now() + length;
  do {
    lease_.Require();
    std::this_thread::sleep_for(std::min<Millis>(until - SteadyTime::Now(), 25ms));
  } while (SteadyTime::Now() < until);
}

}  // namespace millrace::connectors::elasticsearch
