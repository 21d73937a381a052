#include "jobmanager/named_jobs.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include "core/error.h"

namespace millrace {

bool NamedJobs::HasName(const pb::JobGraph& graph) {
  const auto name = graph.settings().find("pipeline.name");
  return graph.has_scalable() && name != graph.settings().end() && !name->second.empty();
}

std::optional<std::string> NamedJobs::Find(const pb::JobGraph& graph, const std::string& session) {
  std::string rival;
  for (auto& [id, job] : jobs_) {
    // A script may well load the same rows twice.
    if (job.name != graph.name() || (job.session == session && graph.bounded())) continue;
    if (google::protobuf::util::MessageDifferencer::Equals(job.plan, graph.scalable())) {
      job.session = session;
      return id;
    }
    if (job.session != session) rival = id;
  }
  if (rival.empty()) return std::nullopt;
  throw Error(Fault::kQuery,
              fmt::format("job {} has the name '{}' already, and runs another query", rival, Sample(graph.name())),
              "stop it with `millrace jobs stop` and start from its savepoint, or choose another pipeline.name");
}

void NamedJobs::Add(const std::string& job_id, const pb::JobGraph& graph, const std::string& session) {
  if (HasName(graph)) jobs_[job_id] = {graph.name(), graph.scalable(), session};
}

}  // namespace millrace
