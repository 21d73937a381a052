#include "client/commands/state.h"

#include <fmt/format.h>

#include "client/commands/process.h"
#include "client/commands/script_runner.h"
#include "client/script/planned_script.h"
#include "connectors/kafka/login/kerberos_settings.h"
#include "core/settings/job_settings.h"
#include "core/settings/process_settings.h"
#include "core/settings/query_settings.h"
#include "core/time/datetime.h"
#include "jobmanager/gateway/job_statements.h"
#include "savepoints/edit/savepoint_writer.h"
#include "savepoints/flink/takeover.h"

namespace millrace {
namespace {

// As `jobs show` and the table `watermarks` write one.
std::optional<Watermark> ParseWatermark(const std::string& text) {
  if (text.empty()) return std::nullopt;
  if (text == "none") return kNoWatermark;
  if (const std::optional<Timestamp> time = ParseTimestamp(text)) return Watermark(time->ToMillis());
  throw Error(Fault::kQuery, fmt::format("'{}' is no watermark", Sample(text)),
              "give a time such as '2026-03-01 12:00:00', or none");
}

// Standard output has the path alone, as for `jobs stop`.
void ReportSavepoint(const std::vector<std::string>& changes, const std::string& path) {
  for (const std::string& change : changes) fmt::print(stderr, "{}\n", change);
  WriteOutput(path + "\n");
}

void ConfigureOutsideSystems(const Settings& settings) {
  ConfigureStorage(settings);
  connectors::kafka::ConfigureKerberos(settings);
}

}  // namespace

bool NamesSavepoint(const std::string& owner) {
  return owner.find('/') != std::string::npos ||
         std::ranges::any_of(LocalFileSystem().List(LocalPath(owner)),
                             [](const FileInfo& file) { return FileName(file.path).starts_with("manifest-"); });
}

std::string OpenStateScript(const std::string& option, const std::string& owner, const std::string& edits) {
  return fmt::format(
      "SET 'execution.runtime-mode' = 'batch'; CREATE CATALOG state WITH ('type' = 'state', '{}' = {}{}); USE CATALOG "
      "state;",
      option, QuoteString(owner), edits.empty() ? "" : ", 'edits' = " + QuoteString(edits));
}

int EditState(const StateArguments& arguments, const std::vector<std::string>& scripts, Settings settings) {
  const ScratchDirectory written_rows;
  const savepoints::SavepointEdit edit{StoragePath(arguments.owner), StoragePath(arguments.target), written_rows.path(),
                                       ParseWatermark(arguments.watermark),
                                       static_cast<size_t>(settings.Get(setting::kMemoryBudget))};
  {
    const std::unique_ptr<Engine> engine = StartLocalEngine(settings, {});
    ReadSavedState(edit.source, Storage());
    savepoints::RequireNewFolder(edit.target);
    std::vector<std::string> all{OpenStateScript("path", edit.source, edit.written_rows)};
    all.insert(all.end(), scripts.begin(), scripts.end());
    CatchStopSignals();
    if (const int status = ScriptRunner(*engine, {}).Run(all); status != 0) return status;
  }
  // A signal is how a job without an end is stopped, and its rows so far are no whole edit.
  if (StopSignal() != 0) return 128 + StopSignal();
  ReportSavepoint(savepoints::EditSavepoint(edit), edit.target);
  return 0;
}

void WriteNewState(const StateArguments& arguments, const std::vector<std::string>& scripts, const Settings& settings) {
  ConfigureOutsideSystems(settings);
  const PlannedScript script(scripts, settings, PlannedScript::Catalogs::kOnline);
  savepoints::WriteEmptySavepoint(*script.OnlyInsert().job, StoragePath(arguments.target));
  ReportSavepoint({}, StoragePath(arguments.target));
}

void TakeOverFromFlink(const StateArguments& arguments, const std::vector<std::string>& scripts,
                       const Settings& settings) {
  ConfigureOutsideSystems(settings);
  const PlannedScript script(scripts, settings, PlannedScript::Catalogs::kOnline);
  const bool is_dry_run = settings.Get(setting::kDryRun);
  const savepoints::FlinkTakeover takeover{.graph = *script.OnlyInsert().job,
                                           .statements = script.statements(),
                                           .settings = settings,
                                           .flink_savepoint = arguments.owner,
                                           .flink_folders = arguments.flink_folders,
                                           .target = is_dry_run ? "" : StoragePath(arguments.target)};
  const std::vector<std::string> matches = savepoints::TakeOver(takeover);
  if (!is_dry_run) return ReportSavepoint(matches, takeover.target);
  for (const std::string& match : matches) WriteOutput(match + "\n");
}

}  // namespace millrace
