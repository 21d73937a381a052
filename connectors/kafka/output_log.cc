#include "connectors/kafka/output_log.h"

#include <fmt/format.h>

#include "connectors/stored_state.h"
#include "core/ids.h"

namespace millrace::connectors::kafka {
namespace {

constexpr StateFormat kState{"Kafka sink"};
constexpr StateFormat kSegmentFile{"Kafka output log"};
constexpr size_t kChunkBytes = 256 << 10;

struct ChunkHeader {
  uint64_t size;
  uint64_t checksum;
};

}  // namespace

std::string OutputLog::Store() const {
  Buffer out = kState.Begin();
  for (const std::string* text : {&id, &marker_topic, &folder}) out.AppendSized(*text);
  out.AppendVarint(subtask);
  for (const Segment& segment : pending) {
    for (const uint64_t number : {segment.begin, segment.end, segment.bytes}) out.AppendVarint(number);
  }
  return std::string(out.view());
}

OutputLog OutputLog::Load(std::string_view snapshot) {
  ByteReader in = kState.Open(snapshot);
  OutputLog log{.id = std::string(in.ReadSized()),
                .marker_topic = std::string(in.ReadSized()),
                .folder = std::string(in.ReadSized()),
                .subtask = static_cast<uint32_t>(in.ReadVarint())};
  while (!in.AtEnd()) log.pending.push_back({in.ReadVarint(), in.ReadVarint(), in.ReadVarint()});
  return log;
}

SegmentWriter::SegmentWriter(FileSystem& files, const OutputLog& log, uint64_t begin)
    : segment_{begin, begin}, file_(files.Create(log.PathOf(segment_))) {
  file_->Write(kSegmentFile.Begin().view());
  chunk_.Resize(sizeof(ChunkHeader));
}

void SegmentWriter::Append(const Record& record) {
  record.Store(chunk_);
  ++segment_.end;
  if (chunk_.size() >= kChunkBytes) WriteChunk();
}

Segment SegmentWriter::Close() {
  if (chunk_.size() > sizeof(ChunkHeader)) WriteChunk();
  file_->Close();
  return segment_;
}

void SegmentWriter::WriteChunk() {
  const std::string_view records = chunk_.view().substr(sizeof(ChunkHeader));
  const ChunkHeader header{records.size(), HashBytes(records)};
  std::memcpy(chunk_.data(), &header, sizeof(header));
  file_->Write(chunk_.view());
  segment_.bytes += chunk_.size();
  chunk_.Resize(sizeof(ChunkHeader));
}

SegmentReader::SegmentReader(FileSystem& files, const OutputLog& log, const Segment& segment)
    : path_(log.PathOf(segment)), segment_(segment), next_(segment.begin), file_(files.Open(path_, 0)) {
  const Buffer expected = kSegmentFile.Begin();
  if (Read(expected.size()) != expected.view()) ThrowDamaged();
}

std::span<const Record> SegmentReader::Next() {
  records_.clear();
  if (next_ == segment_.end) return {};
  const auto header = ByteReader(Read(sizeof(ChunkHeader))).ReadFixed<ChunkHeader>();
  if (header.size == 0 || header.size > segment_.bytes || HashBytes(Read(header.size)) != header.checksum) {
    ThrowDamaged();
  }
  for (ByteReader in(chunk_.view()); !in.AtEnd();) records_.push_back(Record::Load(in));
  next_ += records_.size();
  if (next_ > segment_.end) ThrowDamaged();
  return records_;
}

std::string_view SegmentReader::Read(size_t bytes) {
  chunk_.Resize(bytes);
  for (size_t filled = 0, count = 0; filled < bytes; filled += count) {
    count = file_->Read(chunk_.data() + filled, bytes - filled);
    if (count == 0) ThrowDamaged();
  }
  return chunk_.view();
}

void SegmentReader::ThrowDamaged() const {
  throw Error(Fault::kEnvironment, fmt::format("{}, which holds output that Kafka has yet to get, is damaged", path_));
}

}  // namespace millrace::connectors::kafka
