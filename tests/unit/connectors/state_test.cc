#include <gmock/gmock.h>

#include "connectors/kafka/sink/output_log.h"
#include "connectors/kafka/source/kafka_position.h"
#include "connectors/sink_committer.h"
#include "connectors/support/stored_state.h"
#include "io/directories.h"
#include "tests/unit/connectors/coordinated_reader.h"
#include "tests/unit/connectors/samples.h"

namespace millrace::connectors {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void WriteFile(const std::string& path, std::string_view content) { LocalFileSystem().Create(path)->Write(content); }

std::string Sized(const std::string& text) { return static_cast<char>(text.size()) + text; }

// A folder with a table of one INT column.
class Files : public testing::TestWithParam<const char*> {
 protected:
  TableDefinition Table(const char* format, OptionMap options = {}) const {
    options.insert({{"connector", "filesystem"}, {"path", folder_.path()}, {"format", format}});
    return {.name = "t", .columns = {{"n", Type::Int()}}, .options = options};
  }

  // Each call is a new attempt.
  std::unique_ptr<SinkWriter> OpenWriter(const TableDefinition& table, const std::string& state) {
    ++context_.attempt;
    OpenCommitter({table}, context_)->Recover({&state, 1});
    return OpenSink({table}, context_, {&state, 1});
  }

  // Restores the source before each batch.
  std::vector<int32_t> Read(const TableDefinition& table, const std::string& stored = "") {
    const TableScan scan{table, table.columns};
    std::vector<std::string> state{stored.empty() ? PrepareSource(scan, context_) : stored};
    std::vector<int32_t> numbers;
    for (bool finished = false; !finished;) {
      CoordinatedReader reader(scan, context_, state);
      const SourceBatch batch = reader.Poll(3, 0ms);
      for (size_t row = 0; row < batch.changes.rows; ++row)
        numbers.push_back(batch.changes.columns[0]->Get<int32_t>(row));
      finished = batch.finished;
      state = reader.Snapshot();
    }
    std::sort(numbers.begin(), numbers.end());
    return numbers;
  }

  TemporaryDirectory folder_;
  ConnectorContext context_{.job_id = "job", .operator_id = "sink"};
};

TEST_P(Files, ACrashAfterTheManifestPublishesWhatItHoldsAndNoMore) {
  const TableDefinition table = Table(GetParam());
  auto sink = OpenWriter(table, PrepareSink({table}, context_));
  sink->Write(Numbers(0, 5));
  const std::string checkpoint = sink->Snapshot(CheckpointId(1));
  sink->Write(Numbers(5, 9));
  sink->Snapshot(CheckpointId(2));
  EXPECT_THAT(Read(table), IsEmpty());
  for (int crash = 0; crash < 2; ++crash) sink = OpenWriter(table, checkpoint);
  EXPECT_THAT(Read(table), ElementsAre(0, 1, 2, 3, 4));
  OpenCommitter({table}, context_)->CleanUp();
  EXPECT_EQ(LocalFileSystem().List(folder_.path()).size(), 1);
}

TEST_P(Files, OfAFileThatWasOpenARestorePublishesWhatTheCheckpointHeld) {
  const TableDefinition table = Table(GetParam(), {{"sink.rolling-policy.rollover-interval", "1 h"}});
  const auto paused = OpenWriter(table, PrepareSink({table}, context_));
  paused->Write(Numbers(0, 2));
  paused->Snapshot(CheckpointId(1));
  paused->CheckpointComplete(CheckpointId(1));
  paused->Write(Numbers(2, 4));
  const std::string checkpoint = paused->Snapshot(CheckpointId(2));
  paused->Write(Numbers(4, 6));
  paused->Snapshot(CheckpointId(3));
  EXPECT_THAT(Read(table), IsEmpty());
  for (int crash = 0; crash < 2; ++crash) OpenWriter(table, checkpoint);
  paused->Write(Numbers(6, 8));
  paused->Snapshot(CheckpointId(4));
  EXPECT_THAT(Read(table), ElementsAre(0, 1, 2, 3));
}

TEST_P(Files, ACheckpointIsNotPublishedWhileItsRowsAreInAnOpenFile) {
  const TableDefinition table = Table(GetParam(), {{"sink.rolling-policy.rollover-interval", "1 h"}});
  const auto sink = OpenWriter(table, PrepareSink({table}, context_));
  const auto published_after = [&](uint64_t number) {
    const CheckpointId id(number);
    const std::string snapshot = sink->Snapshot(id);
    OpenCommitter({table}, context_)->Commit(id, {&snapshot, 1});
    sink->CheckpointComplete(id);
    return sink->PublishedThrough(id).number();
  };
  EXPECT_EQ(published_after(1), 1);
  sink->Write(Numbers(0, 2));
  EXPECT_EQ(published_after(2), 1);
  EXPECT_EQ(published_after(3), 1);
  sink->EndOfInput();
  EXPECT_EQ(published_after(4), 4);
}

TEST_P(Files, ADraftWhoseVolumeIsAwayIsNotTakenForPublished) {
  const std::string volume = folder_.path() + "/volume";
  for (const char* rollover : {"0 s", "1 h"}) {
    const TableDefinition table =
        Table(GetParam(), {{"path", volume}, {"sink.rolling-policy.rollover-interval", rollover}});
    const auto sink = OpenWriter(table, PrepareSink({table}, context_));
    sink->Write(Numbers(0, 2));
    const std::string checkpoint = sink->Snapshot(CheckpointId(1));
    LocalFileSystem().Rename(volume, volume + ".away");
    EXPECT_THAT(ErrorOf([&] { OpenWriter(table, checkpoint); }), HasSubstr("is not there"));
    EXPECT_FALSE(LocalFileSystem().Stat(volume));
    LocalFileSystem().Rename(volume + ".away", volume);
    OpenWriter(table, checkpoint);
    EXPECT_THAT(Read(table), ElementsAre(0, 1));
    LocalFileSystem().Remove(volume);
  }
}

// Older savepoints hold drafts that their job went on writing to.
TEST_F(Files, ADraftThatMayBeInUseStaysForItsJobToPublish) {
  const std::string draft = folder_.path() + "/.a.inprogress";
  WriteFile(draft, "1\n2\n");
  pb::ConnectorSnapshot saved;
  pb::FileSinkState::OpenFile& file = *saved.mutable_file_sink()->add_open_files();
  file.set_path(folder_.path() + "/a");
  file.set_size(2);
  file.set_may_be_in_use(true);
  OpenWriter(Table("csv"), StoreSnapshot(saved));
  EXPECT_THAT(Read(Table("csv")), ElementsAre(1));
  LocalFileSystem().Rename(draft, file.path());
  OpenWriter(Table("csv"), StoreSnapshot(saved));
  EXPECT_THAT(Read(Table("csv")), ElementsAre(1, 2));
}

TEST_F(Files, AnOverwriteWaitsForItsLastWriterThroughARestart) {
  const TableWrite write{.table = Table("csv"), .overwrite = true};
  WriteFile(folder_.path() + "/old", "9\n");
  std::vector<std::string> state{PrepareSink(write, context_)};
  std::unique_ptr<SinkWriter> writers[2];
  const auto restart = [&] {
    ++context_.attempt;
    OpenCommitter(write, context_)->Recover(state);
    for (uint32_t index = 0; index < 2; ++index) {
      ConnectorContext context = context_;
      context.subtask = {index, 2};
      writers[index] = OpenSink(write, context, state);
    }
  };
  restart();
  writers[0]->Write(Numbers(0, 1));
  writers[0]->EndOfInput();
  writers[1]->Write(Numbers(1, 2));
  state = {writers[0]->Snapshot(CheckpointId(1)), writers[1]->Snapshot(CheckpointId(1))};
  OpenCommitter(write, context_)->Commit(CheckpointId(1), state);
  restart();
  EXPECT_THAT(Read(write.table), ElementsAre(9));

  for (const auto& writer : writers) writer->EndOfInput();
  state = {writers[0]->Snapshot(CheckpointId(2)), writers[1]->Snapshot(CheckpointId(2))};
  restart();
  EXPECT_THAT(Read(write.table), ElementsAre(0, 1));

  // A savepoint of what has been published overwrites nothing again.
  WriteFile(folder_.path() + "/later", "5\n");
  for (std::string& snapshot : state) snapshot = SettleSinkState(write, context_, snapshot);
  restart();
  EXPECT_THAT(Read(write.table), ElementsAre(0, 1, 5));
}

INSTANTIATE_TEST_SUITE_P(Formats, Files, testing::Values("csv", "json", "avro"));

// The stored formats at version 1. These bytes must stay readable.

TEST_F(Files, StoredFileSinkAndSource) {
  const std::string closed = folder_.path() + "/a";
  const std::string open = folder_.path() + "/b";
  WriteFile(folder_.path() + "/.a.inprogress", "1\n2\n");
  WriteFile(folder_.path() + "/.b.inprogress", "3\n4\n");
  OpenWriter(Table("csv"),
             "\x09"
             "file sink\x01\x01"s +
                 Sized(closed) + "\0\0\0\0\0\x01"s + Sized(open) + "\x02");
  EXPECT_THAT(Read(Table("csv")), ElementsAre(1, 2, 3));
  const std::string after_one_line = "\x04\0\0\0\0\0\0\0\0\0\0\x02\x01\0"s;
  EXPECT_THAT(Read(Table("csv"),
                   "\x0B"
                   "file source\x01"s +
                       Sized(closed) + after_one_line),
              ElementsAre(2));
}

TEST_F(Files, StoredDatagenSource) {
  const OptionMap sequence{
      {"connector", "datagen"}, {"fields.n.kind", "sequence"}, {"fields.n.start", "0"}, {"fields.n.end", "9"}};
  const std::string from_five_in_twos =
      "\x0E"
      "datagen source\x01seedseed\x05\x02";
  EXPECT_THAT(Read({"t", {{"n", Type::Int()}}, {}, {}, sequence}, from_five_in_twos), ElementsAre(5, 7, 9));
}

TEST(StoredState, KafkaSource) {
  const std::string stored = "\x0CKafka source\x01\x01t\x02\0\0\0\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0"s;
  const std::vector<kafka::Split> splits = kafka::LoadSplits({&stored, 1});
  ASSERT_EQ(splits.size(), 1);
  EXPECT_EQ(splits[0].partition.ToString(), "topic t, partition 2");
  EXPECT_EQ(std::pair(splits[0].next, splits[0].stop), std::pair(7L, 9L));
  EXPECT_EQ(splits[0].topic_id, "");
}

TEST(StoredState, ALaterVersionAndDamageAreRefused) {
  EXPECT_THAT(ErrorOf([] { LoadSnapshot("\x08\x03"); }), HasSubstr("has version 3"));
  EXPECT_THAT(ErrorOf([] { LoadSnapshot("\x08\x02\x12\x7F"); }), HasSubstr("is damaged"));
}

TEST(StoredState, JdbcSource) {
  const OptionMap options{{"connector", "jdbc"}, {"url", "jdbc:postgresql:db"}, {"table-name", "t"}};
  const TableScan scan{{"t", {{"n", Type::Int()}}, {}, {}, options}};
  const std::string stored =
      "\x0Bjdbc source\x01\x01n\x01\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0\x01\x05\x01\x01"
      "7"s;
  const pb::ConnectorSnapshot again = LoadSnapshot(OpenSource(scan, {}, {&stored, 1})->Snapshot(CheckpointId(1)));
  ASSERT_EQ(again.jdbc_source().ranges_size(), 1);
  const pb::JdbcSourceState::Range& range = again.jdbc_source().ranges(0);
  EXPECT_EQ(std::tuple(range.column(), range.from(), range.to(), range.includes_to(), range.rows_read()),
            std::tuple("n", 1, 9, true, 5));
  EXPECT_THAT(range.last_key(), ElementsAre("7"));
}

TEST(StoredState, SocketSourceThatHasEnded) {
  const OptionMap options{{"connector", "socket"}, {"hostname", "127.0.0.1"}, {"port", "1"}, {"format", "csv"}};
  const std::string stored = "\x0Dsocket source\x01\x01";
  EXPECT_TRUE(OpenSource({{"t", {{"n", Type::Int()}}, {}, {}, options}}, {}, {&stored, 1})->Poll(1, 0ms).finished);
}

TEST(StoredState, ProgramSource) {
  EXPECT_EQ(LoadSnapshot("\x0Eprogram source\x01\x01here").program_source().position(), "here");
  EXPECT_FALSE(LoadSnapshot("\x0Eprogram source\x01\0"s).program_source().has_position());
  EXPECT_TRUE(LoadSnapshot("\x0Eprogram source\x01\x02").program_source().is_finished());
}

TEST_F(Files, StoredOutputLog) {
  const std::string stored = "\x0AKafka sink\x01\x02id\x01t"s + Sized(folder_.path()) + "\x03\x04\x05\x20";
  const kafka::OutputLog log = kafka::OutputLog::Load(kafka::OutputLog::Load(stored).Store());
  ASSERT_EQ(log.pending.size(), 1);
  EXPECT_EQ(std::tuple(log.id, log.marker_topic, log.subtask, log.pending[0].bytes), std::tuple("id", "t", 3, 32));

  const std::string record = "\x01t\x00\x02v\x07\x04\x01h\x02x"s;
  Buffer file;
  file.Append("\x10Kafka output log\x01\x0B\0\0\0\0\0\0\0"s);
  file.AppendFixed(HashBytes(record));
  file.Append(record);
  WriteFile(folder_.path() + "/4", file.view());
  kafka::SegmentReader reader(LocalFileSystem(), log, log.pending[0]);
  const std::span<const kafka::Record> records = reader.Next();
  ASSERT_EQ(records.size(), 1);
  EXPECT_TRUE(IsAbsent(records[0].key));
  EXPECT_EQ(std::tuple(records[0].topic, records[0].value, records[0].timestamp), std::tuple("t", "v", 7));

  for (size_t at = 0; at < file.size(); ++at) {
    std::string damaged(file.view());
    damaged[at] ^= 1;
    WriteFile(folder_.path() + "/4", damaged);
    EXPECT_THAT(ErrorOf([&] { kafka::SegmentReader(LocalFileSystem(), log, log.pending[0]).Next(); }),
                HasSubstr("/4, which holds output"));
  }
}

}  // namespace
}  // namespace millrace::connectors
