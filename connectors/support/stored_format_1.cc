#include "connectors/support/stored_format_1.h"

#include "core/data/buffer.h"

// A snapshot of format 1 begins with the name of its kind and the byte 1. A text is a varint length and its bytes, and
// numbers of a fixed width are little-endian. No name has 8 letters, so none begins as the protobuf of format 2 does.
namespace millrace::connectors {
namespace {

void ReadKafkaSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::KafkaSourceState& state = *snapshot.mutable_kafka_source();
  while (!in.AtEnd()) {
    pb::KafkaSourceState::Partition& partition = *state.add_partitions();
    partition.set_topic(in.ReadSized());
    partition.set_index(in.ReadFixed<int32_t>());
    if (const auto next = in.ReadFixed<int64_t>(); next >= 0) partition.set_next_offset(next);
    if (const auto stop = in.ReadFixed<int64_t>(); stop != INT64_MAX) partition.set_stop_offset(stop);
  }
}

void ReadKafkaSink(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::KafkaSinkState& state = *snapshot.mutable_kafka_sink();
  state.set_transactional_id(in.ReadSized());
  state.set_marker_topic(in.ReadSized());
  state.set_folder(in.ReadSized());
  state.set_subtask(static_cast<uint32_t>(in.ReadVarint()));
  while (!in.AtEnd()) {
    pb::KafkaSinkState::Segment& segment = *state.add_pending();
    segment.set_begin(in.ReadVarint());
    segment.set_end(in.ReadVarint());
    segment.set_bytes(in.ReadVarint());
  }
}

void ReadFileSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::FileSourceState& state = *snapshot.mutable_file_source();
  while (!in.AtEnd()) {
    pb::FileSourceState::File& file = *state.add_files();
    file.set_path(in.ReadSized());
    file.set_size(in.ReadVarint());
    file.set_modified_millis(in.ReadFixed<int64_t>());
    file.set_order(in.ReadVarint());
    file.set_is_finished(in.ReadFixed<uint8_t>() != 0);
    file.set_offset(in.ReadVarint());
    file.set_records(in.ReadVarint());
    file.set_records_within_block(in.ReadVarint());
  }
}

void ReadTexts(ByteReader& in, google::protobuf::RepeatedPtrField<std::string>& texts) {
  for (uint64_t count = in.ReadVarint(); count > 0; --count) texts.Add(std::string(in.ReadSized()));
}

void ReadFileSink(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::FileSinkState& state = *snapshot.mutable_file_sink();
  for (pb::FileSinkState::Publication* publication : {state.mutable_sealed(), state.mutable_unsealed()}) {
    ReadTexts(in, *publication->mutable_parts());
    ReadTexts(in, *publication->mutable_overwritten_folders());
    ReadTexts(in, *publication->mutable_success_files());
  }
  for (uint64_t count = in.ReadVarint(); count > 0; --count) {
    pb::FileSinkState::OpenFile& file = *state.add_open_files();
    file.set_path(in.ReadSized());
    file.set_size(in.ReadVarint());
  }
  while (!in.AtEnd()) {
    pb::FileSinkState::UncommittedPartition& partition = *state.add_uncommitted();
    partition.set_folder(in.ReadSized());
    partition.set_since_millis(in.ReadFixed<int64_t>());
  }
}

void ReadJdbcSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::JdbcSourceState& state = *snapshot.mutable_jdbc_source();
  while (!in.AtEnd()) {
    pb::JdbcSourceState::Range& range = *state.add_ranges();
    range.set_column(in.ReadSized());
    range.set_from(in.ReadFixed<int64_t>());
    range.set_to(in.ReadFixed<int64_t>());
    range.set_includes_to(in.ReadFixed<uint8_t>() != 0);
    range.set_rows_read(in.ReadVarint());
    ReadTexts(in, *range.mutable_last_key());
  }
}

void ReadDatagenSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  pb::DatagenSourceState& state = *snapshot.mutable_datagen_source();
  state.set_seed(in.ReadFixed<uint64_t>());
  while (!in.AtEnd()) {
    pb::DatagenSourceState::Lane& lane = *state.add_lanes();
    lane.set_next(in.ReadVarint());
    lane.set_step(in.ReadVarint());
  }
}

void ReadSocketSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  snapshot.mutable_socket_source()->set_is_finished(in.ReadFixed<uint8_t>() != 0);
}

void ReadProgramSource(ByteReader& in, pb::ConnectorSnapshot& snapshot) {
  constexpr uint8_t kPositionFollows = 1;
  constexpr uint8_t kFinished = 2;
  pb::ProgramSourceState& state = *snapshot.mutable_program_source();
  const auto progress = in.ReadFixed<uint8_t>();
  state.set_is_finished(progress == kFinished);
  if (progress == kPositionFollows) state.set_position(in.rest());
}

struct Kind {
  std::string_view name;
  void (*read)(ByteReader&, pb::ConnectorSnapshot&);
};

constexpr Kind kKinds[] = {
    {"Kafka source", ReadKafkaSource},   {"Kafka sink", ReadKafkaSink},         {"file source", ReadFileSource},
    {"file sink", ReadFileSink},         {"jdbc source", ReadJdbcSource},       {"datagen source", ReadDatagenSource},
    {"socket source", ReadSocketSource}, {"program source", ReadProgramSource},
};

}  // namespace

std::optional<pb::ConnectorSnapshot> MigrateFormat1(std::string_view bytes) {
  for (const Kind& kind : kKinds) {
    Buffer header;
    header.AppendSized(kind.name);
    header.AppendFixed<uint8_t>(1);
    if (!bytes.starts_with(header.view())) continue;
    ByteReader in(bytes.substr(header.size()));
    pb::ConnectorSnapshot snapshot;
    kind.read(in, snapshot);
    return snapshot;
  }
  return std::nullopt;
}

}  // namespace millrace::connectors
