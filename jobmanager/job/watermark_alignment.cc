#include "jobmanager/job/watermark_alignment.h"

#include <algorithm>

namespace millrace {

std::vector<pb::ManagerMessage::ToReader> WatermarkAlignment::Handle(const pb::WorkerMessage::TaskEvent& event) {
  const pb::WorkerMessage::TaskEvent::Alignment& report = event.alignment();
  Group& group = groups_[report.group()];
  Member& reporter = group[{event.stage(), event.subtask()}];
  reporter.position = Watermark(report.position());
  reporter.is_behind = report.is_behind();
  if (report.has_awaited()) reporter.awaited = Watermark(report.awaited());

  Watermark slowest = group.size() < report.group_subtasks() ? kNoWatermark : kFinalWatermark;
  for (const auto& [task, member] : group) {
    if (member.is_behind) slowest = std::min(slowest, member.position);
  }
  std::vector<pb::ManagerMessage::ToReader> answers;
  for (auto& [task, member] : group) {
    if (!member.awaited || slowest < std::min(*member.awaited, member.position)) continue;
    member.awaited.reset();
    pb::ManagerMessage::ToReader& answer = answers.emplace_back();
    answer.set_stage(task.first);
    answer.set_subtask(task.second);
    answer.set_slowest_watermark(std::min(slowest, member.position).millis());
  }
  return answers;
}

}  // namespace millrace
