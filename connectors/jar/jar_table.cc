#include "connectors/jar/jar_table.h"

#include <fmt/format.h>

#include "connectors/description.h"
#include "connectors/jar/jar_part.h"
#include "core/error_codes.h"

namespace millrace::connectors {
namespace {

// The key of the option that names what is wanted.
std::string WantedOption(const Error& error) {
  const std::string& key = error.details().subject;
  if (error.details().code != ErrorCode::kBadOption) return "";
  // The built-in jdbc connector knows a database by its URL.
  if (key == "url") return error.fault() == Fault::kUnsupported ? "connector" : "";
  return key == "connector" || key == "format" || key.ends_with(".format") ? key : "";
}

// Empty if no jar has it.
std::string AskJars(const TableDefinition& table, Role role, const std::string& key,
                    functions::FunctionInspector& inspector) {
  const auto identifier = table.options.find(key);
  if (identifier == table.options.end()) return "";
  const bool is_format = key != "connector";
  Options options(table.options, role);
  const std::string prefix =
      is_format ? fmt::format("{}{}.", key.substr(0, key.rfind("format")), identifier->second) : "";
  Buffer question;
  question.AppendFixed(is_format);
  question.AppendFixed(role == Role::kSink);
  AppendJarTable(identifier->second, table, ReadJarOptions(options, prefix), question);
  return inspector.Ask(functions::Language::kJava, functions::Request::kDescribeTable, question.view());
}

}  // namespace

bool MayBeInJar(const Error& error) { return !WantedOption(error).empty(); }

void FindInJars(TableDefinition& table, Role role, functions::FunctionInspector& inspector) {
  for (;;) {
    std::string key;
    try {
      DescribeTable(table, role);
      return;
    } catch (const Error& error) {
      key = WantedOption(error);
    }
    if (key.empty() || table.from_jars.contains(key)) return;
    try {
      std::string answer = AskJars(table, role, key, inspector);
      if (answer.empty()) return;
      table.from_jars[key] = std::move(answer);
    } catch (const Error& error) {
      throw AboutTable(table, error);
    }
  }
}

JarDescription JarDescription::Parse(std::string_view answer) {
  ByteReader in(answer);
  JarDescription description{.changes = in.ReadFixed<ChangelogMode>()};
  const Type metadata = functions::ReadWireType(in);
  description.metadata.assign(metadata.children().begin(), metadata.children().end());
  for (bool* flag : {&description.bounded, &description.has_enumerator, &description.looks_up, &description.commits}) {
    *flag = in.ReadFixed<uint8_t>() != 0;
  }
  if (const auto parallelism = static_cast<uint32_t>(in.ReadVarint())) description.parallelism = parallelism;
  description.why_no_scan = in.ReadSized();
  return description;
}

Connector JarConnector(const TableDefinition& table) {
  return {.name = "jar",
          .source = MakeJarSource,
          .sink = MakeJarSink,
          .has_coordinator = JarDescription::Parse(table.from_jars.at("connector")).has_enumerator};
}

OptionMap ReadJarOptions(Options& options, std::string_view prefix) {
  OptionMap values = options.WithPrefix(prefix);
  for (auto& [name, value] : values) {
    const std::string key = fmt::format("{}{}", prefix, name);
    if (IsSecretKey(key) || key.ends_with("username")) options.AllowSecrets(key);
    value = *options.Text(key);
  }
  return values;
}

}  // namespace millrace::connectors
