#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/settings/setting_list.h"
#include "core/settings/settings.h"

namespace millrace {
namespace {

// Replaces the first table below the section's heading.
void WriteTable(const SettingSection& section, std::string& page) {
  const size_t heading = page.find("# " + std::string(section.heading) + "\n");
  ASSERT_NE(heading, std::string::npos) << "the page has no heading " << section.heading;
  const size_t begin = page.find("\n|", heading) + 1;
  const size_t end = page.find("|\n\n", begin) + 2;
  page.replace(begin, end - begin, ManualTableOf(section));
}

TEST(Settings, TheManualListsWhatIsDeclared) {
  const std::string path = MILLRACE_SOURCE_DIR "/docs/settings.md";
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  std::string wanted = page.str();
  for (const SettingSection& section : SettingSections()) WriteTable(section, wanted);
  if (std::getenv("MILLRACE_UPDATE_DOCS") != nullptr) std::ofstream(path) << wanted;
  EXPECT_EQ(page.str(), wanted) << "run this test with MILLRACE_UPDATE_DOCS=1 to update " << path;
}

TEST(Settings, EachKeyIsListedOnceAndTakesItsOwnDefault) {
  for (const SettingSection& section : SettingSections()) {
    for (const ListedSetting& setting : section.settings) {
      EXPECT_EQ(FindSetting(setting.key), &setting) << setting.key;
      EXPECT_EQ(Settings().Set(setting.key, setting.default_value), std::nullopt) << setting.key;
    }
  }
}

}  // namespace
}  // namespace millrace
