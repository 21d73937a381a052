#include "planner/binder/environment.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/settings/query_settings.h"
#include "planner/diagnostics.h"
#include "planner/parser/token_cursor.h"

namespace millrace::planner {

StatementContext::StatementContext(const CatalogManager& catalog, const Settings& settings)
    : catalog(catalog),
      settings(settings),
      batch(settings.Get(setting::kRuntimeMode) == "batch"),
      eval{.zone = TimeZone::Named(settings.Get(setting::kLocalTimeZone)),
           .query_start = batch ? std::optional(WallTime::Now()) : std::nullopt} {}

void StatementContext::Warn(const std::vector<Warning>& more) {
  for (const Warning& warning : more) {
    if (std::find(warnings.begin(), warnings.end(), warning) == warnings.end()) warnings.push_back(warning);
  }
}

int64_t Environment::StateTtl() const { return batch() ? 0 : statement->settings.Get(setting::kStateTtl).count(); }

Origin Environment::OriginOf(SourceSpan where, std::string clause) const {
  if (stored == nullptr) return {where, std::move(clause)};
  return {stored->where, fmt::format("{} in {}", clause, stored->clause)};
}

void Environment::Inside(const CatalogEntry& entry, SourceSpan where,
                         const std::function<void(const Environment&)>& action) const {
  const Origin origin{stored != nullptr ? stored->where : where,
                      fmt::format("the {} '{}'", entry.KindName(), entry.name.Brief())};
  Environment inner(*statement);
  inner.home = &entry.home;
  inner.stored = &origin;
  if (stored != nullptr) return action(inner);
  Relocating(where, "in " + origin.clause, [&] { action(inner); });
}

NestingLevel::NestingLevel(const Environment& env, SourceSpan where) : depth_(env.statement->depth) {
  if (depth_ >= kMaxNesting) {
    Reject(where, fmt::format("with its views, the statement is nested more than {} levels deep", kMaxNesting),
           "write a part of it to a table, and read that in a second job");
  }
  ++depth_;
}

}  // namespace millrace::planner
