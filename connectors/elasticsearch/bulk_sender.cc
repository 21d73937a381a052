#include "connectors/elasticsearch/bulk_sender.h"

#include <fmt/format.h>
#include <re2/re2.h>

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

// These have the status of a bad document, and the same document is taken once the cluster has been set right.
bool IsFaultOfCluster(std::string_view reason) {
  static const RE2 kFaults("^(index_closed|validation)_exception|no write index is defined|cannot execute .* scripts");
  return RE2::PartialMatch(reason, kFaults);
}

// The server parses the bodies of updates before it carries out any, and refuses the whole request for one.
std::optional<std::string> UnparsedDocumentIn(const HttpResponse& response) {
  const std::optional<json::Tree> body = response.status == 400 ? json::Tree::Parse(response.body) : std::nullopt;
  const json::Tree* const error = body ? body->Find("error") : nullptr;
  if (error == nullptr || !std::string_view(error->TextOf("type")).ends_with("parse_exception")) return std::nullopt;
  return ReasonOf(*error);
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
  for (int64_t retries = 0; !actions.empty();) {
    const std::optional<Setback> setback = Try(actions);
    if (!setback) continue;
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
    if (response.status != 200 && !UnparsedDocumentIn(response)) throw cluster_.Refusal(response);
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) throw;
    return Setback{error, response.status == kOverloaded};
  }
  if (const std::optional<std::string> reason = UnparsedDocumentIn(response)) {
    if (actions.size() > 1) {
      const size_t half = actions.size() / 2;
      Send({actions.begin() + half, actions.end()});
      actions.resize(half);
    } else if (!FallBack(actions[0], *reason)) {
      actions.clear();
    }
    return std::nullopt;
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
    if (status == 400 && !IsFaultOfCluster(reason)) {
      if (FallBack(action, reason)) failed.push_back(std::move(action));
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

bool BulkSender::FallBack(Action& action, std::string_view reason) {
  Reject(action.index, action.id, reason);
  if (action.earlier.empty()) return false;
  static_cast<Change&>(action) = std::move(action.earlier.back());
  action.earlier.pop_back();
  return true;
}

void BulkSender::Pause(Millis length) const {
  const SteadyTime until = SteadyTime::Now() + length;
  do {
    lease_.Require();
    std::this_thread::sleep_for(std::min<Millis>(until - SteadyTime::Now(), 25ms));
  } while (SteadyTime::Now() < until);
}

}  // namespace millrace::connectors::elasticsearch
