#include "connectors/kafka/sink/output_log.h"

#include <fmt/format.h>

#include "connectors/support/stored_state.h"
#include "core/ids.h"

namespace millrace::connectors::kafka {
namespace {

constexpr std::string_view kSegmentHeader = "\x10Kafka output log\x01";  // A name with its length, and a version.
constexpr size_t kChunkBytes = 256 << 10;

struct ChunkHeader {
  uint64_t size;
  uint64_t checksum;
};

}  // namespace

std::string OutputLog::Store() const {
  pb::ConnectorSnapshot snapshot;
  pb::KafkaSinkState& state = *snapshot.mutable_kafka_sink();
  state.set_transactional_id(id);
  state.set_marker_topic(marker_topic);
  state.set_folder(folder);
  state.set_subtask(subtask);
  for (const Segment& segment : pending) {
    pb::KafkaSinkState::Segment& stored = *state.add_pending();
    stored.set_begin(segment.begin);
    stored.set_end(segment.end);
    stored.set_bytes(segment.bytes);
  }
  return StoreSnapshot(std::move(snapshot));
}

OutputLog OutputLog::Load(std::string_view snapshot) {
  const pb::KafkaSinkState state = LoadSnapshot(snapshot, pb::ConnectorSnapshot::kKafkaSink).kafka_sink();
  OutputLog log{.id = state.transactional_id(),
                .marker_topic = state.marker_topic(),
                .folder = state.folder(),
                .subtask = state.subtask()};
  for (const auto& segment : state.pending()) log.pending.push_back({segment.begin(), segment.end(), segment.bytes()});
  return log;
}

SegmentWriter::SegmentWriter(FileSystem& files, const OutputLog& log, uint64_t begin)
    : segment_{begin, begin}, file_(files.Create(log.PathOf(segment_))) {
  file_->Write(kSegmentHeader);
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
  if (Read(kSegmentHeader.size()) != kSegmentHeader) ThrowDamaged();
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
