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

namespace millrace::connectors {

// How a statement uses a table. One table may hold the options of both roles.
enum class Role : uint8_t { kSource, kSink };

// Reads the options of one table. An option is known if something asks for it, so code must ask for every option
// that it accepts, whether or not it needs the value. Errors name the option and never show a secret.
class Options {
 public:
  Options(const OptionMap& values, Role role, TaskLease lease = {})
      : values_(values), role_(role), lease_(std::move(lease)) {}

  Role role() const { return role_; }
  // Of the task that will use the table, for a format that calls a server.
  const TaskLease& lease() const { return lease_; }

  std::optional<std::string> Text(std::string_view key);
  std::string Required(std::string_view key);
  bool Bool(std::string_view key, bool fallback = false);
  std::optional<int64_t> Int(std::string_view key, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  int64_t RequiredInt(std::string_view key, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  std::optional<int64_t> Millis(std::string_view key);
  std::optional<int64_t> Bytes(std::string_view key);
  // Items between semicolons, without the spaces around them.
  std::vector<std::string> List(std::string_view key);
  // One of `choices`, matched in any letter case. The first is the default.
  std::string_view Choice(std::string_view key, std::initializer_list<std::string_view> choices);
  // An option with this ending that is set to true.
  std::optional<std::string> FindTrue(std::string_view suffix) const;
  // Every option that begins with the prefix, without it.
  OptionMap WithPrefix(std::string_view prefix);
  // `scan.parallelism` or `sink.parallelism`, whichever the role calls for.
  std::optional<uint32_t> Parallelism();

  // For an option of Flink's that has no effect here, or that Millrace lacks. In the other role it is passed over.
  void Ignore(Role role, std::string_view key, std::string_view why);
  void Refuse(Role role, std::string_view key, std::string_view hint = {});
  void Warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  // Throws if there is an option that nothing asked for. Returns the warnings.
  std::vector<std::string> Finish();

 private:
  std::vector<std::string> Unasked() const;

  const OptionMap& values_;
  Role role_;
  TaskLease lease_;
  std::vector<std::string> asked_;
  std::vector<std::string> warnings_;
};

// The error, with the code kBadOption and the key as its subject.
Error BadOption(std::string_view key, const Error& error);
// Throws an Error with the code kMissingOption.
[[noreturn]] void RejectMissingOption(std::string_view key, std::string hint = {},
                                      std::string_view problem = "is required");
// Both throw a BadOption. `problem` continues the sentence "option 'key' ...".
[[noreturn]] void RejectOption(std::string_view key, std::string_view problem, std::string hint = {});
[[noreturn]] void RefuseValue(std::string_view key, std::string_view value, std::string hint = {});

std::string Lowercase(std::string_view text);
// The pieces between separators, without the blanks around them. Empty pieces are left out.
std::vector<std::string> SplitList(std::string_view text, char separator);
// "'a', 'b' or 'c'".
std::string Alternatives(const std::vector<std::string>& names);

}  // namespace millrace::connectors
