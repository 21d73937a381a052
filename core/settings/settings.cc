#include "core/settings/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <vector>

#include "core/check.h"
#include "core/error.h"
#include "core/settings/flink_settings.h"
#include "core/settings/setting_list.h"
#include "core/time/time_zone.h"

namespace millrace {
namespace {

using Form = SettingForm;

constexpr std::pair<std::string_view, std::string_view> kOlderNames[] = {
    {"execution.buffer-timeout", "execution.buffer-timeout.interval"},
    {"execution.savepoint.ignore-unclaimed-state", "execution.state-recovery.ignore-unclaimed-state"},
    {"execution.savepoint.path", "execution.state-recovery.path"},
    {"restart-strategy", "restart-strategy.type"},
    {"s3.access.key", "s3.access-key"},
    {"s3.path-style-access", "s3.path.style.access"},
    {"s3.region", "s3.endpoint.region"},
    {"s3.secret.key", "s3.secret-key"},
    {"savepoints.state.backend.fs.dir", "execution.checkpointing.savepoint-dir"},
    {"state.backend.fs.checkpointdir", "execution.checkpointing.dir"},
    {"state.backend.incremental", "execution.checkpointing.incremental"},
    {"state.checkpoints.dir", "execution.checkpointing.dir"},
    {"state.checkpoints.num-retained", "execution.checkpointing.num-retained"},
    {"state.savepoints.dir", "execution.checkpointing.savepoint-dir"},
    {"table.exec.async-scalar.buffer-capacity", "table.exec.async-scalar.max-concurrent-operations"},
    {"table.exec.resource.default-parallelism", "parallelism.default"},
};

constexpr int64_t kMaxParallelism = 32768;

std::string_view CurrentName(std::string_view key) {
  for (const auto& [older, current] : kOlderNames) {
    if (key == older) return current;
  }
  return key;
}

std::string Choose(const ListedSetting& setting, std::string_view value) {
  const std::vector<std::string> choices =
      absl::StrSplit(fmt::format("{},{}", setting.choices, setting.other_spellings), ',', absl::SkipEmpty());
  for (const std::string& choice : choices) {
    if (absl::AsciiStrToLower(choice) == absl::AsciiStrToLower(std::string(value))) return choice;
  }
  throw Error(Fault::kQuery, fmt::format("'{}' is not a valid value for '{}'", Sample(value), setting.key),
              fmt::format("use one of {}", setting.choices));
}

std::string Validated(const ListedSetting& setting, std::string_view value) {
  switch (setting.form) {
    case Form::kText:
      break;
    case Form::kBool:
      ParseBoolOption(setting.key, value);
      break;
    case Form::kInt:
      ParseIntOption(setting.key, value);
      break;
    case Form::kParallelism:
      // Flink spells "the default" as -1.
      if (value == "-1") return std::string(setting.default_value);
      ParseIntOption(setting.key, value, 1, kMaxParallelism);
      break;
    case Form::kDuration:
      // One that has no default may be left empty.
      if (!value.empty() || !setting.default_value.empty()) ParseDurationOption(setting.key, value);
      break;
    case Form::kSize:
      ParseBytesOption(setting.key, value);
      break;
    case Form::kChoice:
      return Choose(setting, value);
    case Form::kZone:
      TimeZone::Named(value);
      break;
  }
  return std::string(value);
}

std::string SuggestSetting(std::string_view key) {
  std::vector<std::string> keys;
  for (const SettingSection& section : SettingSections()) {
    for (const ListedSetting& setting : section.settings) {
      // Many of Flink's keys differ in one word, and only a slip of the fingers deserves a suggestion.
      if (setting.key.size() + 2 >= key.size() && setting.key.size() <= key.size() + 2) keys.emplace_back(setting.key);
    }
  }
  return SuggestName(key, keys);
}

std::string NoEffectWarning(std::string_view key) {
  const std::string suggestion = SuggestSetting(key);
  return fmt::format("the setting '{}' has no effect in Millrace{}{}", Sample(key), suggestion.empty() ? "" : "; ",
                     suggestion);
}

}  // namespace

std::optional<std::string> Settings::Set(std::string_view key, std::string_view value) {
  key = CurrentName(key);
  if (const std::optional<Error> refusal = RefusalOfSetting(key, value)) {
    const std::string suggestion = IsFixedSetting(key) ? "" : SuggestSetting(key);
    throw Error(refusal->fault(), refusal->what(), suggestion.empty() ? refusal->details().hint : suggestion);
  }
  const ListedSetting* setting = FindSetting(key);
  std::string stored = setting != nullptr ? Validated(*setting, value) : std::string(value);
  const bool is_new = entries_.insert_or_assign(std::string(key), std::move(stored)).second;
  if (setting == nullptr && is_new && !IsFixedSetting(key)) return NoEffectWarning(key);
  return std::nullopt;
}

void Settings::Reset(std::string_view key) { entries_.erase(std::string(CurrentName(key))); }

std::string_view Settings::Text(std::string_view key) const {
  if (const auto entry = entries_.find(key); entry != entries_.end()) return entry->second;
  const ListedSetting* setting = FindSetting(key);
  CHECK(setting != nullptr, fmt::format("the setting '{}' is not listed", key));
  return setting->default_value;
}

}  // namespace millrace
