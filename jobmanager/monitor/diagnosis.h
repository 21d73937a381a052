#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobmanager/monitor/evidence.h"

namespace millrace {

// Why a job is quiet or slow, the most fundamental reason first. Nothing for a healthy job. It reads no clock.
std::vector<Diagnosis> Diagnose(const JobInfo& job, const Evidence& evidence, WallTime now);

// Shares of a task's time.
struct TaskTime {
  double Sum() const { return busy + backpressured; }

  double busy = 0;
  double backpressured = 0;
};

// What the rules share. A node is named by its place in the graph.
struct Examination {
  const pb::Node& Node(uint32_t node) const { return evidence.graph.nodes(static_cast<int>(node)); }
  // The start of its label.
  std::string NameOf(uint32_t node) const;
  // Every subtask of the node has run for as long as the delay, and some have not ended.
  bool IsSettled(uint32_t node) const;
  // The nodes whose rows reach it.
  std::set<uint32_t> Upstream(uint32_t node) const;
  // Adds up the latest reports of its subtasks, or those from `ago`.
  uint64_t Sum(uint32_t node, const std::function<uint64_t(const pb::NodeMetrics&)>& count, Millis ago = 0ms) const;
  // Over the delay.
  TaskTime TaskLoad(uint32_t stage, uint32_t subtask) const;

  void Report(std::string kind, std::optional<uint32_t> node, std::string message, std::string hint);

  const JobInfo& job;
  const Evidence& evidence;
  WallTime now;
  std::vector<Diagnosis> found;
};

// The rules.
void ExamineLifecycle(Examination& examination);
void ExamineSources(Examination& examination);
void ExamineWatermarks(Examination& examination);
void ExamineDroppedRows(Examination& examination);
void ExamineEmptyResults(Examination& examination);
void ExamineLoad(Examination& examination);

}  // namespace millrace
