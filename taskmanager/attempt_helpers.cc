#include "taskmanager/attempt_helpers.h"

#include <fmt/format.h>

#include "core/check.h"
#include "core/settings/helper_settings.h"

namespace millrace {
namespace {

std::shared_ptr<const StoredCode> FetchCode(const pb::CodeFile& file, const WorkerOptions& worker,
                                            const std::function<bool()>& is_wanted) try {
  if (std::shared_ptr<const StoredCode> known = StoredCode::Find(file.digest())) return known;
  CHECK(worker.read_code != nullptr, "a job names a file that its job manager does not hold");
  StoredCode::Writer writer;
  while (writer.size() < file.size()) {
    if (!is_wanted()) throw TaskStopped();
    const std::string piece = worker.read_code(file.digest(), writer.size());
    if (piece.empty()) break;
    writer.Write(piece);
  }
  std::shared_ptr<const StoredCode> code = writer.Finish();
  if (code->digest() != file.digest()) throw Error(Fault::kTransient, "it was damaged on its way");
  return code;
} catch (const Error& error) {
  throw error.Within(fmt::format("cannot fetch {}", Sample(file.name())));
}

}  // namespace

functions::JobHelpers::Prepared PrepareHelperOf(const AttemptContext& attempt, functions::Language language,
                                                const std::function<bool()>& is_wanted) {
  functions::HelperSetup setup{
      .language = language,
      .settings = attempt.settings,
      .memory_bytes = functions::HelperMemoryOf(attempt.settings, attempt.budget.total_bytes()),
      .call_timeout = attempt.settings.Get(setting::kHelperCallTimeout),
      .job_id = attempt.connector.job_id,
      .attempt = attempt.connector.attempt};
  std::shared_ptr<void> reservation = attempt.budget.Reserve(setup.memory_bytes);
  if (!reservation) {
    throw Error(Fault::kEnvironment,
                fmt::format("the memory budget of {} MiB has no room for a {} process of {} MiB: such processes may "
                            "take three quarters of it together",
                            attempt.budget.total_bytes() >> 20, NameOf(language), setup.memory_bytes >> 20),
                fmt::format("raise millrace.memory.budget, or lower {}", setting::kHelperMemory.key));
  }
  for (const pb::CodeFile& file : attempt.graph().code()) {
    if (file.language() != static_cast<uint32_t>(language)) continue;
    setup.files.push_back({file.name(), FetchCode(file, attempt.worker, is_wanted)});
  }
  return {std::move(setup), std::move(reservation)};
}

}  // namespace millrace
