#include "functions/manual.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace millrace {
namespace {

TEST(Manual, ListsWhatTheRegistryHolds) {
  const std::string path = MILLRACE_SOURCE_DIR "/docs/functions.md";
  if (std::getenv("MILLRACE_UPDATE_DOCS") != nullptr) std::ofstream(path) << FunctionManual();
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_EQ(page.str(), FunctionManual()) << "run this test with MILLRACE_UPDATE_DOCS=1 to update " << path;
}

}  // namespace
}  // namespace millrace
