#include <gtest/gtest.h>

#include "connectors/connector.h"
#include "connectors/support/stored_state.h"

namespace millrace {
namespace {

using namespace std::string_literals;

// The rows 1, 2 and 3.
std::unique_ptr<SourceReader> OpenValues(const std::vector<std::string>& state) {
  const std::vector<Field> columns{{"n", Type::TinyInt()}};
  const TableDefinition table{
      .name = "t", .columns = columns, .options = {{"connector", "program"}, {"rows", "AQEBAQECAQED"}}};
  return OpenSource({.table = table, .columns = columns}, {}, state);
}

TEST(ProgramSource, ResumesFromItsStoredPosition) {
  const std::string after_two = "\x0Eprogram source\x01\x01\x06"s;
  const auto first = OpenValues({});
  EXPECT_EQ(first->Poll(2, 0ms).changes.rows, 2);
  EXPECT_EQ(connectors::LoadSnapshot(first->Snapshot(CheckpointId(1))).program_source().position(), "\x06");

  const auto second = OpenValues({after_two});
  const SourceBatch rest = second->Poll(10, 0ms);
  ASSERT_EQ(rest.changes.rows, 1);
  EXPECT_EQ(rest.changes.columns[0]->Get<int8_t>(0), 3);

  const SourceBatch nothing = OpenValues({second->Snapshot(CheckpointId(2))})->Poll(10, 0ms);
  EXPECT_TRUE(nothing.finished);
  EXPECT_EQ(nothing.changes.rows, 0);
}

}  // namespace
}  // namespace millrace
