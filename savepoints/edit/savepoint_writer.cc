#include "savepoints/edit/savepoint_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "connectors/table_proto.h"
#include "core/log.h"
#include "io/storage.h"
#include "jobmanager/job/job_setup.h"
#include "jobmanager/monitor/wording.h"
#include "jobmanager/restore/saved_operators.h"
#include "savepoints/edit/written_batches.h"
#include "savepoints/tables/source_tables.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace::savepoints {
namespace {

// `tables` are those of one operator that rows were written to.
void EditOperator(std::span<const NamedTable> tables, const std::string& folder, OpenState& state, StateWriter& writer,
                  std::vector<std::string>& changes) {
  const auto pass = [&](void (StateWriter::*step)(size_t, const ChangeBatch&)) {
    for (const NamedTable& each : tables | std::views::reverse) {
      uint64_t rows = 0;
      try {
        ReadWrittenBatches(folder, each.name, each.table.fields, [&](const ChangeBatch& batch) {
          (writer.*step)(each.position, batch);
          state.store().Yield();
          rows += batch.rows;
        });
      } catch (const Error& error) {
        throw error.Within("table " + each.name);
      }
      if (step == &StateWriter::Write)
        changes.push_back(fmt::format("{}: {} written", each.name, CountText(rows, "row")));
    }
  };
  pass(&StateWriter::Erase);
  writer.FinishErasing();
  pass(&StateWriter::Write);
  pass(&StateWriter::Settle);
}

}  // namespace

void RequireNewFolder(const std::string& folder) {
  const std::optional<FileInfo> found = Storage().Stat(folder);
  if (found && (!found->is_directory || !Storage().List(folder).empty())) {
    throw Error(Fault::kQuery, fmt::format("{} is there already", folder), "name a new folder for the savepoint");
  }
}

SavepointWriter::SavepointWriter(SavedState base, std::string folder, size_t memory_bytes)
    : base_(std::move(base)), folder_(std::move(folder)), budget_(memory_bytes) {
  RequireNewFolder(folder_);
}

SavepointWriter::~SavepointWriter() {
  try {
    if (!is_committed_) Storage().Remove(folder_);
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }
}

void SavepointWriter::Change(const pb::SavedOperator& saved, absl::FunctionRef<void(OpenState&, StateWriter*)> change,
                             Watermark watermark) {
  pb::NodeSnapshot result;
  result.set_node_id(saved.node_id());
  std::vector<const pb::KeyedSnapshot*> keyed;
  for (const pb::NodeSnapshot& node : manifest().nodes()) {
    if (node.node_id() != saved.node_id() || !node.has_keyed()) continue;
    const Watermark own = node.has_watermark() ? Watermark(node.watermark()) : kNoWatermark;
    watermark = keyed.empty() ? own : std::min(watermark, own);
    result.set_input_ended(node.input_ended() && (keyed.empty() || result.input_ended()));
    keyed.push_back(&node.keyed());
  }
  result.set_watermark(watermark.millis());

  OpenState state(saved,
                  {.directory = scratch_.path() + "/state",
                   .key_groups = KeyGroups(manifest().key_groups()),
                   .zone = TimeZone::Named(manifest().time_zone()),
                   .now = WallTime::Now(),
                   .watermark = watermark},
                  budget_);
  state.Restore(keyed, CheckpointFiles(Storage(), base_.folder, 0));
  const OperatorTables tables = TablesOf(saved);
  const std::unique_ptr<StateWriter> writer = tables.open_writer ? tables.open_writer(state) : nullptr;
  change(state, writer.get());
  if (writer) writer->Finish();
  if (const uint64_t late = state.context().counters.late_rows.get(); late > 0) {
    throw Error(Fault::kData,
                fmt::format("{} would drop {} whose windows have closed", saved.label(), CountText(late, "row")),
                "leave them out, or lower the watermark with --watermark");
  }

  // The snapshot goes on naming those of the base's files that have not changed.
  UploadNames of_base;
  for (const pb::NodeSnapshot& node : manifest().nodes()) AddUploadNames(node, of_base);
  const CheckpointFiles target(Storage(), folder_, 0);
  *result.mutable_keyed() = state.Snapshot(target);
  std::vector<pb::StoredFile*> unchanged = UploadsOf(result);
  std::erase_if(unchanged, [&](const pb::StoredFile* file) { return !of_base.contains(file->upload()); });
  CheckpointFiles(Storage(), base_.folder, 0).CopyTo(target, unchanged);

  for (pb::NodeSnapshot& node : *manifest().mutable_nodes()) {
    if (node.node_id() == saved.node_id()) node.clear_keyed();
  }
  *manifest().add_nodes() = std::move(result);
  changed_.insert(saved.node_id());
}

void SavepointWriter::Commit() {
  std::vector<pb::StoredFile*> files;
  for (pb::NodeSnapshot& node : *manifest().mutable_nodes()) {
    if (!changed_.contains(node.node_id())) std::ranges::copy(UploadsOf(node), std::back_inserter(files));
  }
  CheckpointFiles(Storage(), base_.folder, 0).CopyTo(CheckpointFiles(Storage(), folder_, 0), files);
  manifest().clear_execution();
  is_committed_ = true;  // If another has written a manifest there meanwhile, the folder is that one's.
  if (!ManifestLog(Storage(), folder_).Publish(manifest())) RequireNewFolder(folder_);
}

pb::Manifest EmptyManifestOf(const pb::JobGraph& graph) {
  pb::Manifest manifest;
  manifest.set_job_id(RandomId());
  manifest.set_completed_millis(WallTime::Now().millis());
  manifest.set_key_groups(ChooseKeyGroups(graph));
  DescribeOperators(graph, manifest);
  return manifest;
}

void WriteEmptySavepoint(const pb::JobGraph& graph, const std::string& folder) {
  SavepointWriter writer({EmptyManifestOf(graph)}, folder, 0);
  pb::StoredJob job;
  *job.mutable_graph() = graph;
  for (const pb::Node& node : graph.nodes()) {
    pb::SourceSpec source;
    if (!node.spec().UnpackTo(&source)) continue;
    pb::NodeSnapshot& snapshot = *writer.manifest().add_nodes();
    snapshot.set_node_id(node.id());
    snapshot.set_unkeyed(PrepareSource(FromProto(source), ContextOf(job, node, Storage())));
  }
  for (const pb::SavedOperator& saved : writer.manifest().operators()) {
    if (saved.has_layout()) writer.Change(saved, [](OpenState&, StateWriter*) {});
  }
  writer.Commit();
}

std::vector<std::string> EditSavepoint(const SavepointEdit& edit) {
  SavepointWriter writer(ReadSavedState(edit.source, Storage()), edit.target, edit.memory_bytes);
  std::vector<std::string> changes;
  if (edit.watermark) {
    CapWatermarks(*edit.watermark, writer.manifest());
    changes.push_back(*edit.watermark == kNoWatermark ? "watermarks: none"
                                                      : "watermarks: at most " + WatermarkText(*edit.watermark));
  }
  const ManifestTable& offsets = *std::ranges::find(ManifestTables(), kOffsetsTable, &ManifestTable::name);
  ReadWrittenBatches(edit.written_rows, offsets.name, offsets.fields, [&](const ChangeBatch& rows) {
    MoveOffsets(rows, writer.manifest());
    changes.push_back(fmt::format("offsets: {} moved", CountText(rows.rows, "partition")));
  });

  // An earlier release's savepoint has no tables, and its offsets and watermarks can be edited all the same.
  const bool has_layouts = std::ranges::any_of(writer.manifest().operators(), &pb::SavedOperator::has_layout);
  std::map<const pb::SavedOperator*, std::vector<NamedTable>> written;
  for (NamedTable& each : has_layouts ? ListStateTables(writer.manifest()) : std::vector<NamedTable>()) {
    if (HasWrittenBatches(edit.written_rows, each.name)) written[each.owner].push_back(std::move(each));
  }
  for (const pb::SavedOperator& saved : writer.manifest().operators()) {
    if (!written.contains(&saved)) continue;
    writer.Change(saved, [&](OpenState& state, StateWriter* tables) {
      EditOperator(written.at(&saved), edit.written_rows, state, *tables, changes);
    });
  }
  writer.Commit();
  return changes;
}

}  // namespace millrace::savepoints
