#include "savepoints/tables/source_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "connectors/support/stored_state.h"
#include "functions/display.h"
#include "savepoints/tables/operator_tables.h"
#include "savepoints/tables/table_rows.h"

namespace millrace::savepoints {
namespace {

class KeptRows final : public Output {
 public:
  explicit KeptRows(std::span<const Field> fields) : rows(fields, *this) {
    std::vector<Column> none = MakeColumns(TypesOf(fields));
    batches_.push_back(TakeBatch(none, 0));
  }

  void Emit(const ChangeBatch& batch) override { batches_.push_back(batch); }

  ChangeBatch Take() {
    rows.Finish();
    return Concatenate(batches_);
  }

  RowCollector rows;

 private:
  std::vector<ChangeBatch> batches_;
};

const pb::SavedOperator* FindOperator(const pb::Manifest& manifest, const pb::NodeSnapshot& node) {
  const auto found = std::ranges::find(manifest.operators(), node.node_id(), &pb::SavedOperator::node_id);
  return found != manifest.operators().end() ? &*found : nullptr;
}

// The name of the table that the node reads, if it is a source that has a position.
std::optional<std::string> SourceOf(const pb::Manifest& manifest, const pb::NodeSnapshot& node) {
  const pb::SavedOperator* saved = FindOperator(manifest, node);
  if (saved == nullptr || node.unkeyed().empty() || !saved->state().parameters().Is<pb::SourceSpec>())
    return std::nullopt;
  return saved->state().table();
}

void ForEachPosition(const pb::Manifest& manifest,
                     absl::FunctionRef<void(const std::string& source, const pb::ConnectorSnapshot&)> visit) {
  for (const pb::NodeSnapshot& node : manifest.nodes()) {
    if (const auto source = SourceOf(manifest, node)) visit(*source, connectors::LoadSnapshot(node.unkeyed()));
  }
}

void AddWatermark(int64_t millis, RowCollector& rows) {
  const bool is_time = Watermark(millis) != kNoWatermark && Watermark(millis) != kFinalWatermark;
  is_time ? rows.Time(millis) : rows.Nulls(1);
}

ChangeBatch ReadTables(const pb::Manifest& manifest, std::span<const Field> fields) {
  KeptRows kept(fields);
  for (const NamedTable& each : ListStateTables(manifest)) {
    std::vector<std::string> key;
    for (const uint32_t column : each.table.key.value_or(std::vector<uint32_t>()))
      key.push_back(each.table.fields[column].name);
    kept.rows.Text(each.name).Text(fmt::to_string(fmt::join(key, ", ")));
    kept.rows.Flag(each.table.read != nullptr).Flag(each.table.is_writable).Text(each.owner->label()).EndRow();
  }
  return kept.Take();
}

ChangeBatch ReadOffsets(const pb::Manifest& manifest, std::span<const Field> fields) {
  KeptRows kept(fields);
  ForEachPosition(manifest, [&](const std::string& source, const pb::ConnectorSnapshot& position) {
    for (const pb::KafkaSourceState::Partition& partition : position.kafka_source().partitions()) {
      kept.rows.Text(source).Text(partition.topic()).Number(partition.index());
      (partition.has_next_offset() ? kept.rows.Number(partition.next_offset()) : kept.rows.Nulls(1)).EndRow();
    }
  });
  return kept.Take();
}

ChangeBatch ReadWatermarks(const pb::Manifest& manifest, std::span<const Field> fields) {
  KeptRows kept(fields);
  ForEachPosition(manifest, [&](const std::string& source, const pb::ConnectorSnapshot& position) {
    for (const pb::SplitWatermarks::Split& split : position.watermarks().splits()) {
      AddWatermark(split.watermark(), kept.rows.Text(source).Text(split.name()));
      (split.jump().empty() ? kept.rows.Nulls(1) : kept.rows.Text(split.jump())).EndRow();
    }
  });
  for (const NamedTable& each : ListStateTables(manifest)) {
    if (each.position > 0) continue;
    for (const pb::NodeSnapshot& node : manifest.nodes()) {
      if (node.node_id() != each.owner->node_id() || !node.has_watermark() ||
          Watermark(node.watermark()) == kNoWatermark)
        continue;
      AddWatermark(node.watermark(),
                   kept.rows.Text(each.operator_name).Text(fmt::format("subtask {}", node.subtask())));
      kept.rows.Nulls(1).EndRow();
    }
  }
  return kept.Take();
}

ChangeBatch ReadPositions(const pb::Manifest& manifest, std::span<const Field> fields) {
  KeptRows kept(fields);
  ForEachPosition(manifest, [&](const std::string& source, pb::ConnectorSnapshot position) {
    position.clear_version();
    position.clear_watermarks();
    std::string json;
    const absl::Status status =
        google::protobuf::util::MessageToJsonString(position, &json, {.preserve_proto_field_names = true});
    kept.rows.Text(source);
    (status.ok() ? kept.rows.Text(json) : kept.rows.Nulls(1)).EndRow();
  });
  return kept.Take();
}

ChangeBatch ReadCheckpoint(const pb::Manifest& manifest, std::span<const Field> fields) {
  KeptRows kept(fields);
  kept.rows.Text(manifest.job_id()).Number(manifest.checkpoint_id()).Time(manifest.completed_millis()).EndRow();
  return kept.Take();
}

// Returns whether the position has the partition.
bool MoveOffset(const ChangeBatch& rows, size_t row, pb::ConnectorSnapshot& position) {
  if (!position.has_kafka_source()) return false;
  for (pb::KafkaSourceState::Partition& partition : *position.mutable_kafka_source()->mutable_partitions()) {
    if (partition.topic() != rows.columns[1]->GetBytes(row) || partition.index() != rows.columns[2]->Get<int64_t>(row))
      continue;
    partition.clear_leader_epoch();
    partition.clear_next_offset();
    if (!rows.columns[3]->IsNull(row)) partition.set_next_offset(rows.columns[3]->Get<int64_t>(row));
    return true;
  }
  return false;
}

}  // namespace

const std::vector<ManifestTable>& ManifestTables() {
  const Type text = Type::String();
  static const std::vector<ManifestTable> kTables{
      {"operators",
       {{"name", text},
        {"lookup_key", text},
        {"is_readable", Type::Boolean()},
        {"is_writable", Type::Boolean()},
        {"operator", text}},
       ReadTables},
      {std::string(kOffsetsTable),
       {{"source", text}, {"topic", text}, {"partition_id", Type::BigInt()}, {"next_offset", Type::BigInt()}},
       ReadOffsets},
      {"watermarks",
       {{"owner", text}, {"part", text}, {"event_time", Type::Timestamp(3)}, {"jumped_by", text}},
       ReadWatermarks},
      {"positions", {{"source", text}, {"progress", text}}, ReadPositions},
      {"checkpoint",
       {{"job_id", text}, {"checkpoint_id", Type::BigInt()}, {"completed_at", Type::TimestampLtz(3)}},
       ReadCheckpoint}};
  return kTables;
}

void MoveOffsets(const ChangeBatch& rows, pb::Manifest& manifest) {
  for (size_t row = 0; row < rows.rows; ++row) {
    const Column& sources = *rows.columns[0];
    const bool is_valid =
        !rows.columns[2]->IsNull(row) && (rows.columns[3]->IsNull(row) || rows.columns[3]->Get<int64_t>(row) >= 0);
    bool is_moved = false;
    for (pb::NodeSnapshot& node : *manifest.mutable_nodes()) {
      const std::optional<std::string> source = SourceOf(manifest, node);
      if (!is_valid || !source || (!sources.IsNull(row) && *source != sources.GetBytes(row))) continue;
      pb::ConnectorSnapshot position = connectors::LoadSnapshot(node.unkeyed());
      if (!MoveOffset(rows, row, position)) continue;
      node.set_unkeyed(connectors::StoreSnapshot(std::move(position)));
      is_moved = true;
    }
    if (is_moved) continue;
    throw Error(Fault::kData,
                fmt::format("the row {} names no offset of a partition that the job reads", DisplayRow(rows, row)),
                "SELECT * FROM offsets lists them");
  }
}

void CapWatermarks(Watermark cap, pb::Manifest& manifest) {
  for (pb::NodeSnapshot& node : *manifest.mutable_nodes()) {
    if (node.has_watermark()) node.set_watermark(std::min(node.watermark(), cap.millis()));
    const pb::SavedOperator* saved = FindOperator(manifest, node);
    // A sort by time remembers the last row that it has emitted, and drops those before it.
    if (saved != nullptr && saved->state().parameters().Is<pb::TimeSortSpec>()) node.clear_unkeyed();
    if (!SourceOf(manifest, node)) continue;
    pb::ConnectorSnapshot position = connectors::LoadSnapshot(node.unkeyed());
    if (!position.has_watermarks()) continue;
    for (pb::SplitWatermarks::Split& split : *position.mutable_watermarks()->mutable_splits()) {
      if (split.watermark() <= cap.millis()) continue;
      split.set_watermark(cap.millis());
      split.clear_jump();
    }
    node.set_unkeyed(connectors::StoreSnapshot(std::move(position)));
  }
}

}  // namespace millrace::savepoints
