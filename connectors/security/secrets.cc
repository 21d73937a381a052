#include "connectors/security/secrets.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>

#include "connectors/options/options.h"
#include "core/error.h"
#include "core/hidden_values.h"
#include "io/file.h"

namespace millrace::connectors {
namespace {

constexpr std::string_view kOpening = "${secret:";

// Calls `replacement` for each name in the value.
template <typename Replacement>
std::string Substitute(std::string_view key, std::string_view value, Replacement replacement) {
  std::string result;
  for (size_t begin; (begin = value.find(kOpening)) != std::string_view::npos;) {
    result += value.substr(0, begin);
    value.remove_prefix(begin + kOpening.size());
    const std::string name(value.substr(0, value.find('}')));
    if (name.size() == value.size() || !RE2::FullMatch(name, R"(\w[\w.-]*)")) {
      RejectOption(key, "has a malformed name of a secret",
                   "write ${secret:NAME}, with letters, digits, '_', '-' and '.' in the name");
    }
    result += replacement(name);
    value.remove_prefix(name.size() + 1);
  }
  return result.append(value);
}

std::string LookUp(std::string_view key, const std::string& name) {
  std::string variable = "MILLRACE_SECRET_";
  for (const char c : name) variable += c == '-' || c == '.' ? '_' : static_cast<char>(std::toupper(c));
  if (const char* value = std::getenv(variable.c_str())) return value;
  if (const char* folder = std::getenv("MILLRACE_SECRETS_DIR")) {
    if (const std::string path = fmt::format("{}/{}", folder, name); LocalFileSystem().Stat(path)) {
      std::string content = LocalFileSystem().ReadAll(path);
      while (content.ends_with('\n') || content.ends_with('\r')) content.pop_back();
      return content;
    }
  }
  throw Error(Fault::kEnvironment, fmt::format("option '{}' needs the secret {}, which is not set", key, name),
              fmt::format("give every process of the cluster the environment variable {}, or a file {} in the "
                          "folder that MILLRACE_SECRETS_DIR names",
                          variable, name));
}

}  // namespace

bool MentionsSecret(std::string_view value) { return value.find(kOpening) != std::string_view::npos; }

void CheckSecretNames(const OptionMap& options) {
  for (const auto& [key, value] : options) {
    Substitute(key, value, [](const std::string&) { return ""; });
  }
}

std::string WithSecrets(std::string_view key, std::string_view value) {
  const bool stands_in_quotes = key.ends_with("jaas.config") && !value.starts_with(kOpening);
  return Substitute(key, value, [&](const std::string& name) {
    std::string secret = LookUp(key, name);
    HideValue(secret, fmt::format("{}{}}}", kOpening, name));
    if (stands_in_quotes) RE2::GlobalReplace(&secret, R"(["'\\])", R"(\\\0)");
    return secret;
  });
}

}  // namespace millrace::connectors
