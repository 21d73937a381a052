#pragma once

#include "core/settings/setting.h"

// The settings of how a job runs: its batches, checkpoints, restores and restarts.
namespace millrace::setting {

inline constexpr DurationSetting kBufferTimeout{
    {.key = "execution.buffer-timeout.interval",
     .default_value = "20 ms",
     .meaning = "How long a Kafka source, and each task after a shuffle, may [gather](performance.md#latency) a steady "
                "trickle of rows into a batch, up to 100 ms. `0` gives the least latency, for several times the CPU."}};

// Checkpoints and restarts

inline constexpr DurationSetting kCheckpointInterval{
    {.key = "execution.checkpointing.interval", .default_value = "10 s", .meaning = "The time between checkpoints."}};
inline constexpr DurationSetting kCheckpointMinPause{
    {.key = "execution.checkpointing.min-pause",
     .default_value = "0",
     .meaning = "The least time between the end of one checkpoint and the start of the next."}};
inline constexpr DurationSetting kCheckpointTimeout{{.key = "execution.checkpointing.timeout",
                                                     .default_value = "10 min",
                                                     .meaning = "A checkpoint that takes longer restarts the job."}};
inline constexpr IntSetting kTolerableFailedCheckpoints{
    {.key = "execution.checkpointing.tolerable-failed-checkpoints",
     .default_value = "3",
     .meaning = "How often in a row a checkpoint [may fail](operations.md#failed-checkpoints) before the job restarts. "
                "A timeout is tolerated only if this is set."}};
inline constexpr IntSetting kRetainedCheckpoints{
    {.key = "execution.checkpointing.num-retained",
     .default_value = "1",
     .meaning = "How many of a job's newest checkpoints [are kept](operations.md#go-back-to-an-earlier-checkpoint)."}};
inline constexpr TextSetting kCheckpointDirectory{
    {.key = "execution.checkpointing.dir",
     .default_in_words = "in `--data-dir`",
     .meaning = "Where checkpoints go: an `s3://` path, or a folder that all processes share."}};
inline constexpr ChoiceSetting kCheckpointRetention{
    {.key = "execution.checkpointing.externalized-checkpoint-retention",
     .default_value = "NO_EXTERNALIZED_CHECKPOINTS",
     .default_in_words = "by the next setting",
     .choices = "NO_EXTERNALIZED_CHECKPOINTS,RETAIN_ON_CANCELLATION,DELETE_ON_CANCELLATION",
     .meaning = "Whether a cancelled job's checkpoint is retained until you delete it, or deleted at once. A failed "
                "`INSERT`'s is always kept."}};
inline constexpr DurationSetting kRetentionAfterCancel{
    {.key = "millrace.checkpoint.retention-after-cancel",
     .default_value = "24 h",
     .meaning = "How long a cluster keeps the checkpoint of a [cancelled](operations.md#cancel-a-job) `INSERT`, unless "
                "the setting above is set."}};
inline constexpr ChoiceSetting kCheckpointMode{
    {.key = "execution.checkpointing.mode",
     .default_value = "EXACTLY_ONCE",
     .choices = "EXACTLY_ONCE,AT_LEAST_ONCE",
     .meaning = "Accepted so that Flink scripts run unchanged. Checkpoints are always exactly-once."}};
inline constexpr BoolSetting kCheckpointIncremental{
    {.key = "execution.checkpointing.incremental",
     .default_value = "true",
     .meaning = "Accepted so that Flink scripts run unchanged. Checkpoints are always incremental."}};
inline constexpr TextSetting kSavepointDirectory{{.key = "execution.checkpointing.savepoint-dir",
                                                  .default_in_words = "in `--data-dir`",
                                                  .meaning = "Where savepoints go."}};
inline constexpr TextSetting kRecoveryPath{
    {.key = "execution.state-recovery.path",
     .meaning = "The savepoint, or retained checkpoint, from which later jobs start."}};
inline constexpr BoolSetting kDropState{
    {.key = "execution.state-recovery.ignore-unclaimed-state",
     .default_value = "false",
     .meaning = "Saved state that does not fit the job is [dropped](query-edits.md), and new state starts empty, as "
                "with `--drop-state`."}};
inline constexpr BoolSetting kTrustEdits{{.key = "millrace.state-recovery.trust-edits",
                                          .default_value = "false",
                                          .meaning = "Saved state is [kept by its name](query-edits.md) though it is "
                                                     "now computed otherwise, as with `--trust-edits`."}};
inline constexpr BoolSetting kDryRun{
    {.key = "millrace.dry-run",
     .default_value = "false",
     .meaning = "A job is not started, and its statement lists what would become of its state, as with `--dry-run`."}};
inline constexpr ChoiceSetting kApply{
    {.key = "millrace.apply",
     .default_value = "off",
     .choices = "off,keep-state,rebuild",
     .meaning = "With `keep-state` or `rebuild`, an `INSERT` replaces the job of its name, as with [`millrace "
                "apply`](apply.md)."}};
inline constexpr ChoiceSetting kRestartStrategy{
    {.key = "restart-strategy.type",
     .default_value = "exponential-delay",
     .choices = "exponential-delay,fixed-delay,failure-rate,none",
     .other_spellings = "exponentialdelay,fixeddelay,failurerate,off,disable",
     .meaning = "How a job that has failed is restarted. Unless this is set, `run` gives up after three restarts "
                "without a checkpoint."}};
inline constexpr DurationSetting kInitialBackoff{
    {.key = "restart-strategy.exponential-delay.initial-backoff",
     .default_value = "1 s",
     .meaning = "The first pause before a restart. It grows by half with each failure."}};
inline constexpr DurationSetting kMaxBackoff{{.key = "restart-strategy.exponential-delay.max-backoff",
                                              .default_value = "1 min",
                                              .meaning = "The longest pause before a restart."}};
inline constexpr DurationSetting kResetBackoffThreshold{
    {.key = "restart-strategy.exponential-delay.reset-backoff-threshold",
     .default_value = "1 h",
     .meaning = "After this long without a failure, the pause starts from its first value again."}};
inline constexpr IntSetting kAttemptsBeforeResetBackoff{
    {.key = "restart-strategy.exponential-delay.attempts-before-reset-backoff",
     .default_value = "2147483647",
     .default_in_words = "no limit",
     .meaning = "The most restarts before the job fails. The count starts again when the pause does."}};
inline constexpr IntSetting kFixedDelayAttempts{{.key = "restart-strategy.fixed-delay.attempts",
                                                 .default_value = "1",
                                                 .meaning = "The most restarts under `fixed-delay`."}};
inline constexpr DurationSetting kFixedDelay{{.key = "restart-strategy.fixed-delay.delay",
                                              .default_value = "1 s",
                                              .meaning = "The pause before each restart under `fixed-delay`."}};
inline constexpr IntSetting kMaxFailuresPerInterval{
    {.key = "restart-strategy.failure-rate.max-failures-per-interval",
     .default_value = "1",
     .meaning = "Under `failure-rate`, the job gives up after more failures than this in one interval."}};
inline constexpr DurationSetting kFailureRateInterval{
    {.key = "restart-strategy.failure-rate.failure-rate-interval",
     .default_value = "1 min",
     .meaning = "The interval in which `failure-rate` counts failures."}};
inline constexpr DurationSetting kFailureRateDelay{{.key = "restart-strategy.failure-rate.delay",
                                                    .default_value = "1 s",
                                                    .meaning = "The pause before each restart under `failure-rate`."}};
inline constexpr DurationSetting kSlotRequestTimeout{
    {.key = "slot.request.timeout",
     .default_value = "5 min",
     .meaning = "How long a new job waits for slots. A job that restarts waits for ever."}};
inline constexpr DurationSetting kTaskOpenTimeout{
    {.key = "millrace.task.open-timeout",
     .default_value = "10 min",
     .meaning = "The job restarts if its tasks take longer than this to open, plus a second for each MiB of state that "
                "they restore. With `0` there is no limit."}};

}  // namespace millrace::setting
