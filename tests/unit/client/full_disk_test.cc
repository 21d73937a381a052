// A job whose checkpoint storage fills up, at each of its writes in turn.

#include <gmock/gmock.h>

#include "client/engine.h"
#include "core/error.h"
#include "io/directories.h"
#include "taskmanager/worker.h"

namespace millrace {
namespace {

// The local file system, but for a range of its writes, which leave half a file and fail as on a full disk.
class FillingDisk final : public FileSystem {
 public:
  FillingDisk(int first_failure, int failures) : begin_(first_failure), end_(first_failure + failures) {}

  std::optional<FileInfo> Stat(const std::string& path) override { return real_.Stat(path); }
  std::vector<FileInfo> List(const std::string& directory) override { return real_.List(directory); }
  std::unique_ptr<FileReader> Open(const std::string& path, uint64_t offset) override {
    return real_.Open(path, offset);
  }
  std::string ReadAt(const std::string& path, uint64_t offset, size_t bytes) override {
    return real_.ReadAt(path, offset, bytes);
  }
  void Rename(const std::string& from, const std::string& to) override { real_.Rename(from, to); }
  void Remove(const std::string& path) override { real_.Remove(path); }

  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    if (!IsFull()) return real_.Create(path);
    real_.Create(path)->Write("the first half");
    throw NoSpace(path);
  }
  bool CreateIfAbsent(const std::string& path, std::string_view content) override {
    return IsFull() ? throw NoSpace(path) : real_.CreateIfAbsent(path, content);
  }

 private:
  static Error NoSpace(const std::string& path) { return {Fault::kTransient, "cannot write " + path + ": no space"}; }
  bool IsFull() {
    const int write = writes_++;
    return write >= begin_ && write < end_;
  }

  FileSystem& real_ = LocalFileSystem();
  std::atomic<int> writes_ = 0;
  int begin_;
  int end_;
};

struct Outcome {
  std::map<int64_t, int64_t> totals;
  JobInfo job;
};

Outcome SumNumbers(FileSystem& disk, const std::string& folder, const char* tolerated_failures = nullptr) {
  Settings settings;
  if (tolerated_failures != nullptr) {
    settings.Set("execution.checkpointing.tolerable-failed-checkpoints", tolerated_failures);
  }
  settings.Set("parallelism.default", "2");
  settings.Set("execution.checkpointing.interval", "5 ms");
  settings.Set("restart-strategy.exponential-delay.initial-backoff", "1 ms");
  const std::unique_ptr<Engine> engine = StartLocalEngine(settings, folder, {.files = &disk});
  const auto create = engine->Execute(R"(CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen',
      'rows-per-second' = '2000', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000'))",
                                      1);
  const auto query = engine->Execute("SELECT n % 2, SUM(n) FROM numbers GROUP BY n % 2", 1);
  Outcome outcome;
  ResultPage page;
  for (; page.state != ResultPage::State::kEnd; page = query->Next()) {
    // Every change counts, so one that came twice or not at all would show.
    for (size_t row = 0; row < page.rows.rows; ++row) {
      const auto value = page.rows.columns[1]->Get<int64_t>(row);
      outcome.totals[page.rows.columns[0]->Get<int32_t>(row)] += IsRetraction(page.rows.kind(row)) ? -value : value;
    }
  }
  outcome.job = engine->AwaitJob(page.header.job_id);
  return outcome;
}

class FullDisk : public testing::TestWithParam<int> {};

TEST_P(FullDisk, CostsARestartFromTheLastGoodCheckpoint) {
  const TemporaryDirectory folder;
  FillingDisk disk(GetParam(), 2);
  const Outcome outcome = SumNumbers(disk, folder.path(), "0");
  EXPECT_EQ(outcome.totals, (std::map<int64_t, int64_t>{{0, 2'251'500}, {1, 2'250'000}}));
  ASSERT_FALSE(outcome.job.failures.empty());
  EXPECT_THAT(outcome.job.failures[0].error.what(), testing::HasSubstr("cannot write " + folder.path()));
}

// The first two writes are those of the submission.
INSTANTIATE_TEST_SUITE_P(AtWrite, FullDisk, testing::Range(2, 6));

class FullDiskAtCheckpoint : public testing::TestWithParam<int> {};

TEST_P(FullDiskAtCheckpoint, CostsNoRestartByDefault) {
  const TemporaryDirectory folder;
  FillingDisk disk(GetParam(), 2);
  const Outcome outcome = SumNumbers(disk, folder.path());
  EXPECT_EQ(outcome.totals, (std::map<int64_t, int64_t>{{0, 2'251'500}, {1, 2'250'000}}));
  EXPECT_EQ(outcome.job.attempt, 1u);
  EXPECT_GE(outcome.job.failed_checkpoints, 1u);
}

// The third write starts the attempt.
INSTANTIATE_TEST_SUITE_P(AtWrite, FullDiskAtCheckpoint, testing::Range(3, 7));

TEST(FullDiskForGood, EndsACommandWithTheNameOfTheFile) {
  const TemporaryDirectory folder;
  FillingDisk disk(4, 1'000'000);
  EXPECT_THAT([&] { SumNumbers(disk, folder.path()); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(folder.path() + "/checkpoints/")));
}

}  // namespace
}  // namespace millrace
