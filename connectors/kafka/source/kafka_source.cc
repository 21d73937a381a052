#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "connectors/kafka/kafka_connector.h"
#include "connectors/kafka/source/consumer.h"
#include "connectors/kafka/source/fence.h"
#include "connectors/kafka/source/kafka_position.h"
#include "connectors/kafka/source/pacer.h"
#include "connectors/kafka/source/record_decoder.h"
#include "connectors/kafka/source/topic_ids.h"
#include "connectors/support/bad_records.h"
#include "connectors/support/reader_support.h"
#include "core/data/batch_size.h"
#include "core/log.h"

namespace millrace::connectors {
namespace kafka {
namespace {

constexpr Millis kDiscoveryLimit = 2s;
constexpr Millis kBetweenIdChecks = 1s;
constexpr uint64_t kLeadBytes = 16 << 20;  // Holding a partition back wastes what was fetched of it.
constexpr Millis kLongestHold = 1s;        // For a backlog that does not arrive, as behind an open transaction.

class Source final : public SourceReader {
 public:
  Source(const KafkaTable& table, const TableScan& scan, const ConnectorContext& context, std::vector<Split> restored)
      : table_(table),
        scan_(scan),
        assignment_(restored, context.subtask),
        decoder_(table, scan, context.max_record_bytes),
        bad_records_(table.bad_records, context),
        is_rehearsal_(context.is_rehearsal) {
    if (is_rehearsal_ && !table.stop) fence_.emplace();
    for (Split& split : restored) {
      if (!table.stop) split.stop = kNoStop;  // The table may have been edited to read on.
      if (assignment_.Owns(split.partition)) AddSplit(std::move(split));
    }
    if (Finished()) return;
    consumer_.emplace(table, context);
    // This also makes the leaders known, without which the first fetch would wait for a timer.
    const std::vector<Partition> found = FindPartitions(consumer_->client(), table, RequestDeadline(Fault::kTransient));
    if (!splits_.empty()) {
      CompareIds(TopicIdRequest(consumer_->client(), TopicsOf(splits_), RequestDeadline(Fault::kTransient)).Await());
    }
    std::vector<Split> unfinished;
    std::copy_if(splits_.begin(), splits_.end(), std::back_inserter(unfinished), std::not_fn(&Split::finished));
    consumer_->Start(unfinished);
    if (!table.stop) AdoptNew(found);
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (Finished()) return {.changes = EmptyBatch(scan_), .finished = true};
    if (!HasUndecoded()) Fetch(max_rows, max_wait);
    const size_t first = decoded_;
    Decoded decoded = decoder_.Decode(Messages(accepted_).subspan(first));
    decoded_ += decoded.ends.size();
    for (const auto& [index, error] : decoded.rejected) Reject(*accepted_[first + index], error);
    if (!HasUndecoded()) consumer_->Release();
    first_of_batch_ = first;
    SourceBatch batch{
        .changes = std::move(decoded.changes), .bad_records = decoded.BadRecords(), .finished = Finished()};
    for (const auto& [split, messages] : runs_) {
      if (messages <= first) continue;
      const uint32_t end = decoded.ends[std::min<size_t>(messages, decoded_) - first - 1];
      if (end > (batch.runs.empty() ? 0 : batch.runs.back().end)) batch.runs.push_back({split, end});
    }
    ends_of_batch_ = std::move(decoded.ends);
    return batch;
  }

  void Wake() override {
    if (consumer_) consumer_->Wake();
  }

  std::vector<SplitStatus> Splits() const override {
    std::vector<SplitStatus> statuses;
    for (uint32_t i = 0; i < splits_.size(); ++i)
      statuses.push_back({splits_[i].finished(), pacer_.IsHeld(i) || IsAtFence(i)});
    for (const SplitRun& run : runs_) {
      if (run.end > decoded_) statuses[run.split] = {.finished = false, .held_back = true};
    }
    return statuses;
  }

  SplitIdentity IdentityOf(uint32_t split) const override {
    return {.name = splits_[split].partition.ToString(), .is_share = false};
  }

  void MoveFence(ConnectorState fence) override {
    if (!fence_) return;
    fence_->MoveTo(LoadSplits(fence));
    for (const uint32_t position : std::exchange(stopped_at_fence_, {})) {
      if (IsAtFence(position)) {
        stopped_at_fence_.insert(position);
      } else if (!pacer_.IsHeld(position)) {
        consumer_->Start({&splits_[position], 1});
      }
    }
  }

  std::string PlaceOfRow(size_t row) const override {
    const size_t message = first_of_batch_ + (std::ranges::upper_bound(ends_of_batch_, row) - ends_of_batch_.begin());
    const auto run = std::ranges::upper_bound(runs_, message, {}, &SplitRun::end);
    const Partition& partition = splits_[run->split].partition;
    return fmt::format("topic {}, partition {}, offset {}", partition.topic, partition.index, offsets_[message]);
  }

  SourceProgress Progress() const override {
    if (!consumer_) return {};
    SourceProgress progress;
    uint64_t pending = 0;
    for (const Split& split : splits_) {
      pending += progress.partitions.emplace_back(consumer_->ProgressOf(split)).pending_records.value_or(0);
      if (fence_ && fence_->Holds(split)) progress.partitions.back().pending_records = 0;
    }
    const bool is_known =
        std::ranges::all_of(progress.partitions, [](const auto& each) { return each.pending_records.has_value(); });
    if (table_.stop && is_known) progress.left = pending;
    return progress;
  }

  void KeepInStep(std::span<const Watermark> watermarks) override {
    if (Finished()) return;
    if (!accepted_.empty()) last_arrival_ = SteadyTime::Now();
    const bool is_flowing = !accepted_.empty() || SteadyTime::Now() - last_arrival_ < kLongestHold;
    const auto has_backlog = [&](uint32_t split) {
      return is_flowing && !IsAtFence(split) && consumer_->HasBacklog(splits_[split]);
    };
    for (const uint32_t split : pacer_.Update(watermarks, has_backlog)) {
      if (splits_[split].finished() || stopped_at_fence_.contains(split)) continue;
      if (pacer_.IsHeld(split)) {
        consumer_->Stop(splits_[split].partition);
      } else {
        consumer_->Start({&splits_[split], 1});
      }
    }
  }

  std::string Snapshot(CheckpointId id) override {
    bad_records_.Flush();
    const std::vector<Split> splits = DecodedSplits();
    if (consumer_ && CommitsOffsets(table_) && !is_rehearsal_) uncommitted_[id] = splits;
    return StoreSplits(table_, splits);
  }

  void CheckpointComplete(CheckpointId id) override {
    const auto later = uncommitted_.upper_bound(id);
    if (later == uncommitted_.begin()) return;
    consumer_->Commit(std::prev(later)->second);
    uncommitted_.erase(uncommitted_.begin(), later);
  }

 private:
  static Partition PartitionOf(const rd_kafka_message_t& message) {
    return {rd_kafka_topic_name(message.rkt), message.partition};
  }

  bool HasUndecoded() const { return decoded_ < accepted_.size(); }
  bool IsAtFence(uint32_t position) const { return fence_ && fence_->Holds(splits_[position]); }

  // What has been fetched from beyond the fence is dropped, and fetched again once the fence has moved.
  void StopAtFence(uint32_t position) {
    Split& split = splits_[position];
    if (!stopped_at_fence_.insert(position).second) return;
    if (const int64_t fence = fence_->Of(split.partition); fence > std::max<int64_t>(split.next, 0))
      Advance(split, fence, kNoEpoch);
    if (!pacer_.IsHeld(position)) consumer_->Stop(split.partition);
  }

  bool Finished() const { return table_.stop && unfinished_ == 0 && !HasUndecoded(); }

  void Fetch(size_t most, Millis max_wait) {
    if (SteadyTime::Now() >= next_discovery_) Discover();
    WatchIds();
    accepted_.clear();
    offsets_.clear();
    runs_.clear();
    decoded_ = 0;
    last_topic_ = nullptr;
    for (const rd_kafka_message_t* message : consumer_->Fetch(most, max_wait)) {
      if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        Accept(*message);
      } else {
        HandleEvent(*message);
      }
    }
    has_unchecked_messages_ |= !accepted_.empty();
  }

  // The splits as they stood before the messages that have been accepted but not decoded.
  std::vector<Split> DecodedSplits() const {
    std::vector<Split> splits = splits_;
    for (size_t i = accepted_.size(); i > decoded_; --i) {
      Split& split = splits[positions_.at(PartitionOf(*accepted_[i - 1]))];
      split.next = accepted_[i - 1]->offset;
      split.leader_epoch = kNoEpoch;
    }
    return splits;
  }

  void Reject(const rd_kafka_message_t& message, const Error& reason) {
    // The running job has sent the dead letters that a rehearsal meets again.
    if (is_rehearsal_ && table_.bad_records.mode == BadRecordOptions::Mode::kDeadLetter) return;
    const Buffer headers = HeadersOf(message);
    bad_records_.Handle({.source = rd_kafka_topic_name(message.rkt),
                         .partition = message.partition,
                         .unit = "offset",
                         .position = static_cast<uint64_t>(message.offset),
                         .key = {static_cast<const char*>(message.key), message.key_len},
                         .value = {static_cast<const char*>(message.payload), message.len},
                         .headers = headers.view()},
                        reason);
  }

  void AddSplit(Split split) {
    positions_[split.partition] = static_cast<uint32_t>(splits_.size());
    unfinished_ += !split.finished();
    splits_.push_back(std::move(split));
    pacer_.Resize(splits_.size());
  }

  // A partition that appears while the job runs is read from its beginning.
  void AdoptNew(const std::vector<Partition>& partitions) {
    const size_t known = splits_.size();
    for (const Partition& partition : partitions) {
      if (assignment_.Owns(partition) && !positions_.contains(partition)) AddSplit({partition});
    }
    consumer_->Start(std::span(splits_).subspan(known));
    next_discovery_ =
        table_.discovery_interval > 0ms ? SteadyTime::Now() + table_.discovery_interval : SteadyTime::Never();
  }

  void Discover() {
    std::vector<Partition> found;
    try {
      found = FindPartitions(consumer_->client(), table_, RequestDeadline(Fault::kTransient, kDiscoveryLimit));
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) throw;
      log::Warning("cannot look for new partitions: {}", error.what());
    }
    AdoptNew(found);
  }

  // The library goes on at the same offset in a topic that is made anew under it. So while messages come, their topics'
  // ids are asked for now and then, without waiting.
  void WatchIds() {
    if (!id_request_) {
      if (!has_unchecked_messages_ || SteadyTime::Now() < next_id_check_) return;
      id_request_.emplace(consumer_->client(), TopicsOf(splits_), RequestDeadline(Fault::kTransient));
      has_unchecked_messages_ = false;
    }
    std::optional<TopicIds> ids;
    try {
      ids = id_request_->Poll(0ms);
      if (!ids) return;
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) throw;
      has_unchecked_messages_ = true;
    }
    id_request_.reset();
    next_id_check_ = SteadyTime::Now() + kBetweenIdChecks;
    if (!ids) return;
    for (const uint32_t position : CompareIds(*ids)) {
      if (pacer_.IsHeld(position) || stopped_at_fence_.contains(position)) continue;
      consumer_->Stop(splits_[position].partition);
      consumer_->Start({&splits_[position], 1});
    }
  }

  // Returns the splits that it has moved to the beginning of a new topic.
  std::vector<uint32_t> CompareIds(const TopicIds& ids) {
    std::vector<uint32_t> moved;
    for (uint32_t position = 0; position < splits_.size(); ++position) {
      Split& split = splits_[position];
      const auto current = ids.find(split.partition.topic);
      if (current == ids.end() || split.finished()) continue;
      if (!split.topic_id.empty() && split.topic_id != current->second) {
        ReportNewTopic(split, current->second);
        split.next = RD_KAFKA_OFFSET_BEGINNING;
        split.leader_epoch = kNoEpoch;
        moved.push_back(position);
      }
      split.topic_id = current->second;
    }
    return moved;
  }

  void ReportNewTopic(const Split& split, const std::string& id) const {
    const std::string problem = fmt::format(
        "{}: the topic has been made anew, or is on another cluster: the job's offset is in the topic with the id {}, "
        "and this one has {}",
        split.partition.ToString(), split.topic_id, id);
    // The offset at which to stop means nothing in the new topic.
    if (table_.stop) throw Error(Fault::kEnvironment, problem, "start the job afresh");
    if (table_.fail_on_data_loss) {
      throw Error(Fault::kEnvironment, problem, "to read it from its start, set 'scan.fail-on-data-loss' = 'false'");
    }
    log::Warning("{}; reading it from its start", problem);
  }

  uint32_t SplitOf(const rd_kafka_message_t& message) {
    if (message.rkt != last_topic_ || message.partition != splits_[last_split_].partition.index) {
      last_split_ = positions_.at(PartitionOf(message));
      last_topic_ = message.rkt;
    }
    return last_split_;
  }

  void Accept(const rd_kafka_message_t& message) {
    const uint32_t position = SplitOf(message);
    Split& split = splits_[position];
    if (message.offset < split.next) return;  // The library has gone back, as it does when a partition is resumed.
    if (fence_ && message.offset >= fence_->Of(split.partition)) return StopAtFence(position);
    if (split.first < 0) split.first = message.offset;
    if (message.offset < split.stop) {
      accepted_.push_back(&message);
      offsets_.push_back(message.offset);
      pacer_.Count(position, message.len + kStateBytesBesideRow);
      if (runs_.empty() || runs_.back().split != position) runs_.push_back({position});
      runs_.back().end = static_cast<uint32_t>(accepted_.size());
    }
    Advance(split, message.offset + 1, rd_kafka_message_leader_epoch(&message));
  }

  void Advance(Split& split, int64_t next, int32_t leader_epoch) {
    if (split.finished() || next < split.next) return;
    split.next = std::min(next, split.stop);
    split.leader_epoch = leader_epoch;
    if (!split.finished()) return;
    if (--unfinished_ > 0) consumer_->Stop(split.partition);
  }

  void HandleEvent(const rd_kafka_message_t& event) {
    const char* reason = rd_kafka_message_errstr(&event);
    switch (event.err) {
      case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        return HandleEnd(splits_[SplitOf(event)], event.offset);
      case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
      case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
        return HandleLostOffset(splits_[SplitOf(event)], reason);
      case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        if (table_.topic_pattern && !table_.stop) return log::Warning("a topic has gone: {}", reason);
        // A restart finds out whether the topic has been deleted.
        throw Error(Fault::kTransient, fmt::format("Kafka no longer knows a partition that the job reads: {}", reason));
      case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
      case RD_KAFKA_RESP_ERR__BAD_MSG:
      case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      case RD_KAFKA_RESP_ERR__FATAL:
        // The library would go on past the messages that it could not read.
        throw consumer_->client().Failure(
            event.err, event.rkt != nullptr ? "read " + PartitionOf(event).ToString() : std::string("read"));
      case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        return;  // Only commits are affected, and they report the error themselves.
      default:
        log::Warning("reading from Kafka at {}: {}", table_.properties.brokers, reason);
    }
  }

  // Transaction markers and aborted messages take offsets, and only a partition's end shows that they have been passed.
  void HandleEnd(Split& split, int64_t end) {
    const uint32_t position = positions_.at(split.partition);
    if (stopped_at_fence_.contains(position)) return;
    if (fence_ && end > fence_->Of(split.partition)) return StopAtFence(position);
    if (split.first < 0) split.first = end;
    if (end > split.next) Advance(split, end, consumer_->EpochBefore(split.partition, end));
  }

  void HandleLostOffset(Split& split, std::string_view reason) {
    if (split.finished()) return;
    // Looking up where a new partition begins can fail too.
    if (split.next < 0) throw Error(Fault::kTransient, fmt::format("{}: {}", split.partition.ToString(), reason));
    const std::string problem = fmt::format(
        "{}: offset {} is not in the log: retention has deleted messages that the job has not read, an unclean "
        "election has truncated the log, or the topic has been made anew ({})",
        split.partition.ToString(), split.next, reason);
    if (table_.fail_on_data_loss) {
      throw Error(Fault::kEnvironment, problem,
                  "to go on from the earliest message that is left, set 'scan.fail-on-data-loss' = 'false'");
    }
    log::Warning("{}; going on from the earliest message", problem);
    split.next = RD_KAFKA_OFFSET_BEGINNING;
    split.leader_epoch = kNoEpoch;
    split.topic_id.clear();  // If it is a new topic, it must not be begun a second time.
    consumer_->Stop(split.partition);
    consumer_->Start({&split, 1});
  }

  const KafkaTable table_;
  const TableScan scan_;
  const Assignment assignment_;
  RecordDecoder decoder_;
  BadRecords bad_records_;
  const bool is_rehearsal_;
  std::optional<Fence> fence_;
  std::set<uint32_t> stopped_at_fence_;  // Positions in `splits_`.
  std::optional<Consumer> consumer_;     // Absent if there never was anything to read.
  std::optional<TopicIdRequest> id_request_;
  bool has_unchecked_messages_ = false;
  SteadyTime next_id_check_;
  std::vector<Split> splits_;
  std::map<Partition, uint32_t> positions_;
  size_t unfinished_ = 0;
  Pacer pacer_{kLeadBytes};
  SteadyTime last_arrival_;
  SteadyTime next_discovery_ = SteadyTime::Never();
  std::map<CheckpointId, std::vector<Split>> uncommitted_;

  // The messages of the last fetch. The runs count messages, not yet rows.
  std::vector<const rd_kafka_message_t*> accepted_;
  std::vector<int64_t> offsets_;  // They outlast the messages.
  std::vector<SplitRun> runs_;
  size_t first_of_batch_ = 0;  // The first message of the last batch, and Decoded::ends of that batch.
  std::vector<uint32_t> ends_of_batch_;
  size_t decoded_ = 0;  // The messages from here on did not fit in the last batch.
  const rd_kafka_topic_t* last_topic_ = nullptr;
  uint32_t last_split_ = 0;
};

}  // namespace
}  // namespace kafka

std::string KafkaTableSource::Prepare(const TableScan& scan, const ConnectorContext& context) const {
  const std::vector<kafka::Split> splits =
      ResolveSplits(*kafka::OpenOffsetClient(table_), table_, kafka::RequestDeadline(Fault::kEnvironment));
  if (splits.empty() && table_.topic_pattern) log::Warning("no topic matches '{}'", table_.topic_pattern->text());
  kafka::RecordDecoder(table_, scan, context.max_record_bytes).Check();
  BadRecords::Check(table_.bad_records, context);
  return StoreSplits(table_, splits);
}

std::unique_ptr<SourceReader> KafkaTableSource::OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                           ConnectorState state) const {
  std::vector<kafka::Split> splits = kafka::LoadSplits(state);
  std::erase_if(splits, [&](const kafka::Split& split) { return !table_.Includes(split.partition.topic); });
  return std::make_unique<kafka::Source>(table_, scan, context, std::move(splits));
}

void KafkaTableSource::CommitPosition(const ConnectorContext& context, ConnectorState state) const {
  if (!kafka::CommitsOffsets(table_)) return;
  // The consumer waits for the answer as it closes.
  kafka::Consumer(table_, context).Commit(kafka::LoadSplits(state));
}

}  // namespace millrace::connectors
