#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <ranges>

#include "client/command_line.h"
#include "client/commands/drive.h"
#include "client/commands/java_program.h"
#include "client/commands/jobs.h"
#include "client/commands/process.h"
#include "client/commands/script_runner.h"
#include "client/shell/line_editor.h"
#include "client/shell/shell.h"
#include "core/log.h"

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

int RunProgram(const Arguments& arguments) {
  if (!arguments.statements.empty()) throw WrongUsage{"a jar takes no -e"};
  if (!arguments.init_files.empty()) throw WrongUsage{"a jar takes no -i"};
  CatchStopSignals();
  const std::unique_ptr<Engine> engine = StartEngine(arguments);
  engine->BeginScript();
  return RunJavaProgram({arguments.file, arguments.main_class, arguments.program_arguments}, *engine,
                        RunnerOptions(arguments));
}

int RunScripts(const Arguments& arguments) {
  if (arguments.file.ends_with(".jar")) return RunProgram(arguments);
  if (!arguments.main_class.empty() || !arguments.program_arguments.empty()) {
    throw WrongUsage{"give one FILE: only a jar takes --class and further arguments"};
  }
  std::vector<std::string> scripts = arguments.statements;
  if (scripts.empty() && arguments.file.empty() && isatty(STDIN_FILENO) != 0) throw WrongUsage{"give a FILE or -e SQL"};
  if (scripts.empty() || !arguments.file.empty())
    scripts.insert(scripts.begin(), ReadScript(arguments.file.empty() ? "-" : arguments.file));
  if (arguments.statements.empty() && arguments.file.empty() && scripts[0].empty())
    throw WrongUsage{"give a FILE or -e SQL"};
  for (const std::string& path : arguments.init_files | std::views::reverse)
    scripts.insert(scripts.begin(), ReadScript(path));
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
  for (const std::string& path : arguments.init_files) options.init_scripts.push_back(ReadScript(path));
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

void RunJobs(const Arguments& arguments) {
  const std::unique_ptr<Engine> engine = ConnectToCluster(arguments.url, {}, arguments.server.security);
  const std::string& name = arguments.subcommand;
  SavepointRequest savepoint = arguments.savepoint;
  savepoint.stops = name == "stop";
  if (name == "list") return ListJobs(*engine, arguments.Format());
  const std::string job = FindJobId(*engine, arguments.job);
  if (name == "show") ShowJob(*engine, job);
  if (name == "stop" || name == "savepoint") SaveJob(*engine, job, savepoint);
  if (name == "rescale") RescaleJob(*engine, job, arguments.parallelism);
  if (name == "cancel") CancelJob(*engine, job);
}

int Dispatch(const Arguments& arguments) {
  const std::string& name = arguments.command;
  if (name == "run" || name == "submit") return RunScripts(arguments);
  if (name == "sql") return RunSql(arguments);
  if (name == "infer") return RunInfer(arguments.infer);
  if (name == "check") return CheckFiles(arguments.check, arguments.server.settings) ? 0 : kFailed;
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
