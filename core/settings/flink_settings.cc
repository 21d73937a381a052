#include "core/settings/flink_settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/settings/setting_list.h"
#include "core/settings/settings.h"

namespace millrace {
namespace {

struct FixedSetting {
  std::string_view key;
  std::string_view value;
};

// Any other value changes a result in Flink.
constexpr FixedSetting kFixed[] = {
    {"fs.default-scheme", "file:///"},
    {"table.builtin-catalog-name", "default_catalog"},
    {"table.builtin-database-name", "default_database"},
    {"table.catalog-store.kind", "generic_in_memory"},
    {"table.legacy-nested-row-nullability", "false"},
    {"table.sql-dialect", "default"},
};

// The keys under `table.` that change no result. Outside `table.`, Flink 2.2 has only such keys, but for those that are
// fixed or implemented.
constexpr std::string_view kHarmless[] = {
    // Settings that choose among plans and algorithms.
    "table.exec.async-state.enabled",
    "table.exec.delta-join.cache-enabled",
    "table.exec.delta-join.left.cache-size",
    "table.exec.delta-join.right.cache-size",
    "table.exec.disabled-operators",
    "table.exec.dynamic-filtering.threshold",
    "table.exec.local-hash-agg.adaptive.distinct-value-rate-threshold",
    "table.exec.local-hash-agg.adaptive.enabled",
    "table.exec.local-hash-agg.adaptive.sampling-threshold",
    "table.exec.operator-fusion-codegen.enabled",
    "table.exec.sink.upsert-materialize-strategy.adaptive.threshold.high",
    "table.exec.sink.upsert-materialize-strategy.adaptive.threshold.low",
    "table.exec.sink.upsert-materialize-strategy.type",
    "table.exec.unbounded-over.version",
    "table.optimizer.adaptive-broadcast-join.strategy",
    "table.optimizer.bushy-join-reorder-threshold",
    "table.optimizer.delta-join.strategy",
    "table.optimizer.distinct-agg.split.bucket-num",
    "table.optimizer.dynamic-filtering.enabled",
    "table.optimizer.incremental-agg-enabled",
    "table.optimizer.join-reorder-enabled",
    "table.optimizer.join.broadcast-threshold",
    "table.optimizer.multi-join.enabled",
    "table.optimizer.multiple-input-enabled",
    "table.optimizer.reuse-optimize-block-with-digest-enabled",
    "table.optimizer.reuse-sink-enabled",
    "table.optimizer.reuse-source-enabled",
    "table.optimizer.reuse-sub-plan-enabled",
    "table.optimizer.runtime-filter.enabled",
    "table.optimizer.runtime-filter.max-build-data-size",
    "table.optimizer.runtime-filter.min-filter-ratio",
    "table.optimizer.runtime-filter.min-probe-data-size",
    "table.optimizer.skewed-join-optimization.skewed-factor",
    "table.optimizer.skewed-join-optimization.skewed-threshold",
    "table.optimizer.skewed-join-optimization.strategy",
    "table.optimizer.source.report-statistics-enabled",
    "table.optimizer.sql2rel.project-merge.enabled",
    "table.optimizer.union-all-as-breakpoint-enabled",
    // Settings that size buffers and caches.
    "table.exec.rank.topn-cache-size",
    "table.exec.resource.external-buffer-memory",
    "table.exec.resource.hash-agg.memory",
    "table.exec.resource.hash-join.memory",
    "table.exec.resource.sort.memory",
    "table.exec.sort.async-merge-enabled",
    "table.exec.sort.max-num-file-handles",
    "table.exec.spill-compression.block-size",
    "table.exec.spill-compression.enabled",
    "table.exec.window-agg.buffer-size-limit",
    // Settings that let Flink emit later, in another order or fewer changes, which lead to the same table.
    "table.exec.async-lookup.buffer-capacity",
    "table.exec.async-lookup.key-ordered-enabled",
    "table.exec.async-lookup.output-mode",
    "table.exec.async-lookup.timeout",
    "table.exec.deduplicate.insert-update-after-sensitive-enabled",
    "table.exec.deduplicate.mini-batch.compact-changes-enabled",
    "table.exec.interval-join.min-cleanup-interval",
    // Settings that decide only whether Flink rejects a statement. Millrace always resolves non-deterministic updates.
    "table.dynamic-table-options.enabled",
    "table.exec.sink.require-on-conflict",
    "table.exec.sink.rowtime-inserter",
    "table.optimizer.non-deterministic-update.strategy",
    // Settings of features that Millrace refuses, or that none of its connectors has in Flink.
    "table.catalog-store.file.path",
    "table.exec.async-ml-predict.max-concurrent-operations",
    "table.exec.async-ml-predict.output-mode",
    "table.exec.async-ml-predict.timeout",
    "table.exec.async-table.max-concurrent-operations",
    "table.exec.async-table.max-retries",
    "table.exec.async-table.retry-delay",
    "table.exec.async-table.retry-strategy",
    "table.exec.async-table.timeout",
    "table.exec.async-vector-search.max-concurrent-operations",
    "table.exec.async-vector-search.output-mode",
    "table.exec.async-vector-search.timeout",
    "table.optimizer.ptf.max-tables",
    "table.plan.compile.catalog-objects",
    "table.plan.force-recompile",
    "table.plan.restore.catalog-objects",
    "table.rtas-ctas.atomicity-enabled",
    // Settings of Java, names and display.
    "table.catalog-modification.listeners",
    "table.display.max-column-width",
    "table.exec.simplify-operator-name-enabled",
    "table.exec.uid.format",
    "table.exec.uid.generation",
    "table.generated-code.max-length",
    "table.generated-code.max-members",
    "table.resources.download-dir",
    // Flink 1 had these.
    "table.exec.legacy-transformation-uids",
    "table.exec.range-sort.enabled",
    "table.exec.shuffle-mode",
    "table.exec.topn.cache-size",
    "table.optimizer.source.aggregate-pushdown-enabled",
    "table.optimizer.source.predicate-pushdown-enabled",
    "table.planner",
};

const FixedSetting* FindFixed(std::string_view key) {
  const auto* const fixed = std::ranges::find(kFixed, key, &FixedSetting::key);
  return fixed == std::end(kFixed) ? nullptr : fixed;
}

bool IsValueOf(const FixedSetting& setting, std::string_view value) {
  return value.empty() || absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(value), setting.value);
}

}  // namespace

bool IsFixedSetting(std::string_view key) { return FindFixed(key) != nullptr; }

std::optional<Error> RefusalOfSetting(std::string_view key, std::string_view value) {
  if (const FixedSetting* fixed = FindFixed(key)) {
    if (IsValueOf(*fixed, value)) return std::nullopt;
    return Error(Fault::kUnsupported,
                 fmt::format("Millrace does not support the setting '{}', other than as '{}'", key, fixed->value));
  }
  // An optimizer's setting chooses among plans with one result, and the other two are of connectors that are not here.
  constexpr std::string_view kHarmlessFamilies[] = {"table.optimizer.", "table.exec.hive.", "table.exec.iceberg."};
  const bool is_harmless =
      std::ranges::count(kHarmless, key) > 0 ||
      std::ranges::any_of(kHarmlessFamilies, [&](std::string_view family) { return key.starts_with(family); });
  if (!key.starts_with("table.") || FindSetting(key) != nullptr || is_harmless) {
    return std::nullopt;
  }
  return Error(Fault::kQuery, fmt::format("the setting '{}' is not known, and might change results", Sample(key)),
               "check its spelling, or remove it");
}

}  // namespace millrace
