#include "connectors/capture/read_chunks.h"

#include "core/check.h"

namespace millrace::connectors::capture {

// Each chunk begins where another ends, which gives their order.
ReadChunks::ReadChunks(const Dialect& dialect, const google::protobuf::RepeatedPtrField<pb::CaptureChunk>& chunks)
    : dialect_(dialect) {
  std::map<uint32_t, std::map<Key, const pb::CaptureChunk*>> by_lower;
  for (const pb::CaptureChunk& chunk : chunks) by_lower[chunk.table()][KeyOf(chunk.lower())] = &chunk;
  for (auto& [number, unsorted] : by_lower) {
    Table& table = tables_[number];
    for (Key lower; !unsorted.empty();) {
      const auto next = unsorted.extract(lower);
      CHECK(!next.empty(), "the chunks of a snapshot leave a gap");
      table.chunks.push_back(*next.mapped());
      lower = KeyOf(next.mapped()->upper());
      if (!lower.empty()) table.bounds.push_back(lower);
    }
    CHECK(table.chunks.size() == table.bounds.size() + 1, "a snapshot lacks its last chunk");
  }
}

std::vector<bool> ReadChunks::Hold(std::span<const Change> changes, LazyServer& server) const {
  std::map<uint32_t, std::vector<size_t>> by_table;
  for (size_t i = 0; i < changes.size(); ++i) by_table[changes[i].table].push_back(i);
  std::vector<bool> held(changes.size());
  for (const auto& [number, places] : by_table) {
    const Table& table = tables_.at(number);
    std::vector<size_t> chunks(places.size(), 0);
    if (!table.bounds.empty()) {
      std::vector<Key> keys;
      for (const size_t place : places) keys.push_back(changes[place].key);
      const TableAccess& access = server.Table(number);
      server.Get().Begin();
      chunks = CountBoundsBelow(server.Get().session(), access, keys, table.bounds);
      server.Get().Commit();
    }
    for (size_t i = 0; i < places.size(); ++i) {
      held[places[i]] = dialect_.Sees(table.chunks[chunks[i]].view(), changes[places[i]].transaction);
    }
  }
  return held;
}

bool ReadChunks::TakeTruncate(uint32_t table, const Transaction& transaction) {
  const auto has_seen = [&](const pb::CaptureChunk& chunk) { return dialect_.Sees(chunk.view(), transaction); };
  if (std::ranges::all_of(tables_.at(table).chunks, has_seen)) return false;
  tables_.erase(table);
  return true;
}

void ReadChunks::ForgetBefore(const pb::LogPlace& place) {
  for (auto& [number, table] : tables_) {
    while (table.passed < table.chunks.size() && dialect_.HasReached(place, table.chunks[table.passed].view().end())) {
      ++table.passed;
    }
  }
  std::erase_if(tables_, [](const auto& each) { return each.second.passed == each.second.chunks.size(); });
}

void ReadChunks::Store(google::protobuf::RepeatedPtrField<pb::CaptureChunk>& out) const {
  for (const auto& [number, table] : tables_) out.Add(table.chunks.begin(), table.chunks.end());
}

}  // namespace millrace::connectors::capture
