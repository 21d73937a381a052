// The conditions that take too long, or too much load, to cause on a cluster. tests/system/monitoring has the others.

#include "jobmanager/monitor/diagnosis.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "proto/operators/table_io.pb.h"
#include "proto/operators/window.pb.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr WallTime kNow(1'700'000'000'000);
constexpr Millis kDelay = 10s;

// Diagnoses a job of one node. `describe` fills in that node's report for each second.
std::vector<Diagnosis> After(int seconds, const std::function<void(int64_t second, pb::NodeMetrics&)>& describe) {
  Evidence evidence{.delay = kDelay, .nodes = {{History()}}};
  evidence.graph.add_stages()->set_parallelism(1);
  evidence.graph.add_nodes()->set_label("Scan clicks");
  History& history = evidence.nodes[0][0];
  for (int64_t second = 1; second <= seconds; ++second) {
    pb::NodeMetrics report;
    report.set_running_millis(second * 1000);
    describe(second, report);
    history.Add(report, kDelay);
  }
  JobInfo job{.status = JobStatus::kRunning};
  job.nodes.push_back({.subtasks = {history.Read(kDelay)}});
  return Diagnose(job, evidence, kNow);
}

std::vector<Diagnosis> OfSource(int64_t busy_percent, int64_t backlog_growth) {
  return After(30, [&](int64_t second, pb::NodeMetrics& report) {
    report.set_busy_micros(second * busy_percent * 10'000);
    report.add_splits()->set_pending_records(5000 + second * backlog_growth);
  });
}

auto Is(const char* kind, const char* text) {
  return testing::AllOf(testing::Field(&Diagnosis::kind, kind), testing::Field(&Diagnosis::message, HasSubstr(text)));
}

TEST(Diagnosis, ASourceFallsBehindOnlyIfItReadsFlatOutAndItsBacklogGrows) {
  EXPECT_THAT(OfSource(99, 100), ElementsAre(Is("falling-behind", "grown to 8,000 messages")));
  EXPECT_THAT(OfSource(99, -100), IsEmpty());
  EXPECT_THAT(OfSource(20, 100), IsEmpty());
}

TEST(Diagnosis, DroppedRowsAreForgottenAfterTenMinutes) {
  const auto drop_at_start = [](int64_t, pb::NodeMetrics& report) { report.set_late_rows(3); };
  EXPECT_THAT(After(590, drop_at_start), ElementsAre(Is("late-rows", "3 late rows")));
  EXPECT_THAT(After(610, drop_at_start), IsEmpty());
}

TEST(Diagnosis, LateRowsAreBlamedOnATimeInTheFuture) {
  const std::vector<Diagnosis> found = After(1, [](int64_t, pb::NodeMetrics& report) {
    report.set_late_rows(1);
    report.set_input_watermark(2 * kNow.millis());
  });
  EXPECT_THAT(found, ElementsAre(testing::Field(&Diagnosis::hint, HasSubstr("in the future"))));
}

// A window over two partitions, of which only the first has had rows.
std::vector<Diagnosis> OfSilentPartition(bool is_its_end_known) {
  Evidence evidence{.delay = kDelay, .nodes = {{History()}, {History()}}};
  evidence.graph.add_stages()->set_parallelism(1);
  pb::SourceSpec source;
  source.mutable_watermark();
  EXPECT_TRUE(evidence.graph.add_nodes()->mutable_spec()->PackFrom(source));
  pb::Node& window = *evidence.graph.add_nodes();
  EXPECT_TRUE(window.mutable_spec()->PackFrom(pb::WindowAggregateSpec()));
  window.add_inputs();

  pb::NodeMetrics report;
  report.set_running_millis(2 * kDelay.count());
  report.set_rows_out(1);
  evidence.nodes[1][0].Add(report, kDelay);
  for (uint32_t partition = 0; partition < 2; ++partition) {
    pb::NodeMetrics::Split& split = *report.add_splits();
    split.set_topic("clicks");
    split.set_partition(partition);
    split.set_silent_millis(2 * kDelay.count());
    if (partition == 0) split.set_watermark(kNow.millis());
    if (partition == 0 || is_its_end_known) split.set_pending_records(0);
  }
  evidence.nodes[0][0].Add(report, kDelay);
  JobInfo job{.status = JobStatus::kRunning};
  for (const auto& subtasks : evidence.nodes) job.nodes.push_back({.subtasks = {subtasks[0].Read(kDelay)}});
  return Diagnose(job, evidence, kNow);
}

TEST(Diagnosis, APartitionWhoseBrokerHasNotAnsweredIsNotCalledEmpty) {
  EXPECT_THAT(OfSilentPartition(true), ElementsAre(Is("watermark-held-back", "it has had no row")));
  const std::vector<Diagnosis> found = OfSilentPartition(false);
  ASSERT_THAT(found, ElementsAre(Is("watermark-held-back", "its broker has not answered")));
  EXPECT_THAT(found[0].hint, testing::Not(HasSubstr("idle-timeout")));
}

}  // namespace
}  // namespace millrace
