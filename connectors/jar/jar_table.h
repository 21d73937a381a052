#pragma once

#include <string>
#include <vector>

#include "connectors/registry.h"
#include "functions/hosted/hosted_call.h"
#include "functions/hosted/hosted_function.h"

// Connectors and formats from users' jars. Their factories and all that these make run in a helper process. The planner
// asks its helper once, and keeps the answer in TableDefinition::from_jars, so describing the table needs no Java.
namespace millrace::connectors {

// Looks among the jars' factories for each connector or format of the table that is not built in. It leaves the table
// as it is where they have none either.
void FindInJars(TableDefinition& table, Role role, functions::FunctionInspector& inspector);
// Whether the error is for want of a connector or a format, which a jar might have.
bool MayBeInJar(const Error& error);

// What the helper has said of a connector or a format, for one role.
struct JarDescription {
  static JarDescription Parse(std::string_view answer);

  ChangelogMode changes = ChangelogMode::kAppend;
  std::vector<Field> metadata;
  bool bounded = false;
  bool has_enumerator = false;
  bool looks_up = false;
  bool commits = false;  // Whether it publishes when a checkpoint is complete.
  std::optional<uint32_t> parallelism;
  std::string why_no_scan;  // For a table that only lookup joins can read.
};

Connector JarConnector(const TableDefinition& table);
// In jar_source.cc and jar_sink.cc.
std::unique_ptr<TableSource> MakeJarSource(const TableDefinition& table, Options& options);
std::unique_ptr<TableSink> MakeJarSink(const TableDefinition& table, Options& options);

// The options that begin with the prefix, without it. Secrets may stand in those that are masked, and in `username`.
OptionMap ReadJarOptions(Options& options, std::string_view prefix);

}  // namespace millrace::connectors
