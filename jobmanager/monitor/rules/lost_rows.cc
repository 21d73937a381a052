// Rows that enter a job and give no result: late or bad ones, and those that no join or filter lets through.

#include <fmt/format.h>

#include <algorithm>

#include "jobmanager/monitor/diagnosis.h"
#include "jobmanager/monitor/wording.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

// A job that dropped a row last week is healthy today.
constexpr Millis kDropsAreNewsFor = 10min;
// More than any time zone is ahead of UTC.
constexpr Millis kFarFuture = 24h;

void ReportLateRows(Examination& examination, uint32_t node, const SubtaskInfo& total) {
  const Watermark watermark = total.input_watermark.value_or(kFinalWatermark);
  const bool is_in_future = watermark != kFinalWatermark && WallTime(watermark.millis()) > examination.now + kFarFuture;
  examination.Report("late-rows", node,
                     fmt::format("{} has dropped {} that came behind the watermark{}", examination.NameOf(node),
                                 CountText(total.late_rows, "late row"),
                                 watermark != kFinalWatermark ? ", which is now at " + WatermarkText(watermark) : ""),
                     is_in_future
                         ? "a row with a time in the future has pushed the watermark ahead; leave such times out "
                           "in the column that the table's WATERMARK reads"
                         : "a longer delay in the table's WATERMARK would wait for such rows");
}

void ReportBadRecords(Examination& examination, uint32_t node, const SubtaskInfo& total) {
  std::string example;
  for (const History& history : examination.evidence.nodes[node]) {
    if (example.empty()) example = history.latest().first_bad_record();
  }
  examination.Report("bad-records", node,
                     fmt::format("{} could not decode {}{}", examination.NameOf(node),
                                 CountText(total.bad_records, "record"), example.empty() ? "" : ", such as " + example),
                     example.empty()
                         ? "they were skipped or given NULLs; without the format's 'ignore-parse-errors', the "
                           "first fails the job and says what is wrong"
                         : "check the table's format and the types of its columns against the data");
}

// To find no partner is an anti join's purpose.
bool IsAntiJoin(const pb::Node& node) {
  pb::JoinSpec regular;
  pb::IntervalJoinSpec interval;
  return (node.spec().UnpackTo(&regular) && regular.kind() == pb::JoinSpec::ANTI) ||
         (node.spec().UnpackTo(&interval) && interval.kind() == pb::JoinSpec::ANTI);
}

std::string SampleKey(const std::vector<History>& subtasks, int port) {
  for (const History& history : subtasks) {
    const pb::NodeMetrics& report = history.latest();
    if (port < report.ports_size() && report.ports(port).rows_sampled() > 0) return report.ports(port).key();
  }
  return {};
}

void ExamineJoin(Examination& examination, uint32_t node) {
  const Millis delay = examination.evidence.delay;
  if (examination.Sum(node, &pb::NodeMetrics::join_probes, delay) == 0 ||
      examination.Sum(node, &pb::NodeMetrics::join_matches) > 0 || IsAntiJoin(examination.Node(node))) {
    return;
  }
  const auto rows_at = [&](int port, Millis ago) {
    return examination.Sum(
        node, [&](const pb::NodeMetrics& report) { return port < report.ports_size() ? report.ports(port).rows() : 0; },
        ago);
  };
  const bool is_lookup = examination.evidence.nodes[node].front().latest().ports_size() == 1;
  // An empty side has a cause further up, which another rule names.
  if (rows_at(0, delay) == 0 || (!is_lookup && rows_at(1, delay) == 0)) return;
  std::string message =
      fmt::format("{} has found no match for {}", examination.NameOf(node), CountText(rows_at(0, 0ms), "row"));
  if (!is_lookup) message += fmt::format(" on the left and {} on the right", CountText(rows_at(1, 0ms)));
  if (const uint64_t pairs = examination.Sum(node, &pb::NodeMetrics::join_candidates); pairs > 0) {
    return examination.Report(
        "join-never-matches", node,
        fmt::format("{}: {} had equal keys, but failed the rest of the condition", message, CountText(pairs, "pair")),
        "check the parts of ON and WHERE that are not equalities; a comparison with NULL is never true");
  }
  const std::string left = SampleKey(examination.evidence.nodes[node], 0);
  const std::string right = SampleKey(examination.evidence.nodes[node], 1);
  if (!left.empty() && !right.empty())
    message += fmt::format(": a key on the left is {}, and one on the right is {}", left, right);
  const pb::Node& join = examination.Node(node);
  const bool has_times = join.spec().Is<pb::IntervalJoinSpec>() || join.spec().Is<pb::TemporalJoinSpec>();
  examination.Report("join-never-matches", node, message,
                     fmt::format("check that the keys agree in letter case, blanks and format, and are not NULL{}",
                                 has_times ? ", and that the times of the two sides fit" : ""));
}

void ExamineFilter(Examination& examination, uint32_t node) {
  if (examination.Sum(node, RowsIn, examination.evidence.delay) == 0) return;
  if (examination.Sum(node, &pb::NodeMetrics::rows_out) > 0) return;
  examination.Report("filter-passes-nothing", node,
                     fmt::format("{} has taken {}, and its condition has held for none", examination.NameOf(node),
                                 CountText(examination.Sum(node, RowsIn), "row")),
                     "check the condition against the data; a column whose name is not in the data is NULL, and a "
                     "comparison with NULL is never true");
}

// A filter for rare events is healthy in a job that does give results.
bool HasGivenResults(const JobInfo& job) {
  return std::ranges::any_of(job.nodes, [](const NodeInfo& node) { return node.is_sink && node.Total().rows_in > 0; });
}

}  // namespace

void ExamineDroppedRows(Examination& examination) {
  for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
    const auto is_news = [](const History& history) { return history.SinceLastDrop() < kDropsAreNewsFor; };
    if (std::ranges::none_of(examination.evidence.nodes[node], is_news)) continue;
    const SubtaskInfo total = examination.job.nodes[node].Total();
    if (total.bad_records > 0) ReportBadRecords(examination, node, total);
    if (total.late_rows > 0) ReportLateRows(examination, node, total);
  }
}

void ExamineEmptyResults(Examination& examination) {
  const bool is_quiet = !HasGivenResults(examination.job);
  for (uint32_t node = 0; node < examination.job.nodes.size(); ++node) {
    if (!examination.IsSettled(node)) continue;
    ExamineJoin(examination, node);
    if (is_quiet && examination.Node(node).spec().Is<pb::CalcSpec>()) ExamineFilter(examination, node);
  }
}

}  // namespace millrace
