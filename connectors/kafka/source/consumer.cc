#include "connectors/kafka/source/consumer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/check.h"
#include "core/data/batch_size.h"
#include "core/log.h"

namespace millrace::connectors::kafka {
namespace {

constexpr size_t kMessagesAtOnce = 256;
constexpr size_t kBytesPerQueuedMessage = 256;  // About what the library adds to each.
constexpr Millis kLastCommitWait = 3s;

// The library starts a fetch whenever its queue is under the limit, so the queue can hold the limit and a whole
// response, and its bookkeeping is as large again.
size_t QueueBytes(size_t memory_bytes) { return std::clamp<size_t>(memory_bytes / 16, 256 << 10, 16 << 20); }

OptionMap FetchDefaults(const KafkaTable& table, size_t queue_bytes) {
  OptionMap settings = ConsumerDefaults(table);
  settings["check.crcs"] = "true";  // As in Java.
  settings["enable.partition.eof"] = "true";
  settings["queued.max.messages.kbytes"] = std::to_string(queue_bytes >> 10);
  settings["queued.min.messages"] = std::to_string(queue_bytes / kBytesPerQueuedMessage);
  settings["fetch.max.bytes"] = std::to_string(queue_bytes);
  // A response then holds a little of each partition. With one after another, state would wait for the last of them.
  settings["max.partition.fetch.bytes"] = std::to_string(256 << 10);
  settings["fetch.error.backoff.ms"] = "100";
  // A thread that finds the queue full sleeps this long, however soon the queue is drained. The default is a second.
  settings["fetch.queue.backoff.ms"] = "1";
  return settings;
}

PartitionListPtr ListOf(std::span<const Split> splits) {
  PartitionListPtr list(rd_kafka_topic_partition_list_new(static_cast<int>(splits.size())));
  for (const Split& split : splits) {
    rd_kafka_topic_partition_t* entry =
        rd_kafka_topic_partition_list_add(list.get(), split.partition.topic.c_str(), split.partition.index);
    entry->offset = split.next;
    rd_kafka_topic_partition_set_leader_epoch(entry, split.leader_epoch);
  }
  return list;
}

void OnCommit(rd_kafka_t*, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* offsets, void* in_flight) {
  --*static_cast<int*>(in_flight);
  for (int i = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && offsets != nullptr && i < offsets->cnt; ++i) {
    code = offsets->elems[i].err;
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    log::Warning("cannot commit offsets to the consumer group, whose lag will be out of date: {}",
                 rd_kafka_err2str(code));
  }
}

}  // namespace

Consumer::Consumer(const KafkaTable& table, const ConnectorContext& context)
    : client_(RD_KAFKA_CONSUMER, table.properties, FetchDefaults(table, QueueBytes(context.memory_bytes))),
      messages_(rd_kafka_queue_get_consumer(client_.get())),
      commit_results_(rd_kafka_queue_new(client_.get())) {
  const OptionMap& chosen = table.properties.client;
  if (!chosen.contains("fetch.wait.max.ms") && !chosen.contains("fetch.min.bytes")) {
    // Under small limits, a fetch of a backlog could never reach the least size, and would always wait.
    const bool has_own_limits = chosen.contains("fetch.max.bytes") || chosen.contains("max.partition.fetch.bytes");
    fetch_wait_.emplace(has_own_limits ? 0ms : context.buffer_timeout, SteadyTime::Now());
  }
  if (chosen.contains("fetch.max.bytes")) return;
  fetch_size_.emplace(QueueBytes(context.memory_bytes));
  Reconfigure("fetch.max.bytes", static_cast<int64_t>(fetch_size_->bytes()));
}

Consumer::~Consumer() {
  Release();
  for (const SteadyTime deadline = SteadyTime::Now() + kLastCommitWait;
       commits_in_flight_ > 0 && SteadyTime::Now() < deadline;) {
    rd_kafka_queue_poll_callback(commit_results_.get(), 20);
  }
}

void Consumer::Start(std::span<const Split> splits) {
  if (splits.empty()) return;
  if (const ErrorPtr error{rd_kafka_incremental_assign(client_.get(), ListOf(splits).get())}) {
    throw client_.Failure(rd_kafka_error_code(error.get()), "start reading partitions");
  }
  Validate({splits.begin(), splits.end()});
}

// The library checks an epoch when it seeks, but not when a partition is assigned. It refuses to seek until it has
// begun to fetch the partition, which waits for earlier stops and commits.
void Consumer::Validate(std::vector<Split> splits) {
  std::erase_if(splits, [](const Split& split) { return split.leader_epoch == kNoEpoch; });
  const RequestDeadline deadline(Fault::kTransient);
  while (!splits.empty()) {
    const PartitionListPtr list = ListOf(splits);
    if (const ErrorPtr error{rd_kafka_seek_partitions(client_.get(), list.get(), deadline.Left())}) {
      throw client_.Failure(rd_kafka_error_code(error.get()), "start reading partitions");
    }
    std::erase_if(splits, [&](const Split& split) {
      const rd_kafka_resp_err_t code =
          rd_kafka_topic_partition_list_find(list.get(), split.partition.topic.c_str(), split.partition.index)->err;
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
      if (SteadyTime::Now() >= deadline.time)
        throw client_.Failure(code, "start reading " + split.partition.ToString());
      return false;
    });
    if (!splits.empty()) client_.Serve(1ms);
  }
}

int32_t Consumer::EpochBefore(const Partition& partition, int64_t offset) const {
  const Split split{partition};
  const PartitionListPtr list = ListOf({&split, 1});
  rd_kafka_position(client_.get(), list.get());
  return list->elems[0].offset == offset ? rd_kafka_topic_partition_get_leader_epoch(list->elems) : kNoEpoch;
}

void Consumer::Stop(const Partition& partition) {
  const Split split{partition};
  if (const ErrorPtr error{rd_kafka_incremental_unassign(client_.get(), ListOf({&split, 1}).get())}) {
    throw client_.Failure(rd_kafka_error_code(error.get()), "stop reading " + partition.ToString());
  }
}

bool Consumer::HasBacklog(const Split& split) const {
  int64_t low = 0;
  int64_t high = RD_KAFKA_OFFSET_INVALID;
  rd_kafka_get_watermark_offsets(client_.get(), split.partition.topic.c_str(), split.partition.index, &low, &high);
  return !split.finished() && (high < 0 || std::max<int64_t>(split.next, 0) < high);
}

PartitionProgress Consumer::ProgressOf(const Split& split) const {
  int64_t low = RD_KAFKA_OFFSET_INVALID;
  int64_t high = RD_KAFKA_OFFSET_INVALID;
  rd_kafka_get_watermark_offsets(client_.get(), split.partition.topic.c_str(), split.partition.index, &low, &high);
  PartitionProgress progress{split.partition.topic, static_cast<uint32_t>(split.partition.index)};
  const int64_t next = split.next >= 0 ? split.next : low;
  const int64_t end = split.stop != kNoStop ? split.stop : high;
  if (next >= 0) progress.offset = next;
  if (next >= 0 && end >= 0 && !client_.is_cut_off()) progress.pending_records = std::max<int64_t>(end - next, 0);
  if (low >= 0) progress.earlier_records = std::max<int64_t>(next - low, 0);
  return progress;
}

std::span<rd_kafka_message_t* const> Consumer::Fetch(size_t most, Millis max_wait) {
  Release();
  client_.Serve();
  if (max_wait > 0ms) client_.CheckConnection();
  if (commits_in_flight_ > 0) rd_kafka_queue_poll_callback(commit_results_.get(), 0);
  // The library's call waits until it has all that it was asked for, so only a request for one message may wait.
  size_t bytes = Take(1, max_wait);
  for (size_t before = 0; fetched_.size() > before && fetched_.size() < most && bytes < kBatchBytes;) {
    before = fetched_.size();
    const size_t fitting = 1 + (kBatchBytes - bytes) / (1 + bytes / before);
    bytes += Take(std::min({most - before, fitting, kMessagesAtOnce}), 0ms);
  }
  if (fetch_size_) AdaptFetchSize(max_wait);
  if (fetch_wait_) AdaptFetchWait(max_wait);
  return fetched_;
}

void Consumer::AdaptFetchSize(Millis waited) {
  if (fetched_.empty()) {
    // The empty responses of a quiet topic say nothing about how its messages compress.
    if (waited > 0ms) client_.TakeFetchedBytes();
    return;
  }
  size_t message_bytes = fetched_.size() * kBytesPerQueuedMessage;
  for (const rd_kafka_message_t* message : fetched_) message_bytes += message->key_len + message->len;
  const size_t before = fetch_size_->bytes();
  fetch_size_->Count(client_.TakeFetchedBytes(), message_bytes);
  if (fetch_size_->bytes() != before) Reconfigure("fetch.max.bytes", static_cast<int64_t>(fetch_size_->bytes()));
}

void Consumer::AdaptFetchWait(Millis waited) {
  const FetchWait::Limits before = fetch_wait_->limits();
  const SteadyTime now = SteadyTime::Now();
  if (!fetched_.empty()) fetch_wait_->CountArrival(now, waited > 0ms);
  fetch_wait_->Update(now, fetch_size_ ? fetch_size_->bytes() : 0);
  const FetchWait::Limits after = fetch_wait_->limits();
  if (after.least_bytes != before.least_bytes) Reconfigure("fetch.min.bytes", static_cast<int64_t>(after.least_bytes));
  if (after.wait != before.wait) Reconfigure("fetch.wait.max.ms", after.wait.count());
}

// The library has no call that changes the limits of a fetch, but reads them from the client's configuration for each
// request. test_memory_kafka.py fails with a release of the library that does not.
void Consumer::Reconfigure(const char* name, int64_t value) {
  auto* configuration = const_cast<rd_kafka_conf_t*>(rd_kafka_conf(client_.get()));
  char problem[128];
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(configuration, name, std::to_string(value).c_str(), problem, sizeof(problem));
  CHECK(result == RD_KAFKA_CONF_OK, problem);
}

void Consumer::Release() {
  for (rd_kafka_message_t* message : fetched_) rd_kafka_message_destroy(message);
  fetched_.clear();
}

size_t Consumer::Take(size_t most, Millis max_wait) {
  const size_t before = fetched_.size();
  fetched_.resize(before + most);
  const ssize_t count = rd_kafka_consume_batch_queue(
      messages_.get(), static_cast<int>(std::clamp<int64_t>(max_wait.count(), 0, INT32_MAX)), &fetched_[before], most);
  fetched_.resize(before + std::max<ssize_t>(count, 0));
  size_t bytes = 0;
  for (size_t i = before; i < fetched_.size(); ++i) bytes += fetched_[i]->len;
  return bytes;
}

void Consumer::Commit(std::span<const Split> splits) {
  std::vector<Split> begun;
  std::ranges::copy_if(splits, std::back_inserter(begun), [](const Split& split) { return split.next >= 0; });
  if (begun.empty()) return;
  const rd_kafka_resp_err_t code =
      rd_kafka_commit_queue(client_.get(), ListOf(begun).get(), commit_results_.get(), OnCommit, &commits_in_flight_);
  ++commits_in_flight_;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) OnCommit(nullptr, code, nullptr, &commits_in_flight_);
}

}  // namespace millrace::connectors::kafka
