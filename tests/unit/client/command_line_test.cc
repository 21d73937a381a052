#include "client/command_line.h"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "core/log.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "io/directories.h"

namespace millrace {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kToken = "0123456789abcdef";

struct Flag {
  Words words;
  std::function<bool(const Arguments&)> has_effect;
};

struct Command {
  Words words;
  std::vector<Flag> flags;
};

// Whether a member of Arguments has the value.
#define GIVES(member, value) [](const Arguments& arguments) { return arguments.member == (value); }

std::vector<Command> Commands(const std::string& token_file) {
  const Flag define{{"-D", "parallelism.default=7"}, GIVES(server.settings.Get(setting::kParallelism), 7)};
  const Flag output{{"--output", "csv"}, GIVES(output, "csv")};
  const Flag execute{{"--execute", "SELECT 1"}, GIVES(statements, Words{"SELECT 1"})};
  const Flag savepoint{{"--from-savepoint", "saved"}, GIVES(server.settings.Get(setting::kRecoveryPath), "saved")};
  const Flag drop{{"--drop-state"}, GIVES(server.settings.Get(setting::kDropState), true)};
  const Flag trust{{"--trust-edits"}, GIVES(server.settings.Get(setting::kTrustEdits), true)};
  const Flag dry_run{{"--dry-run"}, GIVES(server.settings.Get(setting::kDryRun), true)};
  const Flag main_class{{"--class", "Job"}, GIVES(main_class, "Job")};
  const Flag init{{"--init", "a.sql"}, GIVES(init_files, Words{"a.sql"})};
  const Flag variable{{"--var", "a=b"}, GIVES(variables, Words{"a=b"})};
  const Flag variables{{"--vars", "a.env"}, GIVES(variable_files, Words{"a.env"})};
  const Flag data{{"--data-dir", "data"}, GIVES(server.data_directory, "data")};
  const Flag url{{"--jobmanager", "http://leader.invalid"}, GIVES(url, "http://leader.invalid")};
  const Flag token{{"--token-file", token_file}, GIVES(server.security.token, kToken)};
  const Flag authorities{{"--ca-file", "ca.pem"}, GIVES(server.security.authorities, "ca.pem")};
  const Flag bind{{"--bind", "::1"}, GIVES(server.bind, "::1")};
  const Flag host{{"--host", "here.invalid"}, GIVES(server.host, "here.invalid")};
  const Flag log_format{{"--log-format", "json"}, GIVES(log_format, "json")};
  const Flag log_level{{"--log-level", "error"}, GIVES(log_level, "error")};
  return {
      {{"run"},
       {define, output, execute, savepoint, drop, trust, dry_run, main_class, init, variable, variables, data}},
      {{"apply", "job.sql"},
       {define,
        output,
        drop,
        trust,
        dry_run,
        init,
        variable,
        variables,
        url,
        token,
        authorities,
        {{"--rebuild"}, GIVES(apply.rebuilds, true)},
        {{"--await-cluster"}, GIVES(apply.awaits_cluster, true)},
        {{"--prune"}, GIVES(apply.prunes, true)}}},
      {{"test", "job.sql", "case"},
       {define, init, variable, variables, {{"--junit", "a.xml"}, GIVES(test.junit_file, "a.xml")}}},
      {{"state", "query", "job"}, {define, output, execute, init, variable, variables, url, token, authorities}},
      {{"state", "edit", "saved", "new"},
       {define, execute, init, variable, variables, {{"--watermark", "none"}, GIVES(state.watermark, "none")}}},
      {{"submit"},
       {define,
        output,
        execute,
        savepoint,
        drop,
        trust,
        dry_run,
        main_class,
        init,
        variable,
        variables,
        url,
        token,
        authorities,
        {{"--wait"}, GIVES(wait, true)}}},
      {{"sql"}, {define, url, token, authorities, init, variable, variables}},
      {{"check", "job.sql"},
       {define,
        variable,
        variables,
        {{"--init", "a.sql"}, GIVES(check.init_files, Words{"a.sql"})},
        {{"--allow-libraries"}, GIVES(check.allows_libraries, true)}}},
      {{"infer", "--topic", "t"},
       {{{"--brokers", "b.invalid:1"}, GIVES(infer.brokers, "b.invalid:1")},
        {{"--registry", "http://r.invalid"}, GIVES(infer.registry, "http://r.invalid")},
        {{"--name", "n"}, GIVES(infer.table, "n")},
        {{"--sample", "5"}, GIVES(infer.records, 5U)},
        {{"--header"}, GIVES(infer.has_header, true)},
        {{"--no-header"}, GIVES(infer.has_header, false)},
        {{"--with", "k=v"}, GIVES(infer.options.contains("k"), true)}}},
      {{"jobmanager"},
       {define,
        data,
        bind,
        host,
        log_format,
        log_level,
        {{"--rest-port", "1"}, GIVES(server.rest_port, 1)},
        {{"--rpc-port", "2"}, GIVES(server.rpc_port, 2)},
        {{"--allow-libraries"}, GIVES(server.allows_libraries, true)}}},
      {{"taskmanager"},
       {define,
        data,
        bind,
        host,
        log_format,
        log_level,
        {{"--jobmanager", "leader.invalid:1"}, GIVES(server.jobmanager, "leader.invalid:1")},
        {{"--slots", "3"}, GIVES(server.slots, 3U)},
        {{"--exchange-port", "4"}, GIVES(server.exchange_port, 4)}}},
      {{"jobs", "list"}, {url, token, authorities, output}},
      {{"jobs", "stop", "id"}, {url, token, authorities, {{"--drain"}, GIVES(savepoint.drains, true)}}},
      {{"jobs", "rescale", "id", "--parallelism", "2"}, {url, token, authorities}},
  };
}

Arguments Parse(std::initializer_list<Words> parts) {
  Words words{"millrace"};
  for (const Words& part : parts) std::ranges::copy(part, std::back_inserter(words));
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  return ParseCommandLine(static_cast<int>(argv.size()), argv.data());
}

class CommandLine : public testing::Test {
 protected:
  CommandLine() { std::ofstream(token_file_) << kToken; }
  ~CommandLine() override { log::Configure(log::Level::kWarning, log::Format::kBare); }

  TemporaryDirectory folder_;
  std::string token_file_ = folder_.path() + "/token";
};

TEST_F(CommandLine, EachPairOfFlagsTakesEffectOrIsRefused) {
  std::set<std::string> refused;
  for (const Command& command : Commands(token_file_)) {
    for (const Flag& first : command.flags) {
      EXPECT_FALSE(first.has_effect(Parse({command.words}))) << first.words[0];
      for (const Flag& second : command.flags) {
        if (&first == &second) continue;
        const std::string pair = fmt::format("{} {} {}", command.words[0], first.words[0], second.words[0]);
        try {
          const Arguments arguments = Parse({command.words, first.words, second.words});
          EXPECT_TRUE(first.has_effect(arguments) && second.has_effect(arguments)) << pair;
        } catch (const WrongUsage&) {
          refused.insert(pair);
        }
      }
    }
  }
  EXPECT_THAT(refused, testing::ElementsAre("infer --header --no-header", "infer --no-header --header"));
}

TEST_F(CommandLine, ThePairsLeaveOutNoFlagThatHelpLists) {
  for (const Command& command : Commands(token_file_)) {
    Words tried = command.words;
    tried.insert(tried.end(), {"--help", "--version"});  // These print something, and end the command.
    for (const Flag& flag : command.flags) tried.push_back(flag.words[0]);
    testing::internal::CaptureStdout();
    Parse({command.words, {"--help"}});
    const Words help = absl::StrSplit(testing::internal::GetCapturedStdout(), absl::ByAnyChar(" ,\n"));
    EXPECT_THAT(help, testing::Contains("--help"));
    for (const std::string& word : help) {
      if (!word.starts_with("--")) continue;
      EXPECT_THAT(tried, testing::Contains(word)) << command.words[0];
    }
  }
}

TEST_F(CommandLine, AFlagOverridesItsSettingInEitherOrder) {
  const Words setting{"-Dmillrace.dry-run=false"};
  EXPECT_TRUE(Parse({{"run", "--dry-run"}, setting}).server.settings.Get(setting::kDryRun));
  EXPECT_TRUE(Parse({{"run"}, setting, {"--dry-run"}}).server.settings.Get(setting::kDryRun));
}

}  // namespace
}  // namespace millrace
