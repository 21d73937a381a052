#include "connectors/source_position.h"

#include <gmock/gmock.h>

#include "functions/typing.h"
#include "io/directories.h"
#include "tests/unit/connectors/coordinated_reader.h"
#include "tests/unit/connectors/samples.h"

namespace millrace::connectors {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

TableScan ScanOf(OptionMap options, OptionMap edit = {}) {
  edit.merge(options);
  const std::vector<Field> columns{{"n", Type::Int()}};
  return {{.name = "t", .columns = columns, .options = edit}, columns};
}

// Reads up to `most` rows, one at a time, and leaves the position after them in `snapshots`.
std::vector<int32_t> Read(const TableScan& scan, std::vector<std::string>& snapshots, size_t most = SIZE_MAX) {
  CoordinatedReader reader(scan, {}, snapshots);
  std::vector<int32_t> numbers;
  for (bool finished = false; !finished && numbers.size() < most;) {
    const SourceBatch batch = reader.Poll(1, 10ms);
    if (batch.changes.rows > 0) numbers.push_back(batch.changes.columns[0]->Get<int32_t>(0));
    finished = batch.finished;
  }
  snapshots = reader.Snapshot();
  return numbers;
}

std::vector<std::string> PositionAfter(const TableScan& scan, size_t rows) {
  std::vector<std::string> snapshots{PrepareSource(scan, {})};
  Read(scan, snapshots, rows);
  return snapshots;
}

// "kept", or why the position is dropped.
std::string Fit(const TableScan& scan, std::vector<std::string>& snapshots) {
  const PositionFit fit = FitPosition(scan, {}, snapshots);
  EXPECT_EQ(fit.kept.size() + fit.dropped.size(), 1);
  EXPECT_EQ(fit.starts_empty.size(), fit.dropped.size());
  return fit.dropped.empty() ? "kept" : fit.dropped[0].reason;
}

const OptionMap kSequence{
    {"connector", "datagen"}, {"fields.n.kind", "sequence"}, {"fields.n.start", "1"}, {"fields.n.end", "3"}};

TEST(SourcePosition, AnotherSequenceStartsAfresh) {
  std::vector<std::string> snapshots = PositionAfter(ScanOf(kSequence), 2);
  const TableScan edited = ScanOf(kSequence, {{"fields.n.start", "0"}});
  EXPECT_THAT(Fit(edited, snapshots), HasSubstr("the sequence of column"));
  EXPECT_THAT(Read(edited, snapshots), ElementsAre(0, 1, 2, 3));
}

TEST(SourcePosition, TheEndOfASequenceMovesButNotBehindThePosition) {
  std::vector<std::string> snapshots = PositionAfter(ScanOf(kSequence), 3);
  EXPECT_EQ(Fit(ScanOf(kSequence), snapshots), "kept");
  const TableScan longer = ScanOf(kSequence, {{"fields.n.end", "5"}});
  EXPECT_EQ(Fit(longer, snapshots), "kept");
  EXPECT_THAT(Read(longer, snapshots), ElementsAre(4, 5));
  EXPECT_THAT(Fit(ScanOf(kSequence, {{"fields.n.end", "4"}}), snapshots), HasSubstr("beyond the table's last row"));
}

TEST(SourcePosition, FilesAreKnownByPathPatternFormatAndMonitoring) {
  const TemporaryDirectory folder;
  LocalFileSystem().Create(folder.path() + "/a/1")->Write("1\n2\n");
  LocalFileSystem().Create(folder.path() + "/ab/1")->Write("3\n4\n");
  const OptionMap files{{"connector", "filesystem"}, {"path", folder.path() + "/a"}, {"format", "csv"}};
  const std::vector<std::string> saved = PositionAfter(ScanOf(files), 1);
  const auto fate_after = [&](const OptionMap& edit) {
    std::vector<std::string> snapshots = saved;
    return Fit(ScanOf(files, edit), snapshots);
  };
  EXPECT_EQ(fate_after({{"csv.ignore-parse-errors", "true"}}), "kept");
  EXPECT_THAT(fate_after({{"format", "json"}}), HasSubstr("the format was csv"));
  EXPECT_THAT(fate_after({{"source.path.regex-pattern", ".*"}}), HasSubstr("regex-pattern"));
  EXPECT_THAT(fate_after({{"source.monitor-interval", "1 s"}}), HasSubstr("has been added"));

  std::vector<std::string> snapshots = saved;
  const TableScan moved = ScanOf(files, {{"path", folder.path() + "/ab"}});
  EXPECT_THAT(Fit(moved, snapshots), HasSubstr("now reads " + folder.path() + "/ab"));
  EXPECT_THAT(Read(moved, snapshots), ElementsAre(3, 4));
  EXPECT_EQ(Fit(ScanOf(kSequence), snapshots), "it is that of a file source");
  EXPECT_THAT(Read(ScanOf(kSequence), snapshots), ElementsAre(1, 2, 3));

  const std::string path = folder.path() + "/ab/1";
  snapshots = {
      "\x0B"
      "file source\x01"s +
      static_cast<char>(path.size()) + path + "\x04\0\0\0\0\0\0\0\0\0\0\x02\x01\0"s};
  EXPECT_EQ(Fit(moved, snapshots), "kept");
  EXPECT_THAT(Fit(ScanOf(files), snapshots), HasSubstr("it is in " + path));
}

TEST(SourcePosition, AFileThatANarrowerFilterRulesOutGoesOnUnderAWiderOne) {
  const TemporaryDirectory folder;
  LocalFileSystem().Create(folder.path() + "/dt=1/a")->Write("11\n12\n");
  LocalFileSystem().Create(folder.path() + "/dt=2/a")->Write("21\n22\n");
  const auto scan_where = [&](const char* comparison, int32_t day) {
    const std::vector<Field> columns{{"n", Type::Int()}, {"dt", Type::Int()}};
    const OptionMap options{{"connector", "filesystem"}, {"path", folder.path()}, {"format", "csv"}};
    return TableScan{.table = {.name = "t", .columns = columns, .partition_key = {1}, .options = options},
                     .columns = columns,
                     .filters = {MakeCall(comparison, {MakeColumnRef(1, Type::Int()), MakeInt(day)})}};
  };
  std::vector<std::string> snapshots = PositionAfter(scan_where("=", 1), 1);
  EXPECT_EQ(Fit(scan_where("=", 2), snapshots), "kept");
  EXPECT_THAT(Read(scan_where("=", 2), snapshots), ElementsAre(21, 22));
  EXPECT_EQ(Fit(scan_where(">", 0), snapshots), "kept");
  EXPECT_THAT(Read(scan_where(">", 0), snapshots), ElementsAre(12));
}

TEST(SourcePosition, KafkaOfFormat1KeepsItsPositionUnderAnyStartup) {
  const OptionMap topic{{"connector", "kafka"},
                        {"topic", "t"},
                        {"properties.bootstrap.servers", "127.0.0.1:1"},
                        {"format", "json"},
                        {"scan.startup.mode", "latest-offset"}};
  std::vector<std::string> snapshots{"\x0CKafka source\x01\x01t\x02\0\0\0\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0"s};
  EXPECT_EQ(Fit(ScanOf(topic), snapshots), "kept");
}

}  // namespace
}  // namespace millrace::connectors
