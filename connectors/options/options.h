#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/task_lease.h"
#include "core/error.h"
#include "core/settings/settings.h"
#include "core/warning.h"

namespace millrace::connectors {

// How a statement uses a table. One table may hold the options of both roles.
enum class Role : uint8_t { kSource, kSink };

// Reads the options of one table. An option is known if something asks for it, so code must ask for every option
// that it accepts, whether or not it needs the value. Errors name the option and never show a secret.
class Options {
 public:
  // A lease says that this process is about to use the table. Only then are secrets looked up.
  Options(const OptionMap& values, Role role, std::optional<TaskLease> lease = std::nullopt)
      : values_(values), role_(role), lease_(std::move(lease)) {}
  // For a part of the table that has options of its own, such as its dead-letter topic.
  Options Nested(const OptionMap& values, Role role) const { return {values, role, lease_}; }

  Role role() const { return role_; }
  // The lease of the task that will use the table, for a format that calls a server.
  TaskLease lease() const { return lease_.value_or(TaskLease()); }

  // Takes TableDefinition::from_jars, which must outlive it.
  void TakeFormatsFrom(const OptionMap& from_jars) { from_jars_ = &from_jars; }
  // What is known of the format that the option names, or "" unless it is from a jar.
  std::string_view FromJar(std::string_view key) const;

  // Declares that ${secret:NAME} may stand in an option, which is refused in all others. It must precede the reading,
  // and the value must then be neither shown nor stored. A key that ends with a dot stands for all that begin with it.
  void AllowSecrets(std::string key) { secret_keys_.push_back(std::move(key)); }
  // Options that name a path are read by these two, which throw if the process's confinement keeps it from scripts.
  // The first is for the table's own data, which is read or written as the role has it.
  std::string DataPath(std::string_view key);
  std::optional<std::string> FileToRead(std::string_view key);

  std::optional<std::string> Text(std::string_view key);
  std::string Required(std::string_view key);
  bool Bool(std::string_view key, bool fallback = false);
  std::optional<int64_t> Int(std::string_view key, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  int64_t RequiredInt(std::string_view key, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  std::optional<Millis> Duration(std::string_view key);
  std::optional<int64_t> Bytes(std::string_view key);
  // Items between semicolons, without the spaces around them.
  std::vector<std::string> List(std::string_view key);
  // One of `choices`, matched in any letter case. The first is the default.
  std::string_view Choice(std::string_view key, std::initializer_list<std::string_view> choices);
  // An option with this ending that is set to true.
  std::optional<std::string> FindTrue(std::string_view suffix) const;
  // Every option that begins with the prefix, without it. Secrets are not looked up.
  OptionMap WithPrefix(std::string_view prefix);
  // Every option that nothing has asked for, but for those that begin with one of `later`. It warns of any that looks
  // like a misspelling.
  OptionMap TakeOthers(std::initializer_list<std::string_view> later);
  // `scan.parallelism` or `sink.parallelism`, whichever the role calls for.
  std::optional<uint32_t> Parallelism();

  // For an option of Flink's that has no effect here, or that Millrace lacks. In the other role it is passed over.
  void Ignore(Role role, std::string_view key, std::string_view why);
  void Refuse(Role role, std::string_view key, std::string_view hint = {});
  void Warn(std::string_view key, std::string message) {
    warnings_.push_back({.message = std::move(message), .option = std::string(key)});
  }

  // Throws if there is an option that nothing asked for. Returns the warnings.
  std::vector<Warning> Finish();

 private:
  // Whether the option is set. It is known from then on.
  bool Has(std::string_view key);
  bool AllowsSecrets(std::string_view key) const;
  std::vector<std::string> Unasked() const;

  const OptionMap& values_;
  const OptionMap* from_jars_ = nullptr;
  Role role_;
  std::optional<TaskLease> lease_;
  std::vector<std::string> secret_keys_;
  std::vector<std::string> asked_;
  std::vector<Warning> warnings_;
};

// The error, with the code kBadOption and the key as its subject.
Error BadOption(std::string_view key, const Error& error);
// Throws an Error with the code kMissingOption.
[[noreturn]] void RejectMissingOption(std::string_view key, std::string hint = {},
                                      std::string_view problem = "is required");
// Both throw a BadOption. `problem` continues the sentence "option 'key' ...".
[[noreturn]] void RejectOption(std::string_view key, std::string_view problem, std::string hint = {});
[[noreturn]] void RefuseValue(std::string_view key, std::string_view value, std::string hint = {});

// As Options::FileToRead, for a path that is only a part of the option's value.
void CheckFileToRead(std::string_view key, std::string_view path);

std::string Lowercase(std::string_view text);
// The pieces between separators, without the blanks around them. Empty pieces are left out.
std::vector<std::string> SplitList(std::string_view text, char separator);
// "'a', 'b' or 'c'".
std::string Alternatives(const std::vector<std::string>& names);

}  // namespace millrace::connectors
