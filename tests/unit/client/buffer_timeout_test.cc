#include <gtest/gtest.h>

#include "client/commands/script_runner.h"
#include "taskmanager/worker.h"

namespace millrace {
namespace {

// What a source may wait to gather rows, under these settings.
Millis BufferTimeoutOfSource(const std::string& buffer_timeout, const std::string& idle_timeout) {
  Settings settings;
  settings.Set("execution.buffer-timeout.interval", buffer_timeout);
  settings.Set("table.exec.source.idle-timeout", idle_timeout);
  settings.Set("parallelism.default", "1");
  Millis seen = kNever;
  const auto look = [&](std::unique_ptr<SourceReader> reader, const ConnectorContext& context) {
    seen = context.buffer_timeout;
    return reader;
  };
  const std::unique_ptr<Engine> engine = StartLocalEngine(settings, "", {.wrap_source = look});
  const std::string script = R"(
    CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen', 'number-of-rows' = '1');
    SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start, window_end;)";
  EXPECT_EQ(ScriptRunner(*engine, {.format = OutputFormat::kCsv}).Run({script}), 0);
  return seen;
}

TEST(BufferTimeout, StaysWellWithinTheIdleTimeoutOfASource) {
  EXPECT_EQ(BufferTimeoutOfSource("50 ms", "0"), 50ms);
  EXPECT_EQ(BufferTimeoutOfSource("1 h", "1 min"), 100ms);
  EXPECT_EQ(BufferTimeoutOfSource("50 ms", "40 ms"), 10ms);
}

}  // namespace
}  // namespace millrace
