// A source that gives no rows. One that has read all that there is and now waits for more is healthy.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/settings/job_settings.h"
#include "jobmanager/monitor/diagnosis.h"
#include "jobmanager/monitor/wording.h"
#include "proto/convert.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

constexpr double kMostlyIdle = 0.5;

// The unread records in all the partitions of a source.
struct Backlog {
  std::string TopicsText() const {
    return fmt::format("topic{} {}", topics.size() > 1 ? "s" : "", Sample(fmt::to_string(fmt::join(topics, ", "))));
  }

  std::set<std::string> topics;
  uint64_t earlier = 0;
};

Backlog BacklogOf(const std::vector<History>& subtasks) {
  Backlog backlog;
  for (const History& history : subtasks) {
    for (const pb::NodeMetrics::Split& split : history.latest().splits()) {
      if (!split.topic().empty()) backlog.topics.insert(split.topic());
      backlog.earlier += split.earlier_records();
    }
  }
  return backlog;
}

bool IsRestored(const Examination& examination) {
  return examination.job.restored_checkpoint != CheckpointId() ||
         !FromProto(examination.evidence.graph.settings()).Get(setting::kRecoveryPath).empty();
}

void ReportLateStart(Examination& examination, uint32_t node, const pb::Table& table, const std::string& topics,
                     uint64_t passed_over) {
  const auto option = table.options().find("scan.startup.mode");
  const std::string mode = option != table.options().end() ? option->second : "group-offsets";
  const std::string start = mode == "latest-offset"   ? "the latest offset"
                            : mode == "group-offsets" ? "its consumer group's offsets"
                            : mode == "timestamp"     ? "a time after the last message"
                                                      : "the offsets that it was given";
  examination.Report("started-at-end", node,
                     fmt::format("{} started from {}, and nothing has been written to {} since; it passed over {}",
                                 examination.NameOf(node), start, topics, CountText(passed_over, "message")),
                     "to read those too, set 'scan.startup.mode' = 'earliest-offset' on the table");
}

void ReportNoInput(Examination& examination, uint32_t node, const pb::Table& table, const Backlog& backlog) {
  const std::string nothing = examination.NameOf(node) + " has read nothing";
  if (backlog.earlier > 0) {
    ReportLateStart(examination, node, table, backlog.TopicsText(), backlog.earlier);
  } else if (!backlog.topics.empty()) {
    examination.Report("no-input", node, fmt::format("{}: there is no message in {}", nothing, backlog.TopicsText()),
                       "check that the producer runs, and writes to this topic on these brokers");
  } else {
    examination.Report("no-input", node, nothing + " yet",
                       "check that the table's options name the place where the data is");
  }
}

// A subtask has partitions, and knows the end of none.
bool ReportUnreachable(Examination& examination, uint32_t node, const Backlog& backlog) {
  const Millis delay = examination.evidence.delay;
  const bool is_cut_off = std::ranges::any_of(examination.evidence.nodes[node], [&](const History& history) {
    const SubtaskInfo read = history.Read(delay);
    return !read.partitions.empty() && !read.pending_records && !PendingRecords(history.Before(delay)) &&
           read.silent_for >= delay;
  });
  if (!is_cut_off) return false;
  examination.Report(
      "unreachable-input", node,
      fmt::format("{} gets no answer from the brokers of {}", examination.NameOf(node), backlog.TopicsText()),
      "it keeps trying; check that they run, and that the task managers can reach the addresses that they advertise");
  return true;
}

// A subtask that is free to read, knows of more messages, and gets none.
bool ReportUnreadable(Examination& examination, uint32_t node) {
  const Millis delay = examination.evidence.delay;
  for (uint32_t subtask = 0; subtask < examination.evidence.nodes[node].size(); ++subtask) {
    const History& history = examination.evidence.nodes[node][subtask];
    const SubtaskInfo read = history.Read(delay);
    const bool is_stuck = read.silent_for >= delay && read.bad_records == history.Before(delay).bad_records();
    if (!is_stuck || examination.TaskLoad(examination.Node(node).stage(), subtask).Sum() > kMostlyIdle) continue;
    for (const pb::NodeMetrics::Split& split : history.latest().splits()) {
      if (split.pending_records() == 0 || split.is_held_back()) continue;
      examination.Report("unreadable-input", node,
                         fmt::format("partition {} of topic {} has {} from offset {} on, which {} does not get",
                                     split.partition(), split.topic(), CountText(split.pending_records(), "message"),
                                     split.offset(), examination.NameOf(node)),
                         "with 'properties.isolation.level' = 'read_committed', a producer's open transaction holds "
                         "them back; otherwise the partition's broker is out of reach");
      return true;
    }
  }
  return false;
}

void ReportSlotLag(Examination& examination, uint32_t node) {
  const uint64_t retained = examination.Sum(node, &pb::NodeMetrics::retained_log_bytes);
  const uint64_t usual = examination.Sum(node, &pb::NodeMetrics::usual_log_bytes);
  if (retained <= usual) return;
  examination.Report("slot-lag", node,
                     fmt::format("the replication slot of {} keeps {} MiB of the database's log, whose max_wal_size is "
                                 "{} MiB",
                                 examination.NameOf(node), retained >> 20, usual >> 20),
                     "a slot advances with completed checkpoints, once all its tables have been read whole; look for "
                     "backpressure, or for checkpoints that fail or are far apart");
}

}  // namespace

void ExamineSources(Examination& examination) {
  for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
    pb::SourceSpec spec;
    if (!examination.Node(node).spec().UnpackTo(&spec) || !examination.IsSettled(node)) continue;
    ReportSlotLag(examination, node);
    const Backlog backlog = BacklogOf(examination.evidence.nodes[node]);
    if (ReportUnreachable(examination, node, backlog) || ReportUnreadable(examination, node)) continue;
    const SubtaskInfo total = examination.job.nodes[node].Total();
    const bool is_known_empty = total.pending_records == 0 || backlog.topics.empty();
    if (total.rows_out + total.bad_records == 0 && is_known_empty && !IsRestored(examination))
      ReportNoInput(examination, node, spec.table(), backlog);
  }
}

}  // namespace millrace
