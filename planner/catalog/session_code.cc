#include "planner/catalog/session_code.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <set>

#include "connectors/jar/jar_table.h"
#include "core/settings/helper_settings.h"
#include "core/settings/job_settings.h"
#include "core/settings/query_settings.h"
#include "functions/hosted/helper_channel.h"
#include "io/confinement.h"
#include "io/storage.h"

namespace millrace {

std::vector<std::string> CodePathsOfSetting(std::string_view key, std::string_view value) {
  if (key != setting::kPipelineJars.key && key != setting::kPythonFiles.key) return {};
  std::vector<std::string> paths;
  for (const std::string_view path :
       absl::StrSplit(value, key == setting::kPipelineJars.key ? ';' : ',', absl::SkipWhitespace())) {
    paths.emplace_back(absl::StripAsciiWhitespace(path));
  }
  return paths;
}

namespace planner {
namespace {

using functions::Language;

constexpr Millis kLongestQuestion = 1min;
constexpr size_t kMostRememberedAnswers = 10'000;
constexpr std::string_view kUnsupportedPythonSettings[] = {"python.archives", "python.requirements"};

// Under confinement only what the operator has put in place is loaded, whatever a client has sent.
const std::vector<CodeFile>* FindSent(const LibraryAccess& access, const std::string& path) {
  const auto sent = access.sent_code.find(path);
  return sent != access.sent_code.end() && !CurrentConfinement().has_own_lists ? &sent->second : nullptr;
}

// All that a helper's answers depend on.
std::string Fingerprint(std::span<const CodeFile> files, const Settings& settings) {
  std::string text;
  for (const std::string_view key :
       {setting::kPythonExecutable.key, setting::kRuntimeMode.key, setting::kLocalTimeZone.key,
        setting::kCheckpointInterval.key, setting::kHelperMemory.key, setting::kHelperCallTimeout.key}) {
    text += fmt::format("{}\n", settings.Text(key));
  }
  for (const CodeFile& file : files) text += fmt::format("\n{} {}", file.content->digest(), file.name);
  return text;
}

}  // namespace

struct SessionCode::Helper {
  void End() {
    channel.reset();
    process.reset();
  }

  std::string fingerprint;
  std::vector<CodeFile> files;  // Held, so that the next statement need not read them again.
  std::map<std::string, std::string> answers;
  std::optional<functions::HelperProcess> process;
  std::optional<functions::HelperChannel> channel;
  SteadyTime last_asked;
};

SessionCode::SessionCode(const Settings& settings, const LibraryAccess& access)
    : settings_(settings), access_(access) {}

SessionCode::~SessionCode() = default;

std::vector<CodeFile> SessionCode::Read(const std::string& path) const try {
  if (const std::vector<CodeFile>* sent = FindSent(access_, path)) return *sent;
  CheckAllowed(path, PathUse::kLoadCode);
  return ReadCodeAt(path, [](const std::string& file) { CheckAllowed(file, PathUse::kLoadCode); });
} catch (const Error& error) {
  throw error.Within(fmt::format("'{}'", Sample(path, 400)));
}

CodeFile SessionCode::ReadJar(const std::string& path) const {
  if (!absl::AsciiStrToLower(path).ends_with(".jar")) {
    throw Error(Fault::kQuery, fmt::format("'{}' is not a jar: its name does not end in .jar", Sample(path, 400)));
  }
  const std::vector<CodeFile> files = Read(path);
  if (files.size() != 1) throw Error(Fault::kQuery, fmt::format("'{}' is a folder", Sample(path, 400)));
  return files[0];
}

void SessionCode::AddJar(const std::string& path) {
  CodeFile jar = ReadJar(path);
  const std::string normal = StoragePath(path);
  const auto known = std::ranges::find(added_jars_, normal, &std::pair<std::string, CodeFile>::first);
  if (known != added_jars_.end()) {
    known->second = std::move(jar);
  } else {
    added_jars_.emplace_back(normal, std::move(jar));
  }
}

bool SessionCode::RemoveJar(const std::string& path) {
  return std::erase_if(added_jars_, [normal = StoragePath(path)](const auto& jar) { return jar.first == normal; }) > 0;
}

std::vector<std::string> SessionCode::AddedJars() const {
  std::vector<std::string> paths;
  for (const auto& [path, jar] : added_jars_) paths.push_back(path);
  return paths;
}

std::shared_ptr<const functions::UserFunction> SessionCode::Define(Language language, std::string symbol,
                                                                   std::span<const std::string> own_jars) {
  std::vector<CodeFile> jars;
  for (const std::string& path : own_jars) jars.push_back(ReadJar(path));
  const auto function =
      std::make_shared<const functions::HostedFunction>(*this, language, std::move(symbol), std::move(jars));
  std::erase_if(functions_, [](const auto& each) { return each.expired(); });
  functions_.push_back(function);
  return function;
}

void SessionCode::FindInJars(TableDefinition& table, connectors::Role role) {
  const bool has_jars = !added_jars_.empty() || !access_.jar_folder.empty() ||
                        (access_.allowed && !settings_.Get(setting::kPipelineJars).empty());
  if (has_jars) connectors::FindInJars(table, role, *this);
}

std::vector<CodeFile> SessionCode::JavaFiles() const {
  std::vector<CodeFile> jars;
  std::set<std::string> digests;
  const auto add = [&](const CodeFile& jar) {
    if (digests.insert(jar.content->digest()).second) jars.push_back(jar);
  };
  for (const auto& [path, jar] : added_jars_) add(jar);
  if (access_.allowed) {
    for (const std::string& path :
         CodePathsOfSetting(setting::kPipelineJars.key, settings_.Get(setting::kPipelineJars))) {
      add(ReadJar(path));
    }
  }
  for (const auto& each : functions_) {
    if (const auto function = each.lock()) std::ranges::for_each(function->own_jars(), add);
  }
  if (!access_.jar_folder.empty()) {
    for (const CodeFile& file : ReadCodeAt(access_.jar_folder)) {
      if (file.name.ends_with(".jar")) add(file);
    }
  }
  return jars;
}

std::vector<CodeFile> SessionCode::PythonFiles() const {
  for (const std::string_view key : kUnsupportedPythonSettings) {
    if (!settings_.IsSet(key) || settings_.Text(key).empty()) continue;
    throw Error(Fault::kUnsupported, fmt::format("the setting '{}' is not supported", key),
                "install the packages on each machine, or list their folders and wheels in 'python.files'");
  }
  const std::string_view python = settings_.Get(setting::kPythonExecutable);
  if (CurrentConfinement().has_own_lists && python != setting::kPythonExecutable.default_value) {
    CheckAllowed(python.starts_with('/') ? python : "/", PathUse::kLoadCode, Sample(python, 400));
  }
  std::vector<CodeFile> files;
  size_t folder = 0;
  for (const std::string& path : CodePathsOfSetting(setting::kPythonFiles.key, settings_.Get(setting::kPythonFiles))) {
    for (const CodeFile& file : Read(path)) files.push_back({fmt::format("{}/{}", folder, file.name), file.content});
    ++folder;
  }
  return files;
}

SessionCode::Helper& SessionCode::HelperFor(Language language) {
  std::unique_ptr<Helper>& helper = helpers_[language];
  if (used_.contains(language)) return *helper;
  std::vector<CodeFile> files = language == Language::kJava ? JavaFiles() : PythonFiles();
  std::string fingerprint = Fingerprint(files, settings_);
  if (!helper || helper->fingerprint != fingerprint) {
    helper = std::make_unique<Helper>();
    helper->fingerprint = std::move(fingerprint);
    helper->files = files;
  }
  used_[language] = std::move(files);
  return *helper;
}

std::string SessionCode::Ask(Language language, functions::Request request, std::string_view question) {
  Helper& helper = HelperFor(language);
  const std::string key = static_cast<char>(request) + std::string(question);
  if (const auto known = helper.answers.find(key); known != helper.answers.end()) return known->second;
  if (helper.process && helper.process->FindEnding()) helper.End();
  if (!helper.process) {
    const Millis timeout = settings_.Get(setting::kHelperCallTimeout);
    helper.process.emplace(
        functions::HelperSetup{.language = language,
                               .files = helper.files,
                               .settings = settings_,
                               .memory_bytes = functions::HelperMemoryOf(settings_, SIZE_MAX),
                               .call_timeout = timeout > 0ms ? std::min(timeout, kLongestQuestion) : kLongestQuestion});
  }
  if (!helper.channel) helper.channel.emplace(*helper.process, nullptr);
  helper.last_asked = SteadyTime::Now();
  helper.channel->Begin(request).Append(question);
  std::string answer(helper.channel->Call().rest());
  if (helper.answers.size() == kMostRememberedAnswers) helper.answers.clear();
  helper.answers[key] = answer;
  return answer;
}

void SessionCode::EndHelpersIdleFor(Millis idle) {
  for (const auto& [language, helper] : helpers_) {
    if (helper && SteadyTime::Now() - helper->last_asked >= idle) helper->End();
  }
}

}  // namespace planner
}  // namespace millrace
