#include "functions/manual.h"

#include <fmt/format.h>

#include "functions/aggregates/aggregates.h"
#include "functions/registry.h"

namespace millrace {
namespace {

constexpr std::string_view kIntroduction = R"(# Built-in functions

<!-- Generated from the registry. To update it: MILLRACE_UPDATE_DOCS=1 build/functions_tests -->

These have Flink's names, types and results. Unless its entry says otherwise, a function gives NULL if an argument is
NULL, and an aggregate skips such a row. Positions count characters, from 1. To add your own, see
[user-defined functions](user-functions.md).
)";

std::string Heading(std::string_view title) {
  return fmt::format("\n## {}\n\n| Function | Result |\n| --- | --- |\n", title);
}

std::string Row(std::string_view usage, std::string_view description) {
  std::string code;
  for (const char c : usage) code += c == '|' ? "\\|" : std::string(1, c);
  return fmt::format("| `{}` | {} |\n", code, description);
}

}  // namespace

std::string FunctionManual() {
  std::string page(kIntroduction);
  std::string_view section;
  for (const functions::Function& function : functions::Registry::BuiltIn().functions()) {
    if (std::exchange(section, function.section()) != function.section()) page += Heading(section);
    std::string description(function.description());
    for (const std::string_view alias : function.aliases()) description += fmt::format(" Also `{}`.", alias);
    page += Row(function.usage(), description);
  }
  page += Heading("Aggregates");
  for (const functions::Aggregate& aggregate : functions::BuiltInAggregates())
    page += Row(aggregate.usage, aggregate.description);
  return page;
}

}  // namespace millrace
