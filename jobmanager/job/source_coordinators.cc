#include "jobmanager/job/source_coordinators.h"

#include <atomic>
#include <map>

#include "connectors/description.h"
#include "connectors/source_coordinator.h"
#include "connectors/table_proto.h"
#include "core/settings/helper_settings.h"
#include "core/settings/job_settings.h"
#include "functions/hosted/job_helpers.h"
#include "jobmanager/job/job_setup.h"
#include "proto/convert.h"

namespace millrace {
namespace {

// For the enumerators of sources from jars. The process starts only if there is one.
std::shared_ptr<functions::JobHelpers> HelpersBesideJobManager(const pb::StoredJob& job, uint32_t attempt) {
  const auto prepare = [code = job.graph().code(), settings = FromProto(job.graph().settings()), id = job.id(),
                        attempt](functions::Language language) {
    functions::HelperSetup setup{.language = language,
                                 .settings = settings,
                                 .memory_bytes = functions::HelperMemoryOf(settings, SIZE_MAX),
                                 .call_timeout = settings.Get(setting::kHelperCallTimeout),
                                 .job_id = id,
                                 .attempt = attempt};
    for (const pb::CodeFile& file : code) {
      if (file.language() != static_cast<uint32_t>(language)) continue;
      setup.files.push_back({file.name(), StoredCode::Find(file.digest())});
      if (setup.files.back().content) continue;
      throw Error(Fault::kEnvironment, fmt::format("the job manager's copy of {}, code/{}, is missing or damaged",
                                                   Sample(file.name()), file.digest()));
    }
    return functions::JobHelpers::Prepared{std::move(setup)};
  };
  return std::make_shared<functions::JobHelpers>(prepare);
}

}  // namespace

// All but `is_current` belongs to the thread once it has started.
struct SourceCoordinators::Attempt {
  struct Source {
    TableScan scan;
    ConnectorContext context;
    std::vector<std::string> restored;
    std::unique_ptr<SourceCoordinator> coordinator;

    void Call(const std::function<void(SourceCoordinator&)>& call) const try {
      call(*coordinator);
    } catch (const Error& error) {
      throw connectors::AboutTable(scan.table, error);
    }
  };

  std::atomic<bool> is_current = true;
  std::map<uint32_t, Source> sources;  // By stage.
};

SourceCoordinators::~SourceCoordinators() { Stop(); }

void SourceCoordinators::Start(const pb::StoredJob& job, uint32_t attempt, const pb::Manifest& restored) try {
  auto started = std::make_shared<Attempt>();
  const std::shared_ptr<functions::JobHelpers> helpers = HelpersBesideJobManager(job, attempt);
  for (const pb::Node& node : job.graph().nodes()) {
    pb::SourceSpec spec;
    if (!node.spec().UnpackTo(&spec)) continue;
    TableScan scan = FromProto(spec);
    if (!HasCoordinator(scan)) continue;
    ConnectorContext context = ContextOf(job, node, host_.files);
    context.attempt = attempt;
    context.helpers = helpers;
    context.is_restartable = !job.checkpoint_directory().empty();
    context.takes_checkpoints =
        context.is_restartable && FromProto(job.graph().settings()).Get(setting::kCheckpointInterval) > 0ms;
    context.lease = TaskLease([&is_current = started->is_current] { return is_current.load(); });
    started->sources[node.stage()] = {std::move(scan), std::move(context), ConnectorStateOf(restored, node.id())};
  }
  if (started->sources.empty()) return;
  attempt_ = std::move(started);
  if (!thread_) thread_.emplace("coordinators");
  Post([this](Attempt& current) {
    for (auto& [stage, source] : current.sources) {
      const SendToReader send = [this, &current, stage](uint32_t subtask, std::string content) {
        pb::ManagerMessage::ToReader message;
        message.set_stage(stage);
        message.set_subtask(subtask);
        message.set_content(std::move(content));
        IfCurrent(current, [&] { host_.send(std::move(message)); });
      };
      source.coordinator = OpenCoordinator(source.scan, source.context, std::exchange(source.restored, {}), send);
    }
  });
} catch (const Error& error) {
  host_.fail(error);
}

void SourceCoordinators::Stop() {
  if (attempt_ == nullptr) return;
  attempt_->is_current = false;
  next_tick_ = SteadyTime::Never();
  // Closing a connection takes time.
  thread_->Post([stopped = std::exchange(attempt_, nullptr)] { stopped->sources.clear(); });
}

void SourceCoordinators::Receive(uint32_t stage, uint32_t subtask, std::string message) {
  if (attempt_ == nullptr) return;
  Post([stage, subtask, message = std::move(message)](Attempt& current) {
    current.sources.at(stage).Call([&](SourceCoordinator& coordinator) { coordinator.Receive(subtask, message); });
  });
}

void SourceCoordinators::Snapshot(CheckpointId id, std::function<void(Snapshots)> then) {
  if (attempt_ == nullptr) {
    then({});
    return;
  }
  Post([this, id, then = std::move(then)](Attempt& current) {
    Snapshots snapshots;
    for (const auto& [stage, source] : current.sources) {
      pb::NodeSnapshot& snapshot = snapshots.emplace_back();
      snapshot.set_node_id(source.context.operator_id);
      snapshot.set_subtask(source.context.subtask.count);
      source.Call([&](SourceCoordinator& coordinator) { snapshot.set_unkeyed(coordinator.Snapshot(id)); });
    }
    IfCurrent(current, [&] { then(std::move(snapshots)); });
  });
}

SteadyTime SourceCoordinators::Advance(SteadyTime now) {
  if (now >= next_tick_) {
    next_tick_ = SteadyTime::Never();
    Post([](Attempt&) {});
  }
  return next_tick_;
}

void SourceCoordinators::Post(std::function<void(Attempt&)> work) {
  thread_->Post([this, attempt = attempt_, work = std::move(work)] {
    if (!attempt->is_current) return;
    try {
      work(*attempt);
      SteadyTime next = SteadyTime::Never();
      for (const auto& [stage, source] : attempt->sources) {
        source.Call(
            [&](SourceCoordinator& coordinator) { next = std::min(next, coordinator.Tick(SteadyTime::Now())); });
      }
      IfCurrent(*attempt, [&] { next_tick_ = next; });
    } catch (...) {
      const Error error = CurrentError();
      IfCurrent(*attempt, [&] { host_.fail(error); });
      attempt->is_current = false;
    }
  });
}

void SourceCoordinators::IfCurrent(const Attempt& attempt, const std::function<void()>& work) const {
  host_.locked([&] {
    if (attempt.is_current) work();
  });
}

}  // namespace millrace
