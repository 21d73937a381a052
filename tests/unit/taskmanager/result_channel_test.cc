#include "taskmanager/result_channel.h"

#include <gtest/gtest.h>

#include "jobmanager/job/result_buffer.h"

namespace millrace {
namespace {

TEST(ResultChannel, DeliversWideRowsWholeInSmallMessages) {
  std::vector<std::string> sent(300, std::string(20'000, 'a'));
  sent[7] = std::string(5 * ResultChannel::kLargestPiece, 'b');
  Column column(Type::String());
  for (const std::string& text : sent) column.AppendBytes(text);

  ResultBuffer buffer(/*waits_for_checkpoints=*/false, [] {});
  std::vector<std::string> received;
  ResultChannel channel([&](const pb::WorkerMessage& message) {
    EXPECT_LE(message.results().batch().size(), ResultChannel::kLargestPiece);
    buffer.Add(message.results().batch(), CheckpointId(), message.results().is_continued());
    if (const std::optional<std::string> bytes = buffer.Take(0ms).batch) {
      const ChangeBatch batch = DeserializeBatch(*bytes, std::vector{Type::String()});
      EXPECT_TRUE(batch.rows == 1 || batch.ByteSize() <= ResultChannel::kLargestPiece);
      for (size_t row = 0; row < batch.rows; ++row) received.emplace_back(batch.columns[0]->GetBytes(row));
    }
    channel.GiveCredit(buffer.TakeCredit());
  });
  channel.Send({{Share(std::move(column))}, sent.size()}, CheckpointId());
  EXPECT_TRUE(received == sent);
}

}  // namespace
}  // namespace millrace
