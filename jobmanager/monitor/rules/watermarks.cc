// An operator that waits for a watermark which does not come.

#include <fmt/format.h>

#include <algorithm>

#include "jobmanager/monitor/diagnosis.h"
#include "jobmanager/monitor/wording.h"
#include "proto/operators/ordered.pb.h"
#include "proto/operators/table_io.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

// Partitions that have all been read to their end differ a little in event time. This much is no longer a little.
constexpr Millis kFarBehind = 1h;

template <typename Spec>
bool OrdersByEventTime(const pb::Node& node) {
  Spec spec;
  return node.spec().UnpackTo(&spec) && spec.order().clock() == pb::RowOrder::EVENT_TIME;
}

bool EmitsOnlyAtWatermarks(const pb::Node& node) {
  pb::TopNSpec top;
  return node.spec().Is<pb::WindowAggregateSpec>() || node.spec().Is<pb::TemporalJoinSpec>() ||
         (node.spec().UnpackTo(&top) && top.emit() == pb::TopNSpec::AT_WINDOW_END) ||
         OrdersByEventTime<pb::TimeSortSpec>(node) || OrdersByEventTime<pb::OverSpec>(node) ||
         OrdersByEventTime<pb::MatchSpec>(node);
}

// A split whose watermark counts towards that of an operator.
struct Contributor {
  Watermark watermark() const { return split->has_watermark() ? Watermark(split->watermark()) : kNoWatermark; }
  // Whether the split is a partition whose end is not known. Its silence then does not show that it has no rows.
  bool IsUnanswered() const { return !split->topic().empty() && !split->has_pending_records(); }

  uint32_t source = 0;
  Millis idle_timeout = 0ms;
  const pb::NodeMetrics::Split* split = nullptr;
};

std::vector<Contributor> ContributorsTo(const Examination& examination, uint32_t node) {
  std::vector<Contributor> contributors;
  for (const uint32_t source : examination.Upstream(node)) {
    pb::SourceSpec spec;
    if (!examination.Node(source).spec().UnpackTo(&spec) || !spec.has_watermark()) continue;
    for (const History& history : examination.evidence.nodes[source]) {
      if (history.latest().has_ended()) continue;
      for (const pb::NodeMetrics::Split& split : history.latest().splits()) {
        if (!split.is_finished())
          contributors.push_back({source, Millis(spec.watermark().idle_timeout_millis()), &split});
      }
    }
  }
  return contributors;
}

std::string NameOf(const Examination& examination, const Contributor& contributor) {
  if (contributor.split->topic().empty()) return examination.NameOf(contributor.source);
  return fmt::format("partition {} of topic {}", contributor.split->partition(), contributor.split->topic());
}

// `is_starved` says that the operator has emitted nothing, in which case any lead of another split matters.
bool HoldsBack(const Contributor& slow, const Contributor& other, Millis delay, bool is_starved) {
  const pb::NodeMetrics::Split& split = *slow.split;
  if (split.is_idle() || split.is_held_back() || split.pending_records() > 0 || Millis(split.silent_millis()) < delay)
    return false;
  if (other.watermark() <= slow.watermark()) return false;
  return is_starved || !split.has_watermark() ||
         Millis(split.silent_millis() - other.split->silent_millis()) >= delay ||
         other.watermark().millis() - slow.watermark().millis() >= kFarBehind.count();
}

std::string SilenceOf(const Contributor& slow) {
  if (slow.IsUnanswered()) return "its broker has not answered";
  if (!slow.split->has_watermark()) return "it has had no row";
  return fmt::format("it has had no row for {}, and stands at {}", DurationText(Millis(slow.split->silent_millis())),
                     WatermarkText(slow.watermark()));
}

std::string RemedyFor(const Contributor& slow) {
  if (slow.IsUnanswered()) return "check that the partition has a leader, and that the task managers can reach it";
  if (slow.idle_timeout > 0ms) {
    return fmt::format(
        "it is passed over once it has been silent for {}; to do so sooner, lower "
        "'table.exec.source.idle-timeout' or the table's 'scan.watermark.idle-timeout'",
        DurationText(slow.idle_timeout));
  }
  return "to go on without a silent partition, SET 'table.exec.source.idle-timeout' = '1 min', or give the table "
         "'scan.watermark.idle-timeout'";
}

bool ReportSilentSplit(Examination& examination, std::vector<Contributor> contributors, bool is_starved) {
  std::ranges::stable_sort(contributors, {}, &Contributor::watermark);
  const Contributor leader = contributors.back();
  const Contributor liveliest =
      std::ranges::min(contributors, {}, [](const Contributor& each) { return each.split->silent_millis(); });
  std::erase_if(contributors, [&](const Contributor& each) {
    const Millis delay = examination.evidence.delay;
    return !HoldsBack(each, leader, delay, is_starved) && !HoldsBack(each, liveliest, delay, is_starved);
  });
  if (contributors.empty()) return false;
  const Contributor& slowest = contributors.front();
  const std::string others =
      contributors.size() > 1 ? fmt::format(" ({} more are behind too)", contributors.size() - 1) : "";
  examination.Report(
      "watermark-held-back", slowest.source,
      fmt::format("{} holds the watermark back{}: {}, while {} has reached {}", NameOf(examination, slowest),
                  contributors.size() == 2 ? " (1 more is behind too)" : others, SilenceOf(slowest),
                  NameOf(examination, leader), WatermarkText(leader.watermark())),
      RemedyFor(slowest));
  return true;
}

// Whether the node has had rows for a while and emitted none, while its watermark has stood still.
bool IsStarved(const Examination& examination, uint32_t node) {
  const Millis delay = examination.evidence.delay;
  if (examination.Sum(node, RowsIn, delay) == 0 || examination.Sum(node, &pb::NodeMetrics::rows_out) > 0) return false;
  return std::ranges::all_of(examination.evidence.nodes[node], [&](const History& history) {
    return history.latest().input_watermark() == history.Before(delay).input_watermark();
  });
}

void ReportStandstill(Examination& examination, uint32_t node) {
  const SubtaskInfo total = examination.job.nodes[node].Total();
  if (total.late_rows >= total.rows_in) return;
  examination.Report(
      "waiting-for-watermark", node,
      fmt::format("{} holds rows, and emits them only when the watermark passes them, but {}", examination.NameOf(node),
                  total.input_watermark ? "it stands still at " + WatermarkText(*total.input_watermark)
                                        : "there is no watermark yet"),
      "the watermark follows the times in the rows, not the clock: it moves when a row arrives whose time "
      "is later, by more than the delay in the table's WATERMARK");
}

}  // namespace

static void ReportJump(Examination& examination, uint32_t node) {
  for (const History& history : examination.evidence.nodes[node]) {
    for (const pb::NodeMetrics::Split& split : history.latest().splits()) {
      if (split.jump().empty() || split.is_finished()) continue;
      return examination.Report(
          "watermark-jump", node,
          fmt::format("{} has taken the watermark of {} to {}, which makes rows of the present late", split.jump(),
                      examination.NameOf(node), WatermarkText(Watermark(split.watermark()))),
          "stop the job, lower the watermark with `millrace state edit --watermark`, and start from the new savepoint");
    }
  }
}

void ExamineWatermarks(Examination& examination) {
  for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
    ReportJump(examination, node);
    const bool waits = EmitsOnlyAtWatermarks(examination.Node(node));
    if ((!waits && !examination.Node(node).spec().Is<pb::IntervalJoinSpec>()) || !examination.IsSettled(node)) continue;
    const std::vector<Contributor> contributors = ContributorsTo(examination, node);
    if (contributors.empty()) continue;
    const bool is_starved = waits && IsStarved(examination, node);
    if (!ReportSilentSplit(examination, contributors, is_starved) && is_starved) ReportStandstill(examination, node);
  }
}

}  // namespace millrace
