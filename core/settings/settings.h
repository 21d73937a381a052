#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/settings/setting.h"
#include "core/time/clock.h"

namespace millrace {

using OptionMap = std::map<std::string, std::string, std::less<>>;

// Flink's spellings of quantities. Each throws an Error that names `key` and shows a valid value.
bool ParseBoolOption(std::string_view key, std::string_view text);
int64_t ParseIntOption(std::string_view key, std::string_view text, int64_t min = INT64_MIN, int64_t max = INT64_MAX);
Millis ParseDurationOption(std::string_view key, std::string_view text);  // "5 min", "10s", "250".
int64_t ParseBytesOption(std::string_view key, std::string_view text);    // "128 mb", "1g", "4096".

// Whether the value of an option or setting must stay out of messages, logs, plans and pages.
bool IsSecretKey(std::string_view key);

// What SET and -D control. setting.h says where each setting is declared, and settings.cc has their older names.
class Settings {
 public:
  // Throws Error if the value is not valid for the key. Returns a warning if the key has no effect here.
  std::optional<std::string> Set(std::string_view key, std::string_view value);
  void Reset(std::string_view key);

  // What has been set, under today's names.
  const OptionMap& entries() const { return entries_; }
  bool IsSet(std::string_view key) const { return entries_.contains(key); }
  bool IsSet(const SettingDeclaration& setting) const { return IsSet(setting.key); }

  // The value or the default of a listed key, as text. A choice comes back in the letter case of its declaration.
  std::string_view Text(std::string_view key) const;

  // The value or the default, by the setting's form: a bool, a number, a duration, bytes, or else text.
  template <SettingForm kForm>
  auto Get(const Setting<kForm>& setting) const {
    const std::string_view text = Text(setting.key);
    if constexpr (kForm == SettingForm::kBool) {
      return ParseBoolOption(setting.key, text);
    } else if constexpr (kForm == SettingForm::kInt || kForm == SettingForm::kParallelism) {
      return ParseIntOption(setting.key, text);
    } else if constexpr (kForm == SettingForm::kDuration) {
      return ParseDurationOption(setting.key, text);
    } else if constexpr (kForm == SettingForm::kSize) {
      return ParseBytesOption(setting.key, text);
    } else {
      return text;
    }
  }

 private:
  OptionMap entries_;
};

}  // namespace millrace
