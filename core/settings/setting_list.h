#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/setting.h"

// Every setting that Millrace implements. flink_settings.cc has the rest of Flink's.
namespace millrace {

struct ListedSetting : SettingDeclaration {
  template <SettingForm kForm>
  ListedSetting(const Setting<kForm>& setting)  // NOLINT(google-explicit-constructor)
      : SettingDeclaration(setting), form(kForm) {}

  SettingForm form;
};

struct SettingSection {
  std::string_view heading;  // In docs/settings.md.
  std::vector<ListedSetting> settings;
};

std::span<const SettingSection> SettingSections();
// Null for a key that Millrace does not implement.
const ListedSetting* FindSetting(std::string_view key);

// The section's table in docs/settings.md.
std::string ManualTableOf(const SettingSection& section);

}  // namespace millrace
