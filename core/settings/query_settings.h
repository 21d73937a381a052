#pragma once

#include "core/settings/setting.h"

// The settings that the planner reads.
namespace millrace::setting {

// Queries

inline constexpr ChoiceSetting kRuntimeMode{{.key = "execution.runtime-mode",
                                             .default_value = "streaming",
                                             .choices = "streaming,batch",
                                             .meaning = "`batch` takes bounded input and gives only final rows."}};
inline constexpr ParallelismSetting kParallelism{
    {.key = "parallelism.default",
     .default_value = "1",
     .meaning = "The number of subtasks of each stage. A job takes that many slots."}};
inline constexpr ParallelismSetting kMaxParallelism{
    {.key = "pipeline.max-parallelism",
     .default_value = "128",
     .meaning = "The number of key groups, and so the most that a job can be scaled to."}};
inline constexpr TextSetting kPipelineName{
    {.key = "pipeline.name",
     .meaning = "The job's name. On a cluster, a named job [starts once](operations.md#submit-a-job-once)."}};
inline constexpr TextSetting kColumnExpansionStrategy{
    {.key = "table.column-expansion-strategy",
     .meaning = "What `*` leaves out: `EXCLUDE_DEFAULT_VIRTUAL_METADATA_COLUMNS`, "
                "`EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS`, or both with `;` between."}};
inline constexpr ZoneSetting kLocalTimeZone{{.key = "table.local-time-zone",
                                             .default_value = "default",
                                             .default_in_words = "the machine's",
                                             .meaning = "The zone in which a `TIMESTAMP_LTZ` is shown and windowed."}};
inline constexpr ChoiceSetting kResultMode{
    {.key = "sql-client.execution.result-mode",
     .default_value = "table",
     .choices = "table,changelog,tableau",
     .meaning = "With `changelog` or `tableau`, the [shell](shell.md) prints every change of an updating query."}};
inline constexpr BoolSetting kDmlSync{
    {.key = "table.dml-sync", .default_value = "false", .meaning = "An `INSERT` returns only when its job has ended."}};
inline constexpr DurationSetting kStateTtl{{.key = "table.exec.state.ttl",
                                            .default_value = "0",
                                            .default_in_words = "0, for ever",
                                            .meaning = "State is dropped this long after it was last written."}};
inline constexpr BoolSetting kMiniBatchEnabled{
    {.key = "table.exec.mini-batch.enabled",
     .default_value = "false",
     .meaning = "Aggregates and Top-N emit each key's net change for a bundle of rows, unless a temporal join reads "
                "their versions."}};
inline constexpr IntSetting kMiniBatchSize{{.key = "table.exec.mini-batch.size",
                                            .default_value = "-1",
                                            .default_in_words = "none",
                                            .meaning = "The most rows in a bundle. Mini-batch requires it."}};
inline constexpr DurationSetting kMiniBatchLatency{
    {.key = "table.exec.mini-batch.allow-latency",
     .default_value = "0",
     .default_in_words = "none",
     .meaning = "The longest that a bundle waits. Mini-batch requires it."}};
inline constexpr BoolSetting kEarlyFireEnabled{
    {.key = "table.exec.emit.early-fire.enabled",
     .default_value = "false",
     .meaning = "A group window [emits before it closes](sql.md#early-and-late-firing)."}};
inline constexpr DurationSetting kEarlyFireDelay{
    {.key = "table.exec.emit.early-fire.delay",
     .meaning = "The time between early firings, or 0 to fire as rows come. Early firing requires it."}};
inline constexpr BoolSetting kLateFireEnabled{
    {.key = "table.exec.emit.late-fire.enabled",
     .default_value = "false",
     .meaning = "A group window [takes rows after it has closed](sql.md#early-and-late-firing)."}};
inline constexpr DurationSetting kLateFireDelay{
    {.key = "table.exec.emit.late-fire.delay",
     .meaning = "The time between late firings, or 0 to fire as rows come. Late firing requires it."}};
inline constexpr DurationSetting kAllowLateness{
    {.key = "table.exec.emit.allow-lateness",
     .default_in_words = "`table.exec.state.ttl`",
     .meaning = "With late firing, how far the watermark may pass a window that still takes rows."}};
inline constexpr ChoiceSetting kAggPhaseStrategy{{.key = "table.optimizer.agg-phase-strategy",
                                                  .default_value = "AUTO",
                                                  .choices = "AUTO,TWO_PHASE,ONE_PHASE",
                                                  .meaning = "`ONE_PHASE` turns off aggregation before the shuffle."}};
inline constexpr BoolSetting kSplitDistinct{
    {.key = "table.optimizer.distinct-agg.split.enabled",
     .default_value = "false",
     .meaning = "Spreads the `DISTINCT` values of a hot key over all subtasks. It applies to `GROUP BY` without a "
                "window, over input that only appends."}};
inline constexpr IntSetting kSortDefaultLimit{
    {.key = "table.exec.sort.default-limit",
     .default_value = "-1",
     .default_in_words = "-1, none",
     .meaning = "In batch mode, the limit of an outermost `ORDER BY` that has no `LIMIT` or `OFFSET`."}};
inline constexpr ChoiceSetting kLegacyCastBehaviour{{.key = "table.exec.legacy-cast-behaviour",
                                                     .default_value = "DISABLED",
                                                     .choices = "DISABLED,ENABLED",
                                                     .meaning = "`ENABLED` casts as Flink does with this setting."}};

// Sources and sinks

inline constexpr DurationSetting kAutoWatermarkInterval{{.key = "pipeline.auto-watermark-interval",
                                                         .default_value = "200 ms",
                                                         .meaning = "How often a Kafka source sends its watermark."}};
inline constexpr DurationSetting kSourceIdleTimeout{
    {.key = "table.exec.source.idle-timeout",
     .default_value = "0",
     .default_in_words = "0, never",
     .meaning = "A partition that is quiet for this long stops holding the watermark back."}};
inline constexpr BoolSetting kCdcEventsDuplicate{
    {.key = "table.exec.source.cdc-events-duplicate",
     .default_value = "false",
     .default_in_words = "by the table",
     .meaning = "[Change events](change-data-capture.md) are applied by the primary key, if there is one. `true` "
                "demands a key, and `false` passes events on as they are."}};
inline constexpr ChoiceSetting kNotNullEnforcer{{.key = "table.exec.sink.not-null-enforcer",
                                                 .default_value = "ERROR",
                                                 .choices = "ERROR,DROP",
                                                 .meaning = "What a sink does with a NULL in a `NOT NULL` column."}};
inline constexpr ChoiceSetting kTypeLengthEnforcer{{.key = "table.exec.sink.type-length-enforcer",
                                                    .default_value = "IGNORE",
                                                    .choices = "IGNORE,TRIM_PAD,ERROR",
                                                    .meaning = "What a sink does with a value that is too long."}};
inline constexpr ChoiceSetting kNestedConstraintEnforcer{
    {.key = "table.exec.sink.nested-constraint-enforcer",
     .default_value = "IGNORE",
     .choices = "IGNORE,ROWS,ROWS_AND_COLLECTIONS",
     .meaning = "Whether the two enforcers above also apply to the fields of a `ROW`, and inside arrays and maps."}};
inline constexpr ChoiceSetting kSinkKeyedShuffle{{.key = "table.exec.sink.keyed-shuffle",
                                                  .default_value = "AUTO",
                                                  .choices = "AUTO,NONE,FORCE",
                                                  .meaning = "Whether rows are shuffled by the sink's key."}};
inline constexpr ChoiceSetting kUpsertMaterialize{
    {.key = "table.exec.sink.upsert-materialize",
     .default_value = "AUTO",
     .choices = "AUTO,NONE,FORCE",
     .meaning = "Whether changes are put back in order by the sink's key."}};

}  // namespace millrace::setting
