#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "connectors/support/stored_state.h"
#include "io/file.h"

namespace millrace::connectors {
namespace {

// Each .bin is a snapshot of format version 2, and is never written again. The .txt beside it says what it holds.
class StoredSnapshot : public testing::TestWithParam<const char*> {};

TEST_P(StoredSnapshot, OfVersion2IsReadWhole) {
  const std::string path = std::string(MILLRACE_SOURCE_DIR "/tests/stored/connectors-2/") + GetParam();
  pb::ConnectorSnapshot expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(LocalFileSystem().ReadAll(path + ".txt"), &expected));
  EXPECT_EQ(LoadSnapshot(LocalFileSystem().ReadAll(path + ".bin")).SerializeAsString(), expected.SerializeAsString());
}

INSTANTIATE_TEST_SUITE_P(Connectors, StoredSnapshot,
                         testing::Values("kafka-source", "kafka-sink", "file-source", "file-sink", "jdbc-source",
                                         "datagen-source", "socket-source", "program-source", "file-sink-compacting",
                                         "capture-source", "iceberg-source", "iceberg-sink"));

}  // namespace
}  // namespace millrace::connectors
