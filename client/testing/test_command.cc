#include "client/testing/test_command.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "client/commands/process.h"
#include "client/testing/test_case.h"

namespace millrace {
namespace {

struct CaseResult {
  enum class Outcome : uint8_t { kPassed, kFailed, kError };

  std::string folder;
  Outcome outcome = Outcome::kPassed;
  std::vector<std::string> report;
  Millis duration = 0ms;
};

using Outcome = CaseResult::Outcome;

// XML has no way to write a control character or a stray byte, which Sample spells out.
std::string XmlText(std::string_view line) {
  return absl::StrReplaceAll(Sample(line, line.size()),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string JUnitReport(const std::string& script, const std::vector<CaseResult>& results) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n",
      XmlText(script), results.size(), std::ranges::count(results, Outcome::kFailed, &CaseResult::outcome),
      std::ranges::count(results, Outcome::kError, &CaseResult::outcome));
  for (const CaseResult& result : results) {
    xml += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", XmlText(script),
                       XmlText(result.folder), std::chrono::duration<double>(result.duration).count());
    if (result.outcome != Outcome::kPassed) {
      const bool is_error = result.outcome == Outcome::kError;
      xml += fmt::format(R"(<{} message="{}">)", is_error ? "error" : "failure",
                         is_error ? XmlText(result.report[0]) : "the rows differ");
      for (const std::string& line : result.report) xml += XmlText(line) + "\n";
      xml += is_error ? "</error>" : "</failure>";
    }
    xml += "</testcase>\n";
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace

bool TestScript(const std::string& name, const std::vector<std::string>& scripts, const TestArguments& arguments,
                const Settings& settings) {
  LocalCluster cluster(settings, {}, {});
  std::optional<PlannedScript> script;
  std::vector<CaseResult> results;
  for (const std::string& folder : arguments.cases) {
    CaseResult& result = results.emplace_back(
        CaseResult{folder.size() > 1 && folder.ends_with('/') ? folder.substr(0, folder.size() - 1) : folder});
    const SteadyTime began = SteadyTime::Now();
    try {
      // A script that cannot be planned is an error of every case, so that the report says so too.
      if (!script) script.emplace(scripts, settings, PlannedScript::Catalogs::kOffline);
      result.report = RunTestCase(*script, result.folder, cluster);
      if (!result.report.empty()) result.outcome = Outcome::kFailed;
    } catch (const Error& error) {
      result.outcome = Outcome::kError;
      result.report = absl::StrSplit(Describe(error), '\n');
    }
    result.duration = SteadyTime::Now() - began;
    constexpr const char* kWords[] = {"ok", "FAILED", "ERROR"};
    WriteOutput(fmt::format("{:<6} {}\n", kWords[static_cast<size_t>(result.outcome)], result.folder));
    for (const std::string& line : result.report) WriteOutput("  " + line + "\n");
    if (StopSignal() != 0) break;
  }

  const auto passed = std::ranges::count(results, Outcome::kPassed, &CaseResult::outcome);
  WriteOutput(fmt::format("{} of {} {} passed\n", passed, arguments.cases.size(),
                          arguments.cases.size() == 1 ? "case" : "cases"));
  if (!arguments.junit_file.empty()) {
    const std::unique_ptr<FileWriter> file = LocalFileSystem().Create(LocalPath(arguments.junit_file));
    file->Write(JUnitReport(name, results));
    file->Close();
  }
  return std::cmp_equal(passed, arguments.cases.size());
}

}  // namespace millrace
