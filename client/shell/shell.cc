#include "client/shell/shell.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "client/commands/process.h"
#include "client/commands/progress.h"
#include "client/shell/line_editor.h"
#include "client/shell/live_table.h"
#include "client/shell/terminal.h"
#include "core/log.h"
#include "core/settings/query_settings.h"
#include "core/version.h"
#include "planner/parser/parser.h"
#include "planner/parser/split_script.h"

namespace millrace {
namespace {

using Kind = PlannedStatement::Kind;

constexpr Millis kBetweenHeartbeats = 5s;
constexpr Millis kTimeForLastCheckpoint = 5s;

constexpr std::string_view kHelp = R"(A statement ends with a semicolon, and may take several lines.

  SHOW TABLES;  DESCRIBE t;  EXPLAIN SELECT ...;  SHOW JOBS;  STOP JOB 'id';
  SET 'sql-client.execution.result-mode' = 'changelog';   every change, not a live table

  Tab      complete a keyword, table or column    Up, Ctrl-R    earlier statements
  Ctrl-C   stop the query, or drop the line       Ctrl-D, quit  leave
  clear    clear the screen

`millrace infer` writes the CREATE TABLE for a topic or a file.
)";

std::string HistoryPath() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state != '\0') {
    return fmt::format("{}/millrace/history", state);
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? fmt::format("{}/.local/state/millrace/history", home) : "";
}

// If so, a word after the text would begin a statement of its own.
bool EndsStatement(const std::string& text) {
  if (ScriptQuits(text + "\nx")) return true;
  const std::vector<ScriptStatement> statements = SplitScript(text + "\nx");
  return !statements.empty() && statements.back().offset == text.size() + 1;
}

std::string CommandIn(std::string line) {
  absl::StripAsciiWhitespace(&line);
  if (line.ends_with(';')) line.pop_back();
  return absl::AsciiStrToLower(line);
}

class Shell {
 public:
  Shell(Engine& engine, const ShellOptions& options)
      : engine_(engine), options_(options), settings_(options.settings) {}

  int Run() {
    RunStatement({"RESET"}, false);  // Opens the session, so that a cluster out of reach is reported at once.
    for (const std::string& script : options_.init_scripts) RunScript(script, false);
    WriteOutput(fmt::format("Millrace {}, {}. End a statement with a semicolon, or type help.\n", kVersion,
                            is_local() ? "in this process" : "on " + options_.cluster_url));
    LineEditor editor(HistoryPath(), {[this](const std::string& line, size_t cursor) { return Complete(line, cursor); },
                                      [this] { KeepAlive(); }});
    while (StopSignal() != SIGTERM && TakeLine(editor)) continue;
    StopOwnJobs();
    return StopSignal() == SIGTERM ? 128 + SIGTERM : 0;
  }

 private:
  bool is_local() const { return options_.cluster_url.empty(); }

  // Returns false to leave.
  bool TakeLine(LineEditor& editor) {
    ForgetInterrupt();
    if (pending_.empty()) ReportEndedJobs();
    const std::optional<std::string> line = editor.Read(pending_.empty() ? "millrace> " : "       -> ");
    if (!line) {
      WriteOutput("\n");
      pending_.clear();
      return StopSignal() == SIGINT;
    }
    const std::string command = pending_.empty() ? CommandIn(*line) : "";
    if (command == "quit" || command == "exit") return false;
    if (command == "help" || command == "clear") {
      WriteOutput(command == "help" ? kHelp : "\x1b[H\x1b[2J");
      return true;
    }
    pending_ += *line;
    if (!EndsStatement(pending_)) return true;
    std::string script = std::exchange(pending_, {});
    absl::StripTrailingAsciiWhitespace(&script);
    if (!script.empty()) editor.Remember(script);
    try {
      RunScript(script, true);
    } catch (const Error& error) {
      Progress::Hide();
      log::Write(log::Level::kError, Describe(error));
    }
    return !ScriptQuits(script);
  }

  std::vector<std::string> Complete(const std::string& line, size_t cursor) try {
    return engine_.Complete(pending_ + line, pending_.size() + cursor);
  } catch (const Error& error) {
    WriteOutput("\n");
    log::Warning("{}", error.what());
    return {};
  }

  void KeepAlive() {
    if (SteadyTime::Now() < next_heartbeat_) return;
    engine_.KeepAlive();
    next_heartbeat_ = SteadyTime::Now() + kBetweenHeartbeats;
  }

  void RunScript(const std::string& script, bool confirms) {
    const HiddenTyping hidden;
    for (const ScriptStatement& statement : SplitScript(script)) {
      if (StopSignal() == 0) RunStatement(statement, confirms);
    }
  }

  void RunStatement(const ScriptStatement& statement, bool confirms) {
    const std::unique_ptr<Statement> running = engine_.Execute(statement.text, statement.first_line);
    ResultPage page;
    while (page.state == ResultPage::State::kNotReady) {
      if (StopSignal() != 0) return WriteOutput("Cancelled.\n");
      page = running->Next();
    }
    for (const std::string& warning : page.header.warnings) log::Warning("{}", warning);
    if (page.header.kind == Kind::kInsert) return FollowInsert(page.header);
    if (page.header.kind != Kind::kDone) return ShowResult(*running, std::move(page));
    FollowResultMode(statement.text);
    if (confirms) WriteOutput("OK\n");
  }

  void FollowResultMode(const std::string& sql) {
    const planner::ast::Statement statement = planner::Parse(sql);
    const auto* set = std::get_if<planner::ast::Set>(&statement.body);
    if (set != nullptr && set->option && set->option->key.text == setting::kResultMode.key)
      settings_.Set(setting::kResultMode.key, set->option->value);
    const auto* reset = std::get_if<planner::ast::Reset>(&statement.body);
    if (reset != nullptr && (!reset->key || reset->key->text == setting::kResultMode.key))
      settings_ = options_.settings;
  }

  void ShowResult(Statement& statement, ResultPage page) {
    const ResultHeader header = page.header;
    const bool is_live = header.updates && settings_.Get(setting::kResultMode) == "table";
    const std::unique_ptr<Printer> printer =
        is_live ? MakeLiveTablePrinter(header) : MakePrinter(OutputFormat::kTable, header);
    Progress progress(engine_, header.job_id);
    bool has_rows = false;
    Buffer text;
    for (; page.state != ResultPage::State::kEnd && StopSignal() == 0; page = statement.Next()) {
      has_rows |= page.rows.rows > 0;
      printer->Print(page.rows, text);
      if (text.size() > 0) Progress::Hide();
      WriteOutput(text.view());
      text.Clear();
      if (!header.job_id.empty() && page.rows.rows == 0 && !(is_live && has_rows)) progress.Update();
    }
    Progress::Hide();
    printer->Finish(text);
    if (page.state != ResultPage::State::kEnd) text.Append("Cancelled.\n");
    WriteOutput(text.view());
  }

  // Waits for an INSERT over bounded input that runs in this process, as `run` does.
  void FollowInsert(const ResultHeader& insert) {
    if (is_local()) own_jobs_.push_back(insert.job_id);
    if (!is_local() || !insert.is_bounded) return WriteOutput(fmt::format("Job {} has started.\n", insert.job_id));
    Progress progress(engine_, insert.job_id);
    while (!HasEnded(engine_.AwaitJob(insert.job_id).status)) {
      if (StopSignal() != 0) engine_.CancelJob(insert.job_id, 0ms);
      progress.Update();
    }
    Progress::Hide();
    ReportEndedJobs();
  }

  void ReportEndedJobs() {
    if (own_jobs_.empty()) return;
    for (const JobInfo& job : engine_.ListJobs()) {
      if (!HasEnded(job.status) || std::erase(own_jobs_, job.id) == 0) continue;
      WriteOutput(fmt::format("Job {} is {}.\n", job.id, NameOf(job.status)));
      if (job.status == JobStatus::kFailed) log::Write(log::Level::kError, Describe(job.failures.back().error));
    }
  }

  void StopOwnJobs() {
    ReportEndedJobs();
    for (const std::string& job : own_jobs_) engine_.CancelJob(job, kTimeForLastCheckpoint);
    for (const std::string& job : own_jobs_) {
      while (!HasEnded(engine_.AwaitJob(job).status)) continue;
    }
    ReportEndedJobs();
  }

  Engine& engine_;
  const ShellOptions& options_;
  Settings settings_;    // Only for the result mode.
  std::string pending_;  // The lines of a statement that has not ended.
  std::vector<std::string> own_jobs_;
  SteadyTime next_heartbeat_;
};

}  // namespace

int RunShell(Engine& engine, const ShellOptions& options) { return Shell(engine, options).Run(); }

}  // namespace millrace
