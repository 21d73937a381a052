#pragma once

#include <string>
#include <vector>

#include "client/commands/apply.h"
#include "client/commands/check.h"
#include "client/commands/servers.h"
#include "client/commands/state.h"
#include "client/infer/infer.h"
#include "client/output/printer.h"
#include "client/testing/test_command.h"
#include "jobmanager/job/job_status.h"

namespace millrace {

struct WrongUsage {
  std::string message;
};

struct Arguments {
  std::string command;     // Empty if all that was asked for, such as help, has been printed.
  std::string subcommand;  // The word after `jobs` or `state`.
  bool on_cluster = false;
  std::vector<std::string> definitions;  // As they were given. `server.settings` has them read.
  // From the flags that stand for settings, which override -D. CLI11 replaces all of `definitions` when it reads -D.
  std::vector<std::string> flag_settings;
  std::string file;
  std::string main_class;  // Of a file that is a jar.
  std::vector<std::string> program_arguments;
  std::vector<std::string> statements;
  std::string output = "table";
  std::string url = "http://127.0.0.1:8081";
  std::string log_level = "info";
  std::string log_format = "text";
  bool wait = false;
  int socket = -1;  // For `drive`.
  std::string job;
  SavepointRequest savepoint;
  uint32_t parallelism = 0;
  ServerArguments server;
  std::vector<std::string> init_files;
  std::vector<std::string> variables;
  std::vector<std::string> variable_files;
  bool shows_sql = false;
  ApplyArguments apply;
  StateArguments state;
  TestArguments test;
  CheckArguments check;
  InferArguments infer;

  OutputFormat Format() const {
    return output == "csv" ? OutputFormat::kCsv : output == "jsonl" ? OutputFormat::kJsonLines : OutputFormat::kTable;
  }
};

// Also sets up the log. Throws WrongUsage.
Arguments ParseCommandLine(int argc, char** argv);

}  // namespace millrace
