#include "jobmanager/named_jobs.h"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <set>

#include "core/check.h"
#include "core/error.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"
#include "proto/operators/basic.pb.h"
#include "proto/operators/join.pb.h"
#include "proto/operators/table_io.pb.h"

namespace millrace {
namespace {

// A session also holds the settings of its server and of its client, and some that only matter as a job starts.
constexpr std::string_view kNotOfRunningJobs[] = {"execution.state-recovery.",
                                                  "heartbeat.",
                                                  "high-availability.",
                                                  "kubernetes.",
                                                  "millrace.apply",
                                                  "millrace.catalog.",
                                                  "millrace.dry-run",
                                                  "millrace.gateway.",
                                                  "millrace.handover.",
                                                  "millrace.java.",
                                                  "millrace.kubernetes.",
                                                  "millrace.memory.",
                                                  "millrace.rest.",
                                                  "millrace.security.",
                                                  "millrace.state-recovery.",
                                                  "pipeline.jars",
                                                  "python.files",
                                                  "s3.",
                                                  "security.",
                                                  "sql-client.",
                                                  "sql-gateway.",
                                                  "table.dml-sync"};

bool AffectsRunningJob(const std::string& key, const std::string& value) {
  const bool has_no_effect = Settings().Set(key, value).has_value();
  return !has_no_effect &&
         std::ranges::none_of(kNotOfRunningJobs, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

// Such as '1 min' and '60s', or 'TRUE' and 'true'.
bool MeanTheSame(const std::string& key, std::string_view a, std::string_view b) {
  if (a == b) return true;
  if (a == "true" || a == "false" || b == "true" || b == "false") return absl::EqualsIgnoreCase(a, b);
  try {
    return ParseDurationOption(key, a) == ParseDurationOption(key, b);
  } catch (const Error&) {
    return false;  // The values are not durations.
  }
}

// In words, for each setting that a submission asks for and the running job does not have.
std::vector<std::string> Differences(const Settings& running, uint32_t parallelism, const Settings& asked,
                                     const Settings& server) {
  std::vector<std::string> differences;
  const auto add = [&](std::string_view key, std::string_view has, std::string_view wanted) {
    if (IsSecretKey(key) || IsSecretKey(has) || IsSecretKey(wanted))
      return differences.push_back(fmt::format("'{}' has another value", key));
    differences.push_back(fmt::format("'{}' is '{}', and not '{}'", key, Sample(has, 300), Sample(wanted, 300)));
  };
  // A script that never names a parallelism or a savepoint is content with those that the job has got since.
  const auto names_parallelism = [&](const Settings& settings) {
    return settings.IsSet(setting::kParallelism) &&
           (!server.IsSet(setting::kParallelism) ||
            settings.Get(setting::kParallelism) != server.Get(setting::kParallelism));
  };
  if ((names_parallelism(running) || names_parallelism(asked)) && asked.Get(setting::kParallelism) != parallelism) {
    add(setting::kParallelism.key, std::to_string(parallelism), asked.Text(setting::kParallelism.key));
  }
  const std::string_view started_from = running.Get(setting::kRecoveryPath);
  const std::string_view savepoint = asked.Get(setting::kRecoveryPath);
  if (!savepoint.empty() && (started_from.empty() || StoragePath(started_from) != StoragePath(savepoint))) {
    add(setting::kRecoveryPath.key, started_from, savepoint);
  }
  OptionMap either = running.entries();
  either.insert(asked.entries().begin(), asked.entries().end());
  for (const auto& [key, value] : either) {
    if (key == setting::kParallelism.key || !AffectsRunningJob(key, value)) continue;
    if (!MeanTheSame(key, running.Text(key), asked.Text(key))) add(key, running.Text(key), asked.Text(key));
  }
  return differences;
}

std::vector<uint64_t> LibraryHashes(const pb::JobGraph& graph) {
  std::vector<uint64_t> hashes;
  for (const std::string& library : graph.libraries()) hashes.push_back(HashBytes(library));
  for (const pb::CodeFile& file : graph.code()) hashes.push_back(HashBytes(file.digest()));
  std::ranges::sort(hashes);  // A graph has its libraries in no particular order.
  return hashes;
}

// Clears the fields that follow from the rest of the plan and from the settings, and that an earlier release left
// unset.
void ClearDerivedFields(google::protobuf::Any& spec) {
  if (pb::SourceSpec source; spec.UnpackTo(&source)) {
    source.clear_filters();
    source.clear_limit();
    spec.set_value(source.SerializeAsString());
  } else if (pb::GroupAggregateSpec aggregate; spec.UnpackTo(&aggregate)) {
    aggregate.clear_keeps_empty_group();
    aggregate.clear_empty_sets();
    aggregate.clear_empty_sets_condition();
    spec.set_value(aggregate.SerializeAsString());
  } else if (pb::JoinSpec join; spec.UnpackTo(&join)) {
    join.mutable_left()->clear_upsert_key();
    join.mutable_right()->clear_upsert_key();
    spec.set_value(join.SerializeAsString());
  } else if (pb::NotNullSpec check; spec.UnpackTo(&check)) {
    check.clear_delete_key();
    check.clear_nested_columns();
    check.clear_checks_collections();
    check.clear_checks_lengths();
    spec.set_value(check.SerializeAsString());
  }
}

// What a job computes, without what only describes its state. A job that an earlier release planned has other ids.
pb::JobGraph PlanOf(const pb::JobGraph& graph) {
  pb::JobGraph plan;
  *plan.mutable_stages() = graph.scalable().stages();
  for (const pb::Node& node : graph.scalable().nodes()) {
    pb::Node& kept = *plan.add_nodes();
    kept.set_stage(node.stage());
    *kept.mutable_inputs() = node.inputs();
    *kept.mutable_output() = node.output();
    *kept.mutable_spec() = node.spec();
    ClearDerivedFields(*kept.mutable_spec());
  }
  return plan;
}

bool IsPlanOf(const pb::JobGraph& plan, const pb::JobGraph& graph) {
  return google::protobuf::util::MessageDifferencer::Equals(plan, PlanOf(graph));
}

std::set<std::string> SinkTables(const pb::JobGraph& plan) {
  std::set<std::string> tables;
  for (const pb::Node& node : plan.nodes()) {
    if (pb::SinkSpec sink; node.spec().UnpackTo(&sink)) tables.insert(sink.table().name());
  }
  return tables;
}

bool ShareASink(const pb::JobGraph& a, const pb::JobGraph& b) {
  const std::set<std::string> tables = SinkTables(a);
  return std::ranges::any_of(SinkTables(b), [&](const std::string& table) { return tables.contains(table); });
}

}  // namespace

bool NamedJobs::HasName(const pb::JobGraph& graph) {
  const auto name = graph.settings().find(setting::kPipelineName.key);
  return graph.has_scalable() && name != graph.settings().end() && !name->second.empty();
}

// The binary form of a map has no fixed order, and the text has.
uint64_t NamedJobs::DigestOf(const pb::JobGraph& graph) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetExpandAny(true);
  std::string text;
  const bool is_printed = printer.PrintToString(PlanOf(graph), &text);
  CHECK(is_printed, "a plan cannot be written as text");
  return HashBytes(fmt::format("{}{}", text, fmt::join(LibraryHashes(graph), " ")));
}

std::optional<NameComparison> NamedJobs::Compare(std::span<const pb::JobGraph* const> plans,
                                                 const CurrentParallelism& parallelism_of) const {
  const pb::JobGraph& graph = *plans.front();
  std::optional<NameComparison> found;
  for (const auto& [id, job] : jobs_) {
    if (job.name != graph.name()) continue;
    if (found) {
      throw Error(Fault::kQuery,
                  fmt::format("the jobs {} and {} both have the name '{}'", found->job_id, id, Sample(job.name)),
                  "stop one of them; a job that is applied needs a name of its own");
    }
    // A script's savepoint is only where the first job of its name starts.
    Settings asked = FromProto(graph.settings());
    asked.Reset(setting::kRecoveryPath.key);
    found = {id, Differences(job.settings, parallelism_of(id), asked, server_settings_)};
    if (job.library_hashes != LibraryHashes(graph))
      found->differences.insert(found->differences.begin(), "its code has changed");
    if (std::ranges::none_of(plans, [&](const pb::JobGraph* plan) { return IsPlanOf(job.plan, *plan); })) {
      found->differences.insert(found->differences.begin(), "its query or its tables have changed");
    }
  }
  return found;
}

std::optional<std::string> NamedJobs::Find(const pb::JobGraph& graph,
                                           std::span<const pb::JobGraph* const> earlier_plans,
                                           const Submitter& submitter, const CurrentParallelism& parallelism_of) {
  std::string rival;
  for (auto& [id, job] : jobs_) {
    const bool is_own = job.session == submitter.session;
    // A session may well load the same rows twice.
    if (job.name != graph.name() || (is_own && graph.bounded())) continue;
    const bool has_same_plan =
        IsPlanOf(job.plan, graph) ||
        std::ranges::any_of(earlier_plans, [&](const pb::JobGraph* plan) { return IsPlanOf(job.plan, *plan); });
    if (has_same_plan && job.library_hashes == LibraryHashes(graph)) {
      const auto differences =
          Differences(job.settings, parallelism_of(id), FromProto(graph.settings()), server_settings_);
      if (!differences.empty()) {
        throw Error(Fault::kQuery,
                    fmt::format("job {} runs as '{}' already, and has other settings: {}", id, Sample(job.name),
                                fmt::join(differences, "; ")),
                    "change its parallelism with `millrace jobs rescale`; for anything else, stop it with `millrace "
                    "jobs stop` and start from its savepoint");
      }
      job.session = submitter.session;
      return id;
    }
    if (!is_own || (!submitter.is_script && ShareASink(job.plan, graph.scalable()))) rival = id;
  }
  if (rival.empty()) return std::nullopt;
  const char* runs = jobs_.at(rival).is_of_earlier_release ? "another query, or an earlier release's plan of this one"
                                                           : "another query";
  throw Error(Fault::kQuery,
              fmt::format("job {} has the name '{}' already, and runs {}", rival, Sample(graph.name()), runs),
              "replace it with `millrace apply`, or choose another pipeline.name");
}

void NamedJobs::Add(const std::string& job_id, const pb::JobGraph& graph, const Submitter& submitter) {
  if (!HasName(graph)) return;
  jobs_[job_id] = {graph.name(),         PlanOf(graph),
                   LibraryHashes(graph), FromProto(graph.settings()),
                   submitter.session,    graph.nodes(0).version_1_id().empty()};
}

}  // namespace millrace
