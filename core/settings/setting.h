#pragma once

#include <cstdint>
#include <string_view>

// How a setting is declared. To add one, write its constant in query_settings.h, job_settings.h or process_settings.h,
// and name it in its section in setting_list.cc. docs/settings.md is generated from those.
namespace millrace {

enum class SettingForm : uint8_t { kText, kBool, kInt, kParallelism, kDuration, kSize, kChoice, kZone };

struct SettingDeclaration {
  std::string_view key;
  std::string_view default_value;
  std::string_view default_in_words;  // For the manual, where the value alone would mislead.
  std::string_view choices;           // For kChoice, between commas.
  std::string_view other_spellings;   // Further choices that Flink takes, and that the manual leaves out.
  std::string_view meaning;           // For the manual, in Markdown.
};

// The form is part of the type, so that Settings::Get returns the right kind of value.
template <SettingForm kForm>
struct Setting : SettingDeclaration {};

using TextSetting = Setting<SettingForm::kText>;
using BoolSetting = Setting<SettingForm::kBool>;
using IntSetting = Setting<SettingForm::kInt>;
using ParallelismSetting = Setting<SettingForm::kParallelism>;
using DurationSetting = Setting<SettingForm::kDuration>;
using SizeSetting = Setting<SettingForm::kSize>;
using ChoiceSetting = Setting<SettingForm::kChoice>;
using ZoneSetting = Setting<SettingForm::kZone>;

}  // namespace millrace
