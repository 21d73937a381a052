#include "client/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "client/commands/process.h"
#include "client/commands/self_description.h"
#include "core/log.h"
#include "core/settings/process_settings.h"
#include "core/version.h"

namespace millrace {
namespace {

constexpr const char* kFooter = R"(`millrace COMMAND --help` lists a command's options.

Environment:
  MILLRACE_JOBMANAGER    The cluster's REST address
  MILLRACE_TOKEN         Its token, for clients and the job manager
  MILLRACE_RPC_TOKEN     The token between its servers
  MILLRACE_READ_TOKEN    A token with which the job manager lets clients only watch
  MILLRACE_CA_FILE       The authorities that its certificate is checked against
  MILLRACE_SECRET_NAME   What ${secret:NAME} stands for in a table's options
  MILLRACE_SECRETS_DIR   A folder with a file for each such secret

Exit status: 0 success, 1 a failed statement, job or check, 2 wrong usage, 128 + N cut short by signal N.)";

const std::map<std::string, log::Level> kLogLevels{{"debug", log::Level::kDebug},
                                                   {"info", log::Level::kInfo},
                                                   {"warning", log::Level::kWarning},
                                                   {"error", log::Level::kError}};
const std::map<std::string, log::Format> kLogFormats{{"text", log::Format::kText}, {"json", log::Format::kJson}};

void AddSettings(CLI::App& command, Arguments& arguments) {
  command.add_option("-D", arguments.definitions, "Set a setting, as SET does")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void AddOutput(CLI::App& command, Arguments& arguments) {
  command.add_option("-o,--output", arguments.output, "How results are printed")
      ->check(CLI::IsMember({"table", "csv", "jsonl"}))
      ->capture_default_str();
}

void AddUrl(CLI::App& command, Arguments& arguments) {
  command.add_option("--jobmanager", arguments.url, "The job manager's REST address")
      ->type_name("URL")
      ->envname("MILLRACE_JOBMANAGER")
      ->capture_default_str();
  const auto add_file = [&](const char* flag, const std::string& key, const char* description) {
    const auto define = [&arguments, key](const std::string& path) {
      arguments.flag_settings.push_back(key + "=" + path);
    };
    command.add_option_function<std::string>(flag, define, description)->type_name("FILE");
  };
  add_file("--token-file", std::string(setting::kTokenFile.key),
           "Holds the cluster's token, in place of MILLRACE_TOKEN");
  add_file("--ca-file", std::string(setting::kTlsAuthorities.key),
           "The authorities to trust for https, in place of MILLRACE_CA_FILE");
}

void AddRestoring(CLI::App& command, std::vector<std::string>& definitions) {
  command
      .add_option_function<std::string>(
          "-s,--from-savepoint",
          [&](const std::string& path) { definitions.push_back("execution.state-recovery.path=" + path); },
          "Start from this savepoint or retained checkpoint")
      ->type_name("PATH")
      // As in -s "$(millrace jobs stop JOB)" when that has failed. The job would start afresh, and repeat its output.
      ->check([](const std::string& path) { return std::string(path.empty() ? "the path is empty" : ""); });
}

void AddConsents(CLI::App& command, std::vector<std::string>& definitions) {
  command.add_flag_callback(
      "-n,--drop-state", [&] { definitions.emplace_back("execution.state-recovery.ignore-unclaimed-state=true"); },
      "Drop the saved state that does not fit the job, and start its new state empty");
  command.add_flag_callback(
      "--trust-edits", [&] { definitions.emplace_back("millrace.state-recovery.trust-edits=true"); },
      "Keep saved state whose expression or filter has changed, and start new state empty");
}

void AddDryRun(CLI::App& command, std::vector<std::string>& definitions, const char* description) {
  command.add_flag_callback("--dry-run", [&] { definitions.emplace_back("millrace.dry-run=true"); }, description);
}

void AddVariables(CLI::App& command, Arguments& arguments) {
  command.add_option("--var", arguments.variables, "What ${var:NAME} stands for in the scripts")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_option("--vars", arguments.variable_files, "A file with a NAME=VALUE on each line")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

void AddStatements(CLI::App& command, Arguments& arguments, const char* description) {
  command.add_option("-e,--execute", arguments.statements, description)->type_name("SQL")->allow_extra_args(false);
}

void AddInitFiles(CLI::App& command, std::vector<std::string>& files, const char* description) {
  command.add_option("-i,--init", files, description)->type_name("FILE")->allow_extra_args(false);
}

CLI::App& AddScriptCommand(CLI::App& app, const char* name, const char* description, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("FILE", arguments.file, "A script, - for standard input, or the jar of a Java program");
  command.add_option("ARGUMENT", arguments.program_arguments, "For the program; two dashes end the flags before it");
  command.add_option("-c,--class", arguments.main_class, "The program's main class, if not that of its manifest");
  AddStatements(command, arguments, "Statements, run after FILE");
  AddVariables(command, arguments);
  AddInitFiles(command, arguments.init_files, "A script to run before FILE");
  AddRestoring(command, arguments.flag_settings);
  AddConsents(command, arguments.flag_settings);
  AddDryRun(command, arguments.flag_settings,
            "Start no job, and list the state that each would keep, start empty and drop");
  AddOutput(command, arguments);
  AddSettings(command, arguments);
  return command;
}

CLI::App& AddServerCommand(CLI::App& app, const char* name, const char* description, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("--bind", arguments.server.bind, "The address to listen on")->capture_default_str();
  command.add_option("--log-format", arguments.log_format, "Of the log on standard error")
      ->check(CLI::IsMember(kLogFormats))
      ->capture_default_str();
  command.add_option("--log-level", arguments.log_level, "The least that is logged")
      ->check(CLI::IsMember(kLogLevels))
      ->capture_default_str();
  AddSettings(command, arguments);
  return command;
}

void AddPort(CLI::App& command, const char* name, int& port, const char* description) {
  command.add_option(name, port, description)->check(CLI::Range(0, 65535).description(""))->capture_default_str();
}

void DefineInfer(CLI::App& app, InferArguments& infer) {
  CLI::App& command = *app.add_subcommand("infer", "Print the CREATE TABLE for a topic or a file, from a sample");
  CLI::Option* file = command.add_option("FILE", infer.path, "JSON lines, CSV or Avro, or a folder of such files");
  CLI::Option* topic = command.add_option("--topic", infer.topic, "A Kafka topic, in place of FILE")->excludes(file);
  command.add_option("--brokers", infer.brokers, "Of the topic")
      ->type_name("HOST:PORT")
      ->capture_default_str()
      ->needs(topic);
  command.add_option("--registry", infer.registry, "The schema registry of a topic in Avro")
      ->type_name("URL")
      ->needs(topic);
  command.add_option("--name", infer.table, "Of the table; that of the topic or file by default");
  command.add_option("--sample", infer.records, "How many records are read")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->capture_default_str();
  CLI::Option* header = command.add_flag_callback(
      "--header", [&] { infer.has_header = true; }, "The first line of a CSV file names the columns");
  command.add_flag_callback(
             "--no-header", [&] { infer.has_header = false; }, "The first line of a CSV file is a row")
      ->excludes(header);
  const auto take_options = [&](const std::vector<std::string>& options) {
    for (const std::string& option : options) {
      const size_t equals = option.find('=');
      if (equals == std::string::npos) throw CLI::ValidationError("--with takes KEY=VALUE");
      infer.options[option.substr(0, equals)] = option.substr(equals + 1);
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--with", take_options,
                                                     "An option of the table, such as for a login")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

// What every command takes that reads scripts.
void AddScriptOptions(CLI::App& command, Arguments& arguments, const char* about_init_files) {
  AddInitFiles(command, arguments.init_files, about_init_files);
  AddVariables(command, arguments);
  AddSettings(command, arguments);
}

void DefineApply(CLI::App& app, Arguments& arguments) {
  CLI::App& apply = *app.add_subcommand("apply", "Make a cluster run what the scripts say, by pipeline.name");
  apply.add_option("FILE", arguments.apply.files, "Scripts")->required();
  apply.add_flag("--rebuild", arguments.apply.rebuilds,
                 "If an edit cannot keep its state, replay its sources beside the running job");
  apply.add_flag("--prune", arguments.apply.prunes, "Stop, with a savepoint, each named job that no FILE has");
  apply.add_flag("--await-cluster", arguments.apply.awaits_cluster,
                 "Wait up to a minute for a job manager that is starting");
  AddDryRun(apply, arguments.flag_settings, "Change nothing, and print what would be done");
  AddConsents(apply, arguments.flag_settings);
  AddScriptOptions(apply, arguments, "A script that comes before each FILE");
  AddOutput(apply, arguments);
  AddUrl(apply, arguments);
}

void DefineTest(CLI::App& app, Arguments& arguments) {
  CLI::App& test = *app.add_subcommand("test", "Run a script on rows from files, and compare what it writes");
  test.add_option("FILE", arguments.file, "The script")->required();
  test.add_option("CASE", arguments.test.cases, "Folders with TABLE.csv for each source, and TABLE.expected.csv")
      ->required();
  test.add_option("--junit", arguments.test.junit_file, "Write a JUnit XML report")->type_name("FILE");
  AddScriptOptions(test, arguments, "A script that comes before FILE");
}

void DefineState(CLI::App& app, Arguments& arguments) {
  StateArguments& state = arguments.state;
  CLI::App& group = *app.add_subcommand("state", "Read state as tables, and write savepoints")->require_subcommand(1);

  CLI::App& query = *group.add_subcommand("query", "Run SQL on the state of a job or a savepoint");
  query.add_option("STATE", state.owner, "A job's name or id, or the path of a savepoint")->required();
  query.add_option("FILE", arguments.file, "A script; with neither that nor -e, the tables are listed");
  AddStatements(query, arguments, "Statements, run after FILE");
  AddOutput(query, arguments);
  AddUrl(query, arguments);

  CLI::App& edit = *group.add_subcommand("edit", "Write a new savepoint, with the rows that INSERTs give its tables");
  edit.add_option("SAVEPOINT", state.owner, "It is not changed")->required();
  edit.add_option("TARGET", state.target, "A new folder")->required();
  edit.add_option("FILE", arguments.file, "A script");
  AddStatements(edit, arguments, "Statements, run after FILE");
  edit.add_option("--watermark", state.watermark,
                  "Lower every later watermark to this time, or with none reset them all")
      ->type_name("TIME");

  CLI::App& empty = *group.add_subcommand("new", "Write a savepoint of a job that has read nothing, to be seeded");
  empty.add_option("FILE", arguments.file, "The job's script")->required();
  empty.add_option("TARGET", state.target, "A new folder")->required();

  CLI::App& flink = *group.add_subcommand("from-flink", "Write a savepoint with the state of one of Flink's");
  flink.add_option("FILE", arguments.file, "The script that Flink ran")->required();
  flink.add_option("SAVEPOINT", state.owner, "Flink's, canonical, on a local disk")->required();
  flink.add_option("TARGET", state.target, "A new folder");
  flink
      .add_option("--flink", state.flink_folders, "The installation of Flink, or a folder of its jars; may be repeated")
      ->type_name("FOLDER")
      ->envname("FLINK_HOME")
      ->allow_extra_args(false)
      ->required();
  AddDryRun(flink, arguments.flag_settings, "Write nothing, and list what would be matched");

  for (CLI::App* command : group.get_subcommands({}))
    AddScriptOptions(*command, arguments, "A script that comes before FILE");
}

void DefineTools(CLI::App& app, Arguments& arguments) {
  CLI::App& sql = *app.add_subcommand("sql", "Open a SQL shell, in this process or with --jobmanager on a cluster");
  AddInitFiles(sql, arguments.init_files, "A script to run first");
  AddVariables(sql, arguments);
  AddUrl(sql, arguments);
  sql.get_option("--jobmanager")->default_str("");
  AddSettings(sql, arguments);

  // Only the Python package runs it, so it is in no group, which hides it.
  CLI::App& drive = *app.add_subcommand("drive", "Serve the program that has started this process")->group("");
  drive.add_option("SOCKET", arguments.socket, "Its descriptor")->required();
  AddUrl(drive, arguments);
  AddSettings(drive, arguments);

  DefineInfer(app, arguments.infer);

  CLI::App& check =
      *app.add_subcommand("check", "Report what is wrong or unsupported in scripts, without running them");
  check.add_option("FILE", arguments.check.files, "Scripts, or - for standard input")->required();
  AddInitFiles(check, arguments.check.init_files, "A script that comes before each FILE");
  check.add_flag("--allow-libraries", arguments.check.allows_libraries,
                 "Load the libraries, jars and Python files of CREATE FUNCTION, which runs their code");
  AddVariables(check, arguments);
  AddSettings(check, arguments);
  DefineTest(app, arguments);
  DefineState(app, arguments);
}

void DefineCommands(CLI::App& app, Arguments& arguments) {
  ServerArguments& server = arguments.server;
  app.require_subcommand(0, 1);
  app.set_version_flag("--version",
                       fmt::format("millrace {}\nSQL of Apache Flink {}\nLibraries:{}", kVersion, kFlinkVersion,
                                   MILLRACE_LIBRARY_VERSIONS),
                       "Print the release, and that of Flink's SQL");

  CLI::App& run = AddScriptCommand(app, "run", "Run a script in this process", arguments);
  run.add_option("--data-dir", server.data_directory, "For working state; a temporary folder by default");

  CLI::App& submit = AddScriptCommand(app, "submit", "Run a script on a cluster", arguments);
  AddUrl(submit, arguments);
  submit.add_flag("--wait", arguments.wait, "Wait for each INSERT to end");

  DefineApply(app, arguments);
  DefineTools(app, arguments);

  CLI::App& manager = AddServerCommand(app, "jobmanager", "Start a cluster's job manager", arguments);
  AddPort(manager, "--rest-port", server.rest_port, "For clients");
  AddPort(manager, "--rpc-port", server.rpc_port, "For task managers");
  manager.add_option("--host", server.host, "The address at which a standby reaches this one while it leads");
  manager.add_flag("--allow-libraries", server.allows_libraries,
                   "Accept CREATE FUNCTION, which runs a client's code here and in the task managers");
  manager.add_option("--data-dir", server.data_directory, "For jobs and checkpoints; ./millrace-data by default");

  CLI::App& worker = AddServerCommand(app, "taskmanager", "Start one of a cluster's task managers", arguments);
  worker.add_option("--jobmanager", server.jobmanager, "The job manager's RPC address, or several with commas")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  worker.add_option("--slots", server.slots, "How many subtasks of a stage it takes; one for each core by default")
      ->check(CLI::Range(1, 32768).description(""));
  worker.add_option("--host", server.host, "The address at which other task managers reach this one");
  AddPort(worker, "--exchange-port", server.exchange_port, "For other task managers; 0 for any free port");
  worker.add_option("--data-dir", server.data_directory, "For working state; a temporary folder by default");

  CLI::App& jobs =
      *app.add_subcommand("jobs", "Watch and control a cluster's jobs")->require_subcommand(1)->fallthrough();
  AddUrl(jobs, arguments);
  AddOutput(*jobs.add_subcommand("list", "List the jobs"), arguments);
  CLI::App* show = jobs.add_subcommand("show", "Describe a job");
  show->add_option("JOB", arguments.job)->required();
  show->add_flag("--sql", arguments.shows_sql, "Print its SQL instead, with secrets masked");
  jobs.add_subcommand("dismiss", "Take a job that has ended off the list")
      ->add_option("JOB", arguments.job)
      ->required();
  jobs.add_subcommand("cancel", "End a job at once, and keep its last checkpoint for a time")
      ->add_option("JOB", arguments.job)
      ->required();
  CLI::App* rescale = jobs.add_subcommand("rescale", "Move a running job to another parallelism, with its state");
  rescale->add_option("JOB", arguments.job)->required();
  rescale->add_option("-p,--parallelism", arguments.parallelism, "In place of its parallelism.default")
      ->required()
      ->check(CLI::Range(1, 32768).description(""));
  CLI::App* stop = jobs.add_subcommand("stop", "Stop a job with a savepoint, and print its path");
  stop->add_flag("--drain", arguments.savepoint.drains, "First emit every open window, as if the input had ended");
  for (CLI::App* command : {stop, jobs.add_subcommand("savepoint", "Save a running job's state, and print the path")}) {
    command->add_option("JOB", arguments.job)->required();
    command->add_option("DIRECTORY", arguments.savepoint.directory,
                        "In which the job manager makes the savepoint's folder");
  }
  for (CLI::App* command : jobs.get_subcommands({})) {
    if (CLI::Option* job = command->get_option_no_throw("JOB"))
      job->description("Its name, its id, or the start of its id");
  }

  app.add_subcommand("completion", "Print the script that completes these commands in bash");
  app.add_subcommand("man", "Print the manual page, in roff");
  app.footer(kFooter);  // Last, or each command would inherit it.
}

Settings ReadSettings(const std::vector<std::string>& definitions) {
  Settings settings;
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    if (equals == std::string::npos) throw WrongUsage{"-D takes KEY=VALUE, not '" + Sample(definition) + "'"};
    try {
      if (auto warning = settings.Set(definition.substr(0, equals), definition.substr(equals + 1)))
        log::Warning("{}", *warning);
    } catch (const Error& error) {
      throw WrongUsage{Describe(error)};
    }
  }
  return settings;
}

}  // namespace

Arguments ParseCommandLine(int argc, char** argv) {
  CLI::App app("Millrace runs Apache Flink SQL.", "millrace");
  Arguments arguments;
  DefineCommands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Error& error) {
    if (error.get_exit_code() != 0) throw WrongUsage{error.what()};
    app.exit(error);
    return {};
  }
  if (app.get_subcommands().empty()) {
    throw WrongUsage{
        "name a command: run, submit, apply, sql, infer, check, test, state, jobmanager, taskmanager or jobs"};
  }
  const CLI::App& command = *app.get_subcommands()[0];
  const std::string& name = command.get_name();
  if (name == "completion" || name == "man") {
    WriteOutput(name == "man" ? ManPage(app) : BashCompletion(app));
    return {};
  }
  arguments.command = name;
  if (name == "jobs" || name == "state") arguments.subcommand = command.get_subcommands()[0]->get_name();
  arguments.on_cluster = name == "submit" || ((name == "sql" || name == "drive") && command.count("--jobmanager") > 0);
  if (name.ends_with("manager"))
    log::Configure(kLogLevels.at(arguments.log_level), kLogFormats.at(arguments.log_format));
  std::ranges::copy(arguments.flag_settings, std::back_inserter(arguments.definitions));
  arguments.server.settings = ReadSettings(arguments.definitions);
  arguments.server.security = Security::Take(arguments.server.settings);
  return arguments;
}

}  // namespace millrace
