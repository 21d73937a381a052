#pragma once

#include "core/settings/setting.h"

// The settings of functions in Java and Python, and of the helper processes that run them.
namespace millrace::setting {

inline constexpr TextSetting kPipelineJars{
    {.key = "pipeline.jars", .meaning = "Jars with [Java functions](java.md), between semicolons."}};
inline constexpr TextSetting kJarFolder{
    {.key = "millrace.java.lib-dir",
     .meaning = "A folder of jars that every session has, like Flink's `lib`. Give it with `-D` to `run` or the job "
                "manager."}};
inline constexpr TextSetting kPythonFiles{
    {.key = "python.files",
     .meaning = "Modules, archives and folders with [Python functions](python.md), between commas."}};
inline constexpr TextSetting kPythonExecutable{{.key = "python.executable",
                                                .default_value = "python3",
                                                .meaning = "The interpreter, on the job manager and the workers."}};
inline constexpr TextSetting kJobParameters{
    {.key = "pipeline.global-job-parameters",
     .meaning = "What a function reads as job parameters, such as `limit:10,mode:fast`. It is masked as a secret."}};
inline constexpr SizeSetting kHelperMemory{
    {.key = "millrace.helper.memory",
     .default_value = "0",
     .default_in_words = "a quarter of the budget, from 192 to 512 MiB",
     .meaning = "The memory of a job's Java or Python process on each worker. It is taken from the budget."}};
inline constexpr DurationSetting kHelperCallTimeout{
    {.key = "millrace.helper.call-timeout",
     .default_value = "5 min",
     .meaning = "A function that takes longer to open, or over one row, fails its job. 0 for never."}};
inline constexpr IntSetting kAsyncConcurrency{{.key = "table.exec.async-scalar.max-concurrent-operations",
                                               .default_value = "10",
                                               .meaning = "The most open calls of an asynchronous function."}};
inline constexpr DurationSetting kAsyncTimeout{{.key = "table.exec.async-scalar.timeout",
                                                .default_value = "3 min",
                                                .meaning = "How long one such call may take, with its retries."}};
inline constexpr ChoiceSetting kAsyncRetryStrategy{{.key = "table.exec.async-scalar.retry-strategy",
                                                    .default_value = "FIXED_DELAY",
                                                    .choices = "FIXED_DELAY,NO_RETRY",
                                                    .meaning = "Whether a call that fails is tried again."}};
inline constexpr DurationSetting kAsyncRetryDelay{
    {.key = "table.exec.async-scalar.retry-delay", .default_value = "100 ms", .meaning = "The wait before a retry."}};
inline constexpr IntSetting kAsyncMaxAttempts{
    {.key = "table.exec.async-scalar.max-attempts", .default_value = "3", .meaning = "The most retries of a call."}};

}  // namespace millrace::setting
