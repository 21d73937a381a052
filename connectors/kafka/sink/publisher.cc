#include "connectors/kafka/sink/publisher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/log.h"
#include "io/retry.h"

namespace millrace::connectors::kafka {
namespace {

constexpr Millis kTransactionLength = 1s;
constexpr Millis kLongestOutage = 2min;
constexpr int kCallSlice = 2000;  // The lease is looked at in between.
constexpr int kAbortWait = 1000;

PartitionListPtr MarkerAt(const OutputLog& log, int64_t offset) {
  PartitionListPtr list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), log.marker_topic.c_str(), 0)->offset = offset;
  return list;
}

}  // namespace

std::optional<uint64_t> ReadMarker(const KafkaProperties& properties, const OutputLog& log,
                                   const RequestDeadline& deadline) {
  // With read_committed, the broker holds back its answer while a transaction on the group is under way.
  Client reader(RD_KAFKA_CONSUMER, properties,
                {{"group.id", log.id}, {"enable.auto.commit", "false"}, {"isolation.level", "read_committed"}});
  reader.DescribeTopic(log.marker_topic, deadline);
  const Partition partition{log.marker_topic, 0};
  const int64_t offset = reader.AskOffsets(rd_kafka_committed, {&partition, 1}, RD_KAFKA_OFFSET_INVALID,
                                           fmt::format("read the offsets of group {}", log.id), deadline)[0];
  return offset < 0 ? std::nullopt : std::optional<uint64_t>(offset);
}

Publisher::Publisher(Destination destination, const OutputLog& log, ConnectorContext context)
    : destination_(std::move(destination)), log_(log), context_(std::move(context)) {
  OptionMap& client = destination_.properties.client;
  client["delivery.timeout.ms"] = std::to_string(destination_.properties.transaction_timeout.count());
  for (const char* ruled_out : {"acks", "enable.idempotence", "retries", "max.in.flight.requests.per.connection"}) {
    client.erase(ruled_out);
  }
  destination_.topics = {log.marker_topic};
  context_.subtask.index = log.subtask;
}

Publisher::~Publisher() { Disconnect(); }

void Publisher::Check() {
  if (log_.marker_topic.empty()) destination_.topics.clear();
  Connect(RequestDeadline(Fault::kEnvironment));
}

void Publisher::Confirm(uint64_t count) {
  WithRetries([&] {
    // Only a later attempt can have moved it further, and then it must not be moved back.
    if (marker_ > count) throw Error(Fault::kEnvironment, fmt::format("another job publishes as {}", log_.id));
    Begin();
    Commit(count);
  });
}

void Publisher::Publish(std::span<const Segment> segments) try {
  for (const Segment& segment : segments) {
    WithRetries([&] {
      CheckMarker(segments);
      if (*marker_ < segment.end) PublishRest(segment);
    });
  }
} catch (const Error& error) {
  if (error.fault() != Fault::kData) throw;
  throw Error(Fault::kData, error.what(),
              "the message is in a checkpoint, and the topic's rules may have changed since: let the topic take it, by "
              "its max.message.bytes, cleanup.policy or message.timestamp.*, and restore the job from that checkpoint");
}

void Publisher::Try(const Record& record) {
  WithRetries([&] {
    if (AddUnsuitedTopics({&record, 1})) Connect(RequestDeadline(Fault::kTransient));
    Begin();
    producer_->Send({&record, 1});
    producer_->Flush();
    Call("abort a transaction", RequestDeadline(Fault::kTransient),
         [&](int wait) { return rd_kafka_abort_transaction(producer_->client().get(), wait); });
    in_transaction_ = false;
  });
}

void Publisher::WithRetries(const std::function<void()>& work) {
  bool may_reconnect = true;
  const RetryPolicy policy{.limit = kLongestOutage,
                           .goes_on = [&] { return may_reconnect && context_.lease.IsHeld(); },
                           .on_retry = [](const Error& error) { log::Warning("{}; trying again", error.what()); }};
  Retry(policy, [&] {
    try {
      if (!producer_) Connect(RequestDeadline(Fault::kTransient));
      work();
    } catch (const Error&) {
      may_reconnect = Disconnect();
      throw;
    }
  });
}

// Taking the id fences its earlier producers and settles their transactions, so the marker is final when it is read.
void Publisher::Connect(const RequestDeadline& deadline) {
  context_.lease.Require();
  const OptionMap settings{
      {"transactional.id", log_.id},
      {"transaction.timeout.ms", std::to_string(destination_.properties.transaction_timeout.count())}};
  producer_.emplace(destination_, context_, deadline, settings);
  Call("start transactions", deadline,
       [&](int wait) { return rd_kafka_init_transactions(producer_->client().get(), wait); });
  if (!log_.marker_topic.empty()) marker_ = ReadMarker(destination_.properties, log_, deadline);
}

// Aborting frees consumers at once, and shows whether the producer was fenced. Such a one has been replaced, and would
// fence its successor if it started again.
bool Publisher::Disconnect() {
  if (!producer_) return true;
  rd_kafka_t* handle = producer_->client().get();
  if (std::exchange(in_transaction_, false)) const ErrorPtr ignored(rd_kafka_abort_transaction(handle, kAbortWait));
  const bool is_fenced = rd_kafka_fatal_error(handle, nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR;
  producer_.reset();
  marker_.reset();
  return !is_fenced;
}

void Publisher::CheckMarker(std::span<const Segment> segments) const {
  const uint64_t begin = segments.front().begin;
  const uint64_t end = segments.back().end;
  if (marker_ && *marker_ >= begin && *marker_ <= end) return;
  const std::string found = marker_ ? fmt::format("says that {} are published", *marker_) : "is missing";
  throw Error(Fault::kEnvironment,
              fmt::format("cannot go on without losing or repeating output: the checkpoint holds the records from {} "
                          "up to {}, but the marker in consumer group {} {}",
                          begin, end, log_.id, found),
              marker_ > end ? "a later checkpoint has published output: restore the job from its newest checkpoint"
                            : "the group's offsets have expired or were changed, or the topic was made anew: restore "
                              "from a savepoint, which needs no marker");
}

bool Publisher::AddUnsuitedTopics(std::span<const Record> records) {
  std::vector<std::string>& topics = destination_.topics;
  const size_t before = topics.size();
  std::string_view last;
  for (const Record& record : records) {
    if (std::exchange(last, record.topic) == record.topic || producer_->Suits(record.topic)) continue;
    if (std::ranges::find(topics, record.topic) == topics.end()) topics.emplace_back(record.topic);
  }
  return topics.size() > before;
}

void Publisher::PublishRest(const Segment& segment) {
  SegmentReader reader(*context_.files, log_, segment);
  SteadyTime commit_at;
  for (uint64_t next = segment.begin; next < segment.end;) {
    const std::span<const Record> records = reader.Next();
    const uint64_t published = std::clamp(*marker_, next, next + records.size()) - next;
    next += records.size();
    if (published == records.size()) continue;
    if (AddUnsuitedTopics(records.subspan(published))) {
      const uint64_t sent = next - records.size() + published;
      if (in_transaction_) Commit(sent);
      Connect(RequestDeadline(Fault::kTransient));
      if (marker_ != sent) throw Error(Fault::kEnvironment, fmt::format("another job publishes as {}", log_.id));
    }
    if (!in_transaction_) {
      Begin();
      commit_at = SteadyTime::Now() + kTransactionLength;
    }
    producer_->Send(records.subspan(published));
    if (next == segment.end || SteadyTime::Now() >= commit_at) Commit(next);
  }
}

void Publisher::Begin() {
  Call("begin a transaction", RequestDeadline(Fault::kTransient),
       [&](int) { return rd_kafka_begin_transaction(producer_->client().get()); });
  in_transaction_ = true;
}

void Publisher::Commit(uint64_t marker) {
  rd_kafka_t* handle = producer_->client().get();
  const std::unique_ptr<rd_kafka_consumer_group_metadata_t, Destroyer<rd_kafka_consumer_group_metadata_destroy>> group(
      rd_kafka_consumer_group_metadata_new(log_.id.c_str()));
  const PartitionListPtr offsets = MarkerAt(log_, static_cast<int64_t>(marker));
  const RequestDeadline deadline(Fault::kTransient, destination_.properties.transaction_timeout);
  producer_->Flush();
  Call("store the sink's marker", deadline,
       [&](int wait) { return rd_kafka_send_offsets_to_transaction(handle, offsets.get(), group.get(), wait); });
  Call("commit a transaction", deadline, [&](int wait) { return rd_kafka_commit_transaction(handle, wait); });
  in_transaction_ = false;
  marker_ = marker;
}

void Publisher::Call(std::string_view action, const RequestDeadline& deadline,
                     const std::function<rd_kafka_error_t*(int)>& call) {
  while (true) {
    context_.lease.Require();
    const ErrorPtr error(call(kCallSlice));
    if (error == nullptr) return;
    if (rd_kafka_error_is_retriable(error.get()) == 0 || SteadyTime::Now() >= deadline.time) {
      throw producer_->client().Failure(rd_kafka_error_code(error.get()), action, deadline.fault);
    }
    producer_->client().Serve(20ms);
  }
}

}  // namespace millrace::connectors::kafka
