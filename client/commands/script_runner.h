#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/commands/progress.h"
#include "client/engine.h"
#include "client/output/printer.h"

namespace millrace {

// Runs a script's statements in order for `run` and `submit`, and prints their results.
class ScriptRunner {
 public:
  struct Options {
    OutputFormat format = OutputFormat::kTable;
    // The jobs outlive this process, so their ids are printed, and a signal leaves them running.
    bool is_cluster = false;
    // For each bounded INSERT before the next statement, and for every job at the end.
    bool waits = true;
  };

  ScriptRunner(Engine& engine, Options options) : engine_(engine), options_(options) {}

  // Returns the exit status. Throws what a statement or a job fails with.
  int Run(const std::vector<std::string>& scripts);
  // Ends as Run does, after INSERTs that something else has started.
  int Finish(const std::vector<ResultHeader>& inserts);

 private:
  void RunStatement(const ScriptStatement& statement);
  void PrintResult(Statement& statement, ResultPage page);
  void Await(const std::vector<ResultHeader>& jobs);
  // Throws if an INSERT that runs in the background has failed.
  void CheckOtherJobs(const std::string& current);
  void ShowProgress();
  bool HasEndedWell(const std::string& id);
  void Stop(const ResultHeader& job);

  Engine& engine_;
  Options options_;
  Progress progress_{engine_};
  std::vector<ResultHeader> background_jobs_;
  size_t turn_ = 0;
  bool was_cut_short_ = false;
};

}  // namespace millrace
