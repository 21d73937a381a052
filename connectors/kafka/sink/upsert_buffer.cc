#include "connectors/kafka/sink/upsert_buffer.h"

namespace millrace::connectors::kafka {

void UpsertBuffer::Add(const Record& record) {
  identity_.assign(record.topic).append(1, '/').append(record.key);
  const auto [place, added] = places_.try_emplace(identity_, stored_.size());
  if (added) stored_.emplace_back();
  stored_[place->second].Clear();
  record.Store(stored_[place->second]);
}

std::vector<Record> UpsertBuffer::Records() const {
  std::vector<Record> records;
  for (const Buffer& stored : stored_) {
    ByteReader in(stored.view());
    records.push_back(Record::Load(in));
  }
  return records;
}

void UpsertBuffer::Clear() {
  places_.clear();
  stored_.clear();
}

}  // namespace millrace::connectors::kafka
