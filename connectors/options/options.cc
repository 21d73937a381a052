#include "connectors/options/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/security/secrets.h"
#include "core/error.h"
#include "core/error_codes.h"
#include "core/text/number_text.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

// Runs a parser or a check that knows nothing of tables, and makes its error a BadOption.
template <typename Call>
auto WithCode(std::string_view key, const Call& call) try {
  return call();
} catch (const Error& error) {
  throw BadOption(key, error);
}

}  // namespace

bool Options::Has(std::string_view key) {
  asked_.emplace_back(key);
  return values_.contains(key);
}

std::string_view Options::FromJar(std::string_view key) const {
  return from_jars_ != nullptr && from_jars_->contains(key) ? from_jars_->find(key)->second : std::string_view();
}

bool Options::AllowsSecrets(std::string_view key) const {
  return std::ranges::any_of(secret_keys_, [&](const std::string& allowed) {
    return allowed.ends_with('.') ? key.starts_with(allowed) : key == allowed;
  });
}

std::optional<std::string> Options::Text(std::string_view key) {
  if (!Has(key)) return std::nullopt;
  const std::string& value = values_.find(key)->second;
  if (!MentionsSecret(value)) return value;
  if (!AllowsSecrets(key)) {
    RejectOption(key, "cannot hold a secret, because its value is shown or stored",
                 "secrets may stand in passwords, tokens, user names, URLs, brokers and TLS options");
  }
  return lease_ ? WithSecrets(key, value) : value;
}

std::string Options::DataPath(std::string_view key) {
  const std::string path = Required(key);
  WithCode(key, [&] { CheckAllowed(path, role_ == Role::kSink ? PathUse::kWrite : PathUse::kRead); });
  return path;
}

std::optional<std::string> Options::FileToRead(std::string_view key) {
  std::optional<std::string> path = Text(key);
  if (path) CheckFileToRead(key, *path);
  return path;
}

std::string Options::Required(std::string_view key) {
  if (std::optional<std::string> value = Text(key)) {
    if (TrimBlanks(*value).empty()) RejectOption(key, "is empty");
    return *value;
  }
  const std::vector<std::string> wanted{std::string(key)};
  for (const std::string& other : Unasked()) {
    if (!SuggestName(other, wanted).empty()) {
      RejectMissingOption(key, fmt::format("is '{}' a misspelling of it?", other));
    }
  }
  RejectMissingOption(key, fmt::format("add '{}' = '...' to the table's WITH clause", key));
}

bool Options::Bool(std::string_view key, bool fallback) {
  const std::optional<std::string> text = Text(key);
  if (!text) return fallback;
  return WithCode(key, [&] { return ParseBoolOption(key, *text); });
}

std::optional<int64_t> Options::Int(std::string_view key, int64_t min, int64_t max) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  return WithCode(key, [&] { return ParseIntOption(key, *text, min, max); });
}

int64_t Options::RequiredInt(std::string_view key, int64_t min, int64_t max) {
  const std::string text = Required(key);
  return WithCode(key, [&] { return ParseIntOption(key, text, min, max); });
}

std::optional<Millis> Options::Duration(std::string_view key) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  return WithCode(key, [&] { return ParseDurationOption(key, *text); });
}

std::optional<int64_t> Options::Bytes(std::string_view key) {
  const std::optional<std::string> text = Text(key);
  if (!text) return std::nullopt;
  return WithCode(key, [&] { return ParseBytesOption(key, *text); });
}

std::vector<std::string> Options::List(std::string_view key) { return SplitList(Text(key).value_or(""), ';'); }

std::string_view Options::Choice(std::string_view key, std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> text = Text(key);
  if (!text) return *choices.begin();
  const std::string wanted = Lowercase(TrimBlanks(*text));
  for (const std::string_view choice : choices) {
    if (Lowercase(choice) == wanted) return choice;
  }
  const std::vector<std::string> names(choices.begin(), choices.end());
  RejectOption(key, fmt::format("must be {}, not '{}'", Alternatives(names), Sample(*text)), SuggestName(*text, names));
}

std::optional<std::string> Options::FindTrue(std::string_view suffix) const {
  for (const auto& [key, value] : values_) {
    if (key.ends_with(suffix) && WithCode(key, [&] { return ParseBoolOption(key, value); })) return key;
  }
  return std::nullopt;
}

OptionMap Options::WithPrefix(std::string_view prefix) {
  OptionMap found;
  for (const auto& [key, value] : values_) {
    if (!key.starts_with(prefix)) continue;
    asked_.push_back(key);
    found.emplace(key.substr(prefix.size()), value);
  }
  return found;
}

OptionMap Options::TakeOthers(std::initializer_list<std::string_view> later) {
  const std::vector<std::string> known = asked_;
  OptionMap others;
  for (const std::string& key : Unasked()) {
    if (std::ranges::any_of(later, [&](std::string_view prefix) { return key.starts_with(prefix); })) continue;
    others[key] = *Text(key);
    const std::string nearest = key.find('.') == std::string::npos ? SuggestName(key, known) : "";
    if (!nearest.empty())
      Warn(key, fmt::format("option '{}' is taken for a property of the table; {}", Sample(key), nearest));
  }
  return others;
}

std::optional<uint32_t> Options::Parallelism() {
  constexpr int64_t kMost = 32'768;
  const std::optional<int64_t> scan = Int("scan.parallelism", 1, kMost);
  const std::optional<int64_t> sink = Int("sink.parallelism", 1, kMost);
  return role_ == Role::kSource ? scan : sink;
}

void Options::Ignore(Role role, std::string_view key, std::string_view why) {
  if (Has(key) && role == role_) Warn(key, fmt::format("option '{}' has no effect: {}", key, why));
}

void Options::Refuse(Role role, std::string_view key, std::string_view hint) {
  if (Has(key) && role == role_) {
    throw BadOption(key,
                    Error(Fault::kUnsupported, fmt::format("option '{}' is not supported", key), std::string(hint)));
  }
}

std::vector<Warning> Options::Finish() {
  const std::vector<std::string> unknown = Unasked();
  if (unknown.empty()) return std::move(warnings_);
  const std::string& key = unknown.front();
  std::string hint = SuggestName(key, asked_);
  // A format's option with the wrong prefix is far from the right one by edit distance.
  for (const std::string& known : asked_) {
    if (known.ends_with("." + key) || key.ends_with("." + known)) hint = fmt::format("did you mean '{}'?", known);
  }
  throw BadOption(key, Error(Fault::kQuery, fmt::format("unknown option '{}'", Sample(key)), hint));
}

std::vector<std::string> Options::Unasked() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : values_) {
    if (std::find(asked_.begin(), asked_.end(), key) == asked_.end()) keys.push_back(key);
  }
  return keys;
}

Error BadOption(std::string_view key, const Error& error) {
  return error.About(ErrorCode::kBadOption, std::string(key));
}

void RejectMissingOption(std::string_view key, std::string hint, std::string_view problem) {
  throw Error(Fault::kQuery, fmt::format("option '{}' {}", key, problem), std::move(hint))
      .About(ErrorCode::kMissingOption, std::string(key));
}

void RejectOption(std::string_view key, std::string_view problem, std::string hint) {
  throw BadOption(key, Error(Fault::kQuery, fmt::format("option '{}' {}", key, problem), std::move(hint)));
}

void RefuseValue(std::string_view key, std::string_view value, std::string hint) {
  throw BadOption(key, Error(Fault::kUnsupported, fmt::format("'{}' = '{}' is not supported", key, Sample(value)),
                             std::move(hint)));
}

void CheckFileToRead(std::string_view key, std::string_view path) {
  // A path with a secret in it is checked when it is read again with the secret in place. So no message shows it.
  if (path.empty() || MentionsSecret(path)) return;
  WithCode(key, [&] { CheckAllowed(path, PathUse::kRead, fmt::format("the file that option '{}' names", key)); });
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::vector<std::string> SplitList(std::string_view text, char separator) {
  std::vector<std::string> items;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    const std::string_view item = TrimBlanks(text.substr(begin, end - begin));
    if (!item.empty()) items.emplace_back(item);
    begin = end + 1;
  }
  return items;
}

std::string Alternatives(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += "'" + names[i] + "'";
  }
  return text;
}

}  // namespace millrace::connectors
