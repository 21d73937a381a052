#pragma once

#include <string>
#include <vector>

#include "core/settings/settings.h"
#include "functions/hosted/wire.h"
#include "io/code_store.h"

namespace millrace::functions {

// What a helper process is started with.
struct HelperSetup {
  Language language = Language::kJava;
  // In the order of the class path. The name of a Python file begins with the folder that goes on the module path.
  std::vector<CodeFile> files;
  Settings settings;
  size_t memory_bytes = 0;
  Millis call_timeout = 0ms;  // 0 for never.
  std::string job_id;         // Empty for a helper that the planner asks.
  uint32_t attempt = 0;
};

// The path of the machine's `java`. Throws kEnvironment if it has none.
std::string FindJava();
std::string JavaHelperJar();

// `millrace.helper.memory`, or its default under that budget.
size_t HelperMemoryOf(const Settings& settings, size_t budget_bytes);

// Lays the files and the settings out in the folder, and returns the command that starts a helper on them. Throws
// kEnvironment if the machine lacks the language.
std::vector<std::string> PrepareHelper(const HelperSetup& setup, const std::string& folder);

// What to try if a helper ends before its first report.
std::string HintForStarting(Language language);

}  // namespace millrace::functions
