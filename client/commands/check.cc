#include "client/commands/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/commands/process.h"
#include "core/error.h"
#include "core/text/utf8.h"
#include "planner/check.h"

namespace millrace {
namespace {

constexpr const char* kSeverities[] = {"error", "warning", "note"};

struct Script {
  std::string path;
  std::string text;
};

std::string Format(const Script& script, const Finding& finding) {
  const std::string_view before = std::string_view(script.text).substr(0, finding.offset);
  return fmt::format("{}:{}:{}: {}: {}\n{}", script.path, std::ranges::count(before, '\n') + 1,
                     utf8::CountCodePoints(before.substr(before.rfind('\n') + 1)) + 1,
                     kSeverities[static_cast<size_t>(finding.severity)], finding.message,
                     finding.hint.empty() ? "" : fmt::format("  hint: {}\n", finding.hint));
}

}  // namespace

bool CheckFiles(const CheckArguments& arguments, const Settings& settings, const Variables& variables) {
  std::vector<Script> inits;
  for (const std::string& path : arguments.init_files) inits.push_back({path, variables.ReadScript(path)});
  std::set<std::string> printed;  // What is wrong with an init file is said once.
  size_t failed = 0;
  size_t incomplete = 0;
  for (const std::string& path : arguments.files) {
    std::vector<Script> scripts = inits;
    try {
      scripts.push_back({path, variables.ReadScript(path)});
    } catch (const Error& error) {
      WriteOutput(fmt::format("{}: error: {}\n", path, error.what()));
      ++failed;
      continue;
    }
    std::vector<std::string_view> texts;
    for (const Script& script : scripts) texts.emplace_back(script.text);
    const std::vector<Finding> findings = CheckScripts(texts, settings, arguments.allows_libraries);
    for (const Finding& finding : findings) {
      const auto [text, is_new] = printed.insert(Format(scripts[finding.script], finding));
      if (is_new) WriteOutput(*text);
    }
    const auto has = [&](Finding::Severity severity) {
      return std::ranges::count(findings, severity, &Finding::severity) > 0;
    };
    if (has(Finding::Severity::kError)) {
      ++failed;
    } else {
      incomplete += has(Finding::Severity::kNote);
    }
  }
  const size_t count = arguments.files.size();
  WriteOutput(fmt::format("{} of {} {} passed{}\n", count - failed - incomplete, count,
                          count == 1 ? "script" : "scripts",
                          incomplete > 0 ? fmt::format(", and {} could be checked only in part", incomplete) : ""));
  return failed == 0;
}

}  // namespace millrace
