#include "planner/binder/hints.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "planner/diagnostics.h"

namespace millrace::planner {
namespace {

using TableRefKind = ast::TableRef::Kind;

// All of Flink 2.2's. The first four choose the algorithm of a batch join, and change no result.
constexpr std::string_view kSelectHints[] = {"BROADCAST",     "NEST_LOOP", "SHUFFLE_HASH",
                                             "SHUFFLE_MERGE", "LOOKUP",    "STATE_TTL"};
constexpr std::string_view kTableHint = "OPTIONS";

constexpr std::string_view kRetryOptions[] = {"retry-predicate", "retry-strategy", "fixed-delay", "max-attempts"};
// Apart from the first, they tune asynchronous lookups and the shuffle before them, and change no result.
constexpr std::string_view kOtherLookupOptions[] = {"table", "async", "output-mode", "capacity", "timeout", "shuffle"};

bool IsNamed(const ast::TableRef& table, const std::string& name) {
  if (table.alias) return table.alias->text == name;
  return table.kind == TableRefKind::kNamed && (table.path.parts.back().text == name || table.path.ToString() == name);
}

bool HasTableNamed(const ast::TableRef& table, const std::string& name) {
  return IsNamed(table, name) ||
         (table.kind == TableRefKind::kJoin && (HasTableNamed(*table.left, name) || HasTableNamed(*table.right, name)));
}

void RequireInFrom(const ast::Select& select, const ast::Hint& hint, const std::string& table, SourceSpan where) {
  if (select.from && HasTableNamed(*select.from, table)) return;
  Reject(where, fmt::format("{} names '{}', which is not in FROM", hint.name.text, table),
         "a table that has an alias goes by that");
}

const ast::Option* FindOption(const ast::Hint& hint, std::string_view key) {
  const auto found = std::ranges::find(hint.options, key, [](const ast::Option& option) { return option.key.text; });
  return found == hint.options.end() ? nullptr : &*found;
}

const ast::Option& GetOption(const ast::Hint& hint, std::string_view key) {
  if (const ast::Option* option = FindOption(hint, key)) return *option;
  Reject(hint.name.span, fmt::format("a LOOKUP hint that retries needs the option '{}'", key),
         "write LOOKUP('table' = 'users', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', "
         "'fixed-delay' = '10 s', 'max-attempts' = '3')");
}

void RequireValue(const ast::Option& option, std::string_view value) {
  if (absl::EqualsIgnoreCase(option.value, value)) return;
  Reject(option.key.span, fmt::format("'{}' is not a valid value for '{}'", Sample(option.value), option.key.text),
         fmt::format("use '{}'", value));
}

LookupRetries ReadRetries(const ast::Hint& hint) {
  if (std::ranges::none_of(kRetryOptions, [&](std::string_view key) { return FindOption(hint, key); })) return {};
  RequireValue(GetOption(hint, "retry-predicate"), "lookup_miss");
  RequireValue(GetOption(hint, "retry-strategy"), "fixed_delay");
  const ast::Option& count = GetOption(hint, "max-attempts");
  const ast::Option& delay = GetOption(hint, "fixed-delay");
  return {static_cast<uint32_t>(
              Locating(count.key.span, [&] { return ParseIntOption(count.key.text, count.value, 1, INT32_MAX); })),
          Locating(delay.key.span, [&] { return ParseDurationOption(delay.key.text, delay.value).count(); })};
}

void CheckLookupHint(const ast::Select& select, const ast::Hint& hint) {
  std::vector<std::string> keys(std::begin(kRetryOptions), std::end(kRetryOptions));
  keys.insert(keys.end(), std::begin(kOtherLookupOptions), std::end(kOtherLookupOptions));
  for (const ast::Option& option : hint.options) {
    if (std::ranges::count(keys, option.key.text) > 0) continue;
    Reject(option.key.span, fmt::format("LOOKUP has no option '{}'", Sample(option.key.text)),
           SuggestName(option.key.text, keys));
  }
  if (ReadRetries(hint).count == 0) return;
  const ast::Option& table = GetOption(hint, "table");
  RequireInFrom(select, hint, table.value, table.key.span);
}

void CheckStateTtlHint(const ast::Select& select, const ast::Hint& hint) {
  for (const ast::Option& option : hint.options) {
    Locating(option.key.span, [&] { return ParseDurationOption("STATE_TTL", option.value); });
    RequireInFrom(select, hint, option.key.text, option.key.span);
  }
}

bool IsSelectHint(const ast::Hint& hint) { return std::ranges::count(kSelectHints, hint.name.text) > 0; }

void WarnOfNoEffect(const ast::Hint& hint, const Environment& env) {
  std::string_view reason = "it is not known";
  if (IsSelectHint(hint)) reason = "it belongs after SELECT";
  if (hint.name.text == kTableHint) reason = "it belongs after a table's name";
  env.statement->Warn({Warning{.message = fmt::format("the hint {} has no effect: {}", Sample(hint.name.text), reason),
                               .where = env.OriginOf(hint.name.span, "").where}});
}

}  // namespace

void CheckHints(const ast::Select& select, const Environment& env) {
  for (const ast::Hint& hint : select.hints) {
    if (hint.name.text == "STATE_TTL") CheckStateTtlHint(select, hint);
    if (hint.name.text == "LOOKUP") CheckLookupHint(select, hint);
    if (!IsSelectHint(hint)) WarnOfNoEffect(hint, env);
  }
}

void CheckTableHints(std::span<const ast::Hint> hints, const Environment& env) {
  for (const ast::Hint& hint : hints) {
    if (hint.name.text != kTableHint) WarnOfNoEffect(hint, env);
  }
}

int64_t StateTtlOf(const ast::TableRef* table, const Environment& env, std::span<const ast::Hint> hints) {
  for (const ast::Hint& hint : hints) {
    if (hint.name.text != "STATE_TTL" || table == nullptr || env.batch()) continue;
    for (const auto& [name, ttl] : hint.options) {
      if (IsNamed(*table, name.text)) return ParseDurationOption("STATE_TTL", ttl).count();
    }
  }
  return env.StateTtl();
}

LookupRetries LookupRetriesOf(const ast::TableRef& table, std::span<const ast::Hint> hints) {
  for (const ast::Hint& hint : hints) {
    const ast::Option* name = hint.name.text == "LOOKUP" ? FindOption(hint, "table") : nullptr;
    if (name != nullptr && IsNamed(table, name->value)) return ReadRetries(hint);
  }
  return {};
}

}  // namespace millrace::planner
