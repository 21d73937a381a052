#include "client/commands/self_description.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/version.h"

namespace millrace {
namespace {

std::vector<const CLI::App*> CommandsOf(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

std::string Roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
}

void AddSections(const CLI::App& command, const std::string& name, std::string& page) {
  std::string usage = name;
  std::string options;
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    std::string names = option->get_name(true, true);
    if (option->get_positional()) {
      usage += option->get_required() ? " " + names : " [" + names + "]";
    } else if (option->get_expected_min() > 0) {
      names += " " + option->get_type_name();
    }
    const std::string& fallback = option->get_default_str();
    options += fmt::format(".TP\n.B {}\n{}.{}\n", Roff(names), Roff(option->get_description()),
                           fallback.empty() ? "" : Roff(" The default is " + fallback + "."));
  }
  page += fmt::format(".SS {}\n{}.\n{}", Roff(usage), Roff(command.get_description()), options);
  for (const CLI::App* inner : CommandsOf(command)) AddSections(*inner, name + " " + inner->get_name(), page);
}

// `inherited` are the flags of the commands above it.
void AddCases(const CLI::App& command, const std::string& name, std::vector<std::string> inherited,
              std::string& script) {
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& flag : option->get_lnames()) inherited.push_back("--" + flag);
    for (const std::string& flag : option->get_snames()) inherited.push_back("-" + flag);
  }
  std::vector<std::string> commands;
  for (const CLI::App* inner : CommandsOf(command)) {
    commands.push_back(inner->get_name());
    AddCases(*inner, name + " " + inner->get_name(),
             command.get_parent() != nullptr ? inherited : std::vector<std::string>(), script);
  }
  script +=
      fmt::format("    '{}') commands='{}' flags='{}' ;;\n", name, fmt::join(commands, " "), fmt::join(inherited, " "));
}

}  // namespace

std::string ManPage(const CLI::App& app) {
  std::string page = fmt::format(R"(.TH MILLRACE 1 "" "Millrace {}"
.SH NAME
millrace \- run Apache Flink SQL on Kafka
.SH SYNOPSIS
.B millrace
.I COMMAND
[\fIOPTION\fP]...
.SH COMMANDS
)",
                                 kVersion);
  for (const CLI::App* command : CommandsOf(app)) AddSections(*command, "millrace " + command->get_name(), page);
  return page + fmt::format(
                    ".SH ENVIRONMENT AND EXIT STATUS\n.nf\n{}\n.fi\n.SH SEE ALSO\nThe manual, which begins at\n"
                    ".IR /usr/share/doc/millrace/docs/index.md .\n",
                    Roff(app.get_footer()));
}

std::string BashCompletion(const CLI::App& app) {
  std::string cases;
  AddCases(app, "millrace", {}, cases);
  return fmt::format(R"(_millrace_describe() {{
  case $1 in
{}  esac
}}

_millrace() {{
  local name=millrace commands flags word current=${{COMP_WORDS[COMP_CWORD]}}
  _millrace_describe "$name"
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ -n $word && " $commands " == *" $word "* ]] || continue
    name+=" $word"
    _millrace_describe "$name"
  done
  [[ $current != -* ]] || commands=$flags
  COMPREPLY=($(compgen -W "$commands" -- "$current"))
}}

complete -o default -F _millrace millrace
)",
                     cases);
}

}  // namespace millrace
