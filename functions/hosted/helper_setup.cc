#include "functions/hosted/helper_setup.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/process/installation.h"
#include "core/settings/helper_settings.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "core/time/time_zone.h"
#include "io/child_process.h"

namespace millrace::functions {
namespace {

constexpr size_t kLeastHelperMemory = 192 << 20;
constexpr size_t kUsualHelperMemory = 512 << 20;
// Classes, compiled code, the compilers' own memory and the threads' stacks.
constexpr size_t kJvmBesideHeap = 96 << 20;

std::vector<std::string> JavaCommand(const HelperSetup& setup, const std::string& folder) {
  const size_t heap_mib = (setup.memory_bytes - kJvmBesideHeap) / 5 * 4 >> 20;
  std::vector<std::string> command{FindJava(),
                                   fmt::format("-Xmx{}m", heap_mib),
                                   "-XX:+UseSerialGC",
                                   "-XX:-UsePerfData",
                                   "-XX:+ExitOnOutOfMemoryError",
                                   "-XX:-OmitStackTraceInFastThrow",
                                   "-XX:-CreateCoredumpOnCrash",
                                   fmt::format("-XX:ErrorFile={}/crash.log", folder),
                                   "-Dfile.encoding=UTF-8"};
  // The planner's helper does not live long enough to repay the second compiler.
  if (setup.job_id.empty()) command.emplace_back("-XX:TieredStopAtLevel=1");
  command.insert(command.end(), {"-jar", JavaHelperJar(), folder});
  return command;
}

std::vector<std::string> PythonCommand(const HelperSetup& setup, const std::string& folder) {
  const std::string name(setup.settings.Get(setting::kPythonExecutable));
  const std::optional<std::string> python = FindProgram(name);
  if (!python) {
    throw Error(Fault::kEnvironment, fmt::format("this machine has no program `{}`", Sample(name, 400)),
                HintForStarting(Language::kPython));
  }
  return {*python, "-u", "-B", PrivateLibraryFolder() + "/python/millrace/_helper", folder};
}

// A JVM in the C locale cannot open a file whose name is not ASCII, so a jar goes by its digest.
std::string PlaceOfFile(const CodeFile& file, Language language) {
  return "code/" + (language == Language::kJava ? file.content->digest() + ".jar" : file.name);
}

// The helper gets only the settings that it needs, with durations in milliseconds.
OptionMap ValuesFor(const HelperSetup& setup) {
  const Settings& settings = setup.settings;
  const bool retries = settings.Get(setting::kAsyncRetryStrategy) == "FIXED_DELAY";
  return {{"job-id", setup.job_id},
          {"job-name", std::string(settings.Get(setting::kPipelineName))},
          {"attempt", std::to_string(setup.attempt)},
          {"job-parameters", std::string(settings.Get(setting::kJobParameters))},
          {"time-zone", TimeZone::Named(settings.Get(setting::kLocalTimeZone)).name()},
          {"runtime-mode", std::string(settings.Get(setting::kRuntimeMode))},
          {"checkpoint-interval", std::to_string(settings.Get(setting::kCheckpointInterval).count())},
          {"call-timeout", std::to_string(setup.call_timeout.count())},
          {"async-concurrency", std::to_string(std::max<int64_t>(settings.Get(setting::kAsyncConcurrency), 1))},
          {"async-timeout", std::to_string(settings.Get(setting::kAsyncTimeout).count())},
          {"async-retries", std::to_string(retries ? settings.Get(setting::kAsyncMaxAttempts) : 0)},
          {"async-retry-delay", std::to_string(settings.Get(setting::kAsyncRetryDelay).count())}};
}

}  // namespace

std::string FindJava() {
  const char* const home = std::getenv("JAVA_HOME");
  const bool has_home = home != nullptr && *home != '\0';
  const std::optional<std::string> java = FindProgram(has_home ? fmt::format("{}/bin/java", home) : "java");
  if (!java) {
    throw Error(Fault::kEnvironment,
                has_home ? fmt::format("JAVA_HOME is {}, which has no bin/java", Sample(home, 400))
                         : "this machine has no `java` on its PATH",
                HintForStarting(Language::kJava));
  }
  return *java;
}

std::string JavaHelperJar() { return PrivateLibraryFolder() + "/java/millrace-helper.jar"; }

size_t HelperMemoryOf(const Settings& settings, size_t budget_bytes) {
  const auto asked = static_cast<size_t>(settings.Get(setting::kHelperMemory));
  if (asked == 0) return std::clamp(budget_bytes / 4, kLeastHelperMemory, kUsualHelperMemory);
  if (asked >= kLeastHelperMemory) return asked;
  throw Error(Fault::kQuery,
              fmt::format("{} must be at least {} MiB", setting::kHelperMemory.key, kLeastHelperMemory >> 20));
}

std::vector<std::string> PrepareHelper(const HelperSetup& setup, const std::string& folder) {
  Buffer description;
  const OptionMap values = ValuesFor(setup);
  description.AppendVarint(values.size());
  for (const auto& [key, value] : values) {
    description.AppendSized(key);
    description.AppendSized(value);
  }
  description.AppendVarint(setup.files.size());
  for (const CodeFile& file : setup.files) {
    const std::string place = PlaceOfFile(file, setup.language);
    if (!HardLink(file.content->path(), fmt::format("{}/{}", folder, place))) {
      throw Error(Fault::kTransient, fmt::format("cannot link {} into {}", Sample(file.name), folder));
    }
    description.AppendSized(place);
    description.AppendSized(file.name);
  }
  LocalFileSystem().Create(folder + "/setup")->Write(description.view());
  return setup.language == Language::kJava ? JavaCommand(setup, folder) : PythonCommand(setup, folder);
}

std::string HintForStarting(Language language) {
  return language == Language::kJava
             ? "jars need Java 11 or later on the job manager and each worker: install it, or set JAVA_HOME"
             : "Python functions need Python 3.10 or later on the job manager and each worker: install it, or SET "
               "'python.executable'";
}

}  // namespace millrace::functions
