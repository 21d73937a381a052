#include "savepoints/flink/flink_savepoint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "core/data/type.h"
#include "core/error.h"
#include "core/process/installation.h"
#include "functions/hosted/helper_setup.h"
#include "io/child_process.h"
#include "io/file.h"

namespace millrace::savepoints {
namespace {

std::string ClassPathOf(const std::vector<std::string>& folders) {
  std::vector<std::string> parts{PrivateLibraryFolder() + "/java/millrace-takeover.jar"};
  for (const std::string& given : folders) {
    const std::string folder = LocalPath(given);
    if (!LocalFileSystem().Stat(folder))
      throw Error(Fault::kEnvironment, fmt::format("there is no Flink at {}", folder));
    parts.push_back(folder + (LocalFileSystem().Stat(folder + "/lib") ? "/lib/*" : "/*"));
  }
  return fmt::to_string(fmt::join(parts, ":"));
}

// Flink needs the settings that were given with -D as it does those of the script.
void WriteStatements(const FlinkTakeover& takeover, const std::string& folder) {
  std::vector<std::string> statements;
  for (const auto& [key, value] : takeover.settings.entries()) {
    if (key.starts_with("table."))
      statements.push_back(fmt::format("SET {} = {}", QuoteString(key), QuoteString(value)));
  }
  statements.insert(statements.end(), takeover.statements.begin(), takeover.statements.end());
  for (size_t number = 0; number < statements.size(); ++number) {
    LocalFileSystem().CreateIfAbsent(fmt::format("{}/statement-{}", folder, number), statements[number]);
  }
}

// What the child prints is Flink's log, of which only the end is of use, and only if the child dies.
void RunToItsEnd(std::span<const std::string> command) {
  constexpr size_t kKeptBytes = 1000;
  const ChildProcess child(command);
  std::string printed;
  for (std::optional<ChildProcess::Ending> ending; !ending;) {
    std::array waited{pollfd{child.output(), POLLIN}, pollfd{child.errors(), POLLIN}};
    poll(waited.data(), waited.size(), /*timeout=*/50);
    ending = child.FindEnding();
    std::array<char, 4096> bytes{};
    for (const pollfd& stream : waited) {
      for (ssize_t count = 0; (count = read(stream.fd, bytes.data(), bytes.size())) > 0;) {
        printed.append(bytes.data(), count).erase(0, printed.size() - std::min(printed.size(), kKeptBytes));
      }
    }
    if (ending && (ending->exit_status != 0 || ending->signal != 0)) {
      throw Error(Fault::kEnvironment, "Java has ended without reading the savepoint: " + Sample(printed, kKeptBytes),
                  "--flink names the installation of Flink 2 that ran the job");
    }
  }
}

}  // namespace

uint64_t FlinkOperator::EntriesOf(const std::string& state) const {
  return keyed.contains(state) ? keyed.at(state).at("entries").get<uint64_t>() : 0;
}

void FlinkOperator::ForEach(const std::string& state, absl::FunctionRef<void(const FlinkEntry&)> visit) const {
  if (!keyed.contains(state)) return;
  std::ifstream file(folder + "/" + keyed.at(state).at("file").get<std::string>());
  uint64_t entries = 0;
  for (std::string line; std::getline(file, line); ++entries) {
    const Json parts = Json::parse(line);
    visit({parts[0], parts[1], parts[2], parts[3],
           parts[4].is_null() ? std::nullopt : std::optional(WallTime(parts[4].get<int64_t>()))});
  }
  if (entries != EntriesOf(state))
    throw Error(Fault::kEnvironment, fmt::format("the temporary copy of {} is cut short", name));
}

FlinkSavepoint::FlinkSavepoint(const FlinkTakeover& takeover) {
  const std::string& folder = folder_.path();
  WriteStatements(takeover, folder);
  RunToItsEnd(std::array<std::string, 8>{functions::FindJava(), "--add-opens=java.base/java.lang=ALL-UNNAMED",
                                         "--add-opens=java.base/java.util=ALL-UNNAMED", "-cp",
                                         ClassPathOf(takeover.flink_folders), "millrace.takeover.Main",
                                         LocalPath(takeover.flink_savepoint), folder});
  FileSystem& files = LocalFileSystem();
  if (files.Stat(folder + "/error")) {
    throw Error(Fault::kEnvironment, "Flink " + Sample(files.ReadAll(folder + "/error"), 1000),
                "--flink names the installation of Flink 2 that ran the job, with its connectors");
  }
  plan_ = Json::parse(files.ReadAll(folder + "/plan.json"));
  const Json savepoint = Json::parse(files.ReadAll(folder + "/savepoint.json"));
  has_stopped_job_ = savepoint.at("action") != "NONE";
  for (const Json& each : savepoint.at("operators")) {
    operators_.push_back({each.at("name"), each.at("lists"), each.at("keyed"), each.at("earliest_timer"), folder});
  }
}

}  // namespace millrace::savepoints
