#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "client/command_line.h"
#include "client/commands/drive.h"
#include "client/commands/java_program.h"
#include "client/commands/jobs.h"
#include "client/commands/process.h"
#include "client/commands/script_runner.h"
#include "client/script/variables.h"
#include "client/shell/line_editor.h"
#include "client/shell/shell.h"
#include "core/log.h"
#include "core/settings/job_settings.h"
#include "io/storage.h"
#include "jobmanager/ended_jobs.h"

namespace millrace {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

std::unique_ptr<Engine> StartEngine(const Arguments& arguments) {
  const ServerArguments& server = arguments.server;
  if (arguments.on_cluster) return ConnectToCluster(arguments.url, server.settings, server.security);
  ConfineOwnScripts(server);
  return StartLocalEngine(server.settings, server.data_directory);
}

ScriptRunner::Options RunnerOptions(const Arguments& arguments) {
  return {arguments.Format(), arguments.on_cluster, !arguments.on_cluster || arguments.wait};
}

Variables VariablesOf(const Arguments& arguments) { return {arguments.variable_files, arguments.variables}; }

// The init files, the file and the statements, in that order.
std::vector<std::string> ScriptsOf(const Arguments& arguments) {
  const Variables variables = VariablesOf(arguments);
  std::vector<std::string> scripts;
  for (const std::string& path : arguments.init_files) scripts.push_back(variables.ReadScript(path));
  if (!arguments.file.empty()) scripts.push_back(variables.ReadScript(arguments.file));
  for (const std::string& statements : arguments.statements)
    scripts.push_back(variables.Substitute(statements, "the statements"));
  return scripts;
}

int RunProgram(const Arguments& arguments) {
  if (!arguments.statements.empty()) throw WrongUsage{"a jar takes no -e"};
  if (!arguments.init_files.empty()) throw WrongUsage{"a jar takes no -i"};
  if (!arguments.variables.empty() || !arguments.variable_files.empty()) throw WrongUsage{"a jar takes no variables"};
  CatchStopSignals();
  const std::unique_ptr<Engine> engine = StartEngine(arguments);
  engine->BeginScript();
  return RunJavaProgram({arguments.file, arguments.main_class, arguments.program_arguments}, *engine,
                        RunnerOptions(arguments));
}

int RunScripts(Arguments arguments) {
  if (arguments.file.ends_with(".jar")) return RunProgram(arguments);
  if (!arguments.main_class.empty() || !arguments.program_arguments.empty()) {
    throw WrongUsage{"give one FILE: only a jar takes --class and further arguments"};
  }
  if (arguments.statements.empty() && arguments.file.empty()) {
    if (isatty(STDIN_FILENO) == 0) arguments.statements = {ReadScript("-")};
    if (arguments.statements.empty() || arguments.statements[0].empty()) throw WrongUsage{"give a FILE or -e SQL"};
  }
  const std::vector<std::string> scripts = ScriptsOf(arguments);
  CatchStopSignals();
  const std::unique_ptr<Engine> engine = StartEngine(arguments);
  engine->BeginScript();
  return ScriptRunner(*engine, RunnerOptions(arguments)).Run(scripts);
}

int RunSql(Arguments arguments) {
  const bool is_interactive = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
  if (!is_interactive) {
    arguments.statements = {ReadScript("-")};
    return RunScripts(arguments);
  }
  ShellOptions options{.cluster_url = arguments.on_cluster ? arguments.url : "", .settings = arguments.server.settings};
  options.init_scripts = ScriptsOf(arguments);
  CatchStopSignals();
  LineEditor::PrepareEnvironment();
  return RunShell(*StartEngine(arguments), options);
}

int RunInfer(const InferArguments& arguments) {
  if (arguments.path.empty() && arguments.topic.empty()) throw WrongUsage{"give a FILE or --topic NAME"};
  CatchStopSignals();
  WriteOutput(InferTable(arguments));
  return 0;
}

int RunApply(const Arguments& arguments) {
  const std::vector<std::string> init_scripts = ScriptsOf(arguments);
  const Variables variables = VariablesOf(arguments);
  std::vector<AppliedScript> scripts;
  for (const std::string& path : arguments.apply.files) {
    scripts.push_back({path, init_scripts});
    scripts.back().texts.push_back(variables.ReadScript(path));
  }
  CatchStopSignals();
  return ApplyScripts(
      scripts, arguments.apply, arguments.server.settings, arguments.Format(),
      [&](const Settings& settings) { return ConnectToCluster(arguments.url, settings, arguments.server.security); });
}

int RunTest(const Arguments& arguments) {
  const std::vector<std::string> scripts = ScriptsOf(arguments);
  CatchStopSignals();
  const bool has_passed = TestScript(arguments.file, scripts, arguments.test, arguments.server.settings);
  return StopSignal() != 0 ? 128 + StopSignal() : has_passed ? 0 : kFailed;
}

int QueryState(Arguments arguments) {
  if (arguments.file.empty() && arguments.statements.empty()) arguments.statements = {"SHOW TABLES"};
  std::vector<std::string> scripts = ScriptsOf(arguments);
  const std::string& owner = arguments.state.owner;
  arguments.on_cluster = !NamesSavepoint(owner);
  CatchStopSignals();
  const std::unique_ptr<Engine> engine = StartEngine(arguments);
  scripts.insert(scripts.begin(), arguments.on_cluster ? OpenStateScript("job", FindJobId(engine->ListJobs(), owner))
                                                       : OpenStateScript("path", StoragePath(owner)));
  return ScriptRunner(*engine, RunnerOptions(arguments)).Run(scripts);
}

int RunState(const Arguments& arguments) {
  const std::string& name = arguments.subcommand;
  const Settings& settings = arguments.server.settings;
  if (name == "query") return QueryState(arguments);
  if (name == "edit") {
    if (arguments.file.empty() && arguments.statements.empty() && arguments.state.watermark.empty())
      throw WrongUsage{"give a FILE, -e SQL or --watermark"};
    return EditState(arguments.state, ScriptsOf(arguments), settings);
  }
  if (arguments.state.target.empty() && !settings.Get(setting::kDryRun))
    throw WrongUsage{"give a TARGET, or --dry-run"};
  (name == "new" ? WriteNewState : TakeOverFromFlink)(arguments.state, ScriptsOf(arguments), settings);
  return 0;
}

void RunJobs(const Arguments& arguments) {
  const std::unique_ptr<Engine> engine = ConnectToCluster(arguments.url, {}, arguments.server.security);
  const std::string& name = arguments.subcommand;
  SavepointRequest savepoint = arguments.savepoint;
  savepoint.stops = name == "stop";
  if (name == "list") return ListJobs(*engine, arguments.Format());
  std::vector<JobInfo> jobs = engine->ListJobs();
  const auto is_running_namesake = [&](const JobInfo& job) {
    return job.name == arguments.job && !HasEnded(job.status);
  };
  const auto is_ended_namesake = [&](const JobInfo& job) { return job.name == arguments.job && HasEnded(job.status); };
  if (name == "dismiss" && std::ranges::any_of(jobs, is_ended_namesake)) std::erase_if(jobs, is_running_namesake);
  const std::string job = FindJobId(jobs, arguments.job);
  if (name == "show") ShowJob(*engine, job, arguments.shows_sql);
  if (name == "dismiss") engine->DismissJob(job);
  if (name == "stop" || name == "savepoint") SaveJob(*engine, job, savepoint);
  if (name == "rescale") RescaleJob(*engine, job, arguments.parallelism);
  if (name == "cancel") CancelJob(*engine, job);
}

int Dispatch(const Arguments& arguments) {
  const std::string& name = arguments.command;
  if (name == "run" || name == "submit") return RunScripts(arguments);
  if (name == "apply") return RunApply(arguments);
  if (name == "test") return RunTest(arguments);
  if (name == "state") return RunState(arguments);
  if (name == "sql") return RunSql(arguments);
  if (name == "infer") return RunInfer(arguments.infer);
  if (name == "check")
    return CheckFiles(arguments.check, arguments.server.settings, VariablesOf(arguments)) ? 0 : kFailed;
  if (name == "jobs") RunJobs(arguments);
  if (name == "drive") {
    CatchStopSignals();
    ServePythonProgram(*StartEngine(arguments), arguments.socket, arguments.on_cluster);
  }
  if (name.ends_with("manager")) {
    CatchStopSignals();
    if (name == "jobmanager") {
      RunJobManager(arguments.server);
    } else {
      RunTaskManager(arguments.server);
    }
  }
  return 0;
}

}  // namespace
}  // namespace millrace

// jemalloc's defaults hold on to so much freed memory that a process would overrun a small budget by half.
extern "C" const char* const malloc_conf = "percpu_arena:percpu,dirty_decay_ms:1000";

int main(int argc, char** argv) {
  // A closed pipe and a file that is too large become errors of the write, and do not end the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  millrace::RaiseDescriptorLimit();
  millrace::EnlargeFutexTable();
  try {
    return millrace::Dispatch(millrace::ParseCommandLine(argc, argv));
  } catch (const millrace::WrongUsage& usage) {
    fmt::print(stderr, "{}\nRun with --help for more information.\n", usage.message);
    return millrace::kWrongUsage;
  } catch (const millrace::OutputClosed&) {
    return 0;
  } catch (...) {
    millrace::log::Write(millrace::log::Level::kError, Describe(millrace::CurrentError()));
    return millrace::kFailed;
  }
}
