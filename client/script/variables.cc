#include "client/script/variables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/commands/process.h"
#include "core/data/type.h"
#include "core/error.h"

namespace millrace {
namespace {

constexpr std::string_view kVariableStart = "${var:";
constexpr std::string_view kSecretStart = "${secret:";

bool IsVariableName(std::string_view name) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; };
  return !name.empty() && std::ranges::all_of(name, is_allowed);
}

// Takes what follows the equals sign, and drops any quotes around the value and any comment after it.
std::string_view ValueOfLine(std::string_view rest) {
  const std::string_view text = absl::StripAsciiWhitespace(rest);
  const bool is_quoted = text.starts_with('"') || text.starts_with('\'');
  for (size_t end = 1; is_quoted && (end = text.find(text[0], end)) != std::string_view::npos; ++end) {
    const std::string_view after = absl::StripAsciiWhitespace(text.substr(end + 1));
    if (after.empty() || after.starts_with('#')) return text.substr(1, end - 1);
  }
  return absl::StripAsciiWhitespace(rest.substr(0, std::min(rest.find(" #"), rest.find("\t#"))));
}

// Goes through a script once, and knows what kind of text it is in.
class Substitution {
 public:
  Substitution(std::string_view script, std::string_view place, const OptionMap& values)
      : script_(script), place_(place), values_(values) {}

  std::string Run() {
    while (at_ < script_.size()) {
      if (IsAt("$") && IsAt(kVariableStart, 1)) {
        ++at_;
        Copy(kVariableStart.size());
      } else if (IsAt(kVariableStart)) {
        Insert();
      } else if (quote_ != 0) {
        if (script_[at_] == quote_) quote_ = 0;
        Copy(1);
      } else if (IsAt("--") || IsAt("//")) {
        Copy(std::min(script_.find_first_of("\r\n", at_), script_.size()) - at_);
      } else if (IsAt("/*") && !IsAt("/*+")) {
        Copy(2);
        CopyThrough("*/");
      } else {
        OpenAnyQuote();
        Copy(1);
      }
    }
    RequireNoNewSecrets();
    return std::move(result_);
  }

 private:
  bool IsAt(std::string_view text, size_t ahead = 0) const { return script_.substr(at_ + ahead).starts_with(text); }

  void Copy(size_t bytes) {
    result_ += script_.substr(at_, bytes);
    at_ += bytes;
  }

  void CopyThrough(std::string_view end) {
    const size_t found = script_.find(end, at_);
    Copy(found == std::string_view::npos ? script_.size() - at_ : found + end.size() - at_);
  }

  // A doubled quote closes and opens, and the literal goes on.
  void OpenAnyQuote() {
    if (script_[at_] != '\'' && script_[at_] != '`') return;
    quote_ = script_[at_];
    if (at_ == 0 || script_[at_ - 1] != quote_) has_escapes_ = absl::EndsWithIgnoreCase(script_.substr(0, at_), "u&");
  }

  void Insert() {
    const size_t begin = at_ + kVariableStart.size();
    const size_t end = script_.find('}', begin);
    const std::string_view name = script_.substr(begin, end - begin);
    if (end == std::string_view::npos || !IsVariableName(name)) {
      Refuse("a variable is written ${var:NAME}, with letters, digits, '_', '.' and '-'",
             "write $${var: for the text itself");
    }
    const auto value = values_.find(name);
    if (value == values_.end()) {
      std::vector<std::string> names;
      for (const auto& [other, text] : values_) names.push_back(other);
      const std::string nearest = SuggestName(name, names);
      Refuse(fmt::format("the variable {} is not set", name),
             nearest.empty() ? fmt::format("give --var {}=VALUE", name) : nearest);
    }
    if (quote_ != 0 && has_escapes_) Refuse("a variable cannot stand in a U&'' literal", "use a plain literal");

    const size_t before = result_.size();
    const std::string quote(1, quote_);
    // The blanks keep the literal from joining a word or a quote beside it.
    result_ += quote_ != 0 ? absl::StrReplaceAll(value->second, {{quote, quote + quote}})
                           : " " + QuoteString(value->second) + " ";
    inserted_.push_back({name, before, result_.size()});
    at_ = end + 1;
  }

  // A value must not make a table's option read a secret, even together with the text around it.
  void RequireNoNewSecrets() const {
    for (const auto& [name, begin, end] : inserted_) {
      const size_t from = begin - std::min(begin, kSecretStart.size() - 1);
      if (std::string_view(result_).substr(from, end - from + kSecretStart.size() - 1).find(kSecretStart) ==
          std::string_view::npos)
        continue;
      throw Error(Fault::kQuery, fmt::format("{}: the value of the variable {} would name a secret", place_, name),
                  "write ${secret:NAME} in the script itself");
    }
  }

  [[noreturn]] void Refuse(std::string_view problem, std::string hint) const {
    throw Error(Fault::kQuery,
                fmt::format("{}, line {}: {}", place_, std::ranges::count(script_.substr(0, at_), '\n') + 1, problem),
                std::move(hint));
  }

  struct Inserted {
    std::string_view name;
    size_t begin;  // In the result.
    size_t end;
  };

  const std::string_view script_;
  const std::string_view place_;
  const OptionMap& values_;
  size_t at_ = 0;
  char quote_ = 0;  // That which will end the literal or the name that it is in.
  bool has_escapes_ = false;
  std::string result_;
  std::vector<Inserted> inserted_;
};

}  // namespace

Variables::Variables(const std::vector<std::string>& files, const std::vector<std::string>& definitions) {
  for (const std::string& path : files) ReadFile(path);
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    Define(definition.substr(0, equals == std::string::npos ? 0 : equals), definition.substr(equals + 1), "--var");
  }
}

// The message shows no part of a wrong line, which may be the rest of a value.
void Variables::Define(std::string_view name, std::string_view value, std::string_view place) {
  if (!IsVariableName(name)) {
    throw Error(Fault::kQuery, fmt::format("{}: a variable is set as NAME=VALUE", place),
                "a name has letters, digits, '_', '.' and '-'");
  }
  values_[std::string(name)] = value;
}

// It is read as a .env file, in which nothing is expanded.
void Variables::ReadFile(const std::string& path) {
  const std::string text = absl::StrReplaceAll(millrace::ReadScript(path), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (int number = 0; std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripPrefix(absl::StripAsciiWhitespace(line), "export ");
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    const std::string_view value = ValueOfLine(line.substr(equals + 1));
    Define(absl::StripAsciiWhitespace(line.substr(0, equals == std::string_view::npos ? 0 : equals)), value,
           fmt::format("{}, line {}", path, number));
  }
}

std::string Variables::Substitute(std::string_view script, std::string_view place) const {
  return Substitution(script, place, values_).Run();
}

std::string Variables::ReadScript(const std::string& path) const {
  return Substitute(millrace::ReadScript(path), path == "-" ? "standard input" : path);
}

}  // namespace millrace
