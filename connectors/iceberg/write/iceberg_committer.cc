#include "connectors/iceberg/iceberg_connector.h"
#include "connectors/iceberg/write/deletions.h"
#include "connectors/iceberg/write/snapshot_writer.h"
#include "connectors/iceberg/write/upkeep.h"
#include "connectors/support/stored_state.h"
#include "core/log.h"
#include "core/text/number_text.h"

namespace millrace::connectors::iceberg {
namespace {

using SinkStates = std::vector<pb::IcebergSinkState>;

// A commit says which checkpoint it is of: in its snapshot's summary, and for a job that can be restored also in a
// property of the table, which outlasts the snapshot.
std::string MarkOf(std::string_view sink_id) { return fmt::format("{}{}", kSinkMarkPrefix, sink_id); }

bool IsCommitted(const TableMetadata& table, const pb::IcebergSinkState& state) {
  const auto says_so = [&](const OptionMap& marks) {
    const auto mark = marks.find(MarkOf(state.sink_id()));
    return mark != marks.end() &&
           static_cast<uint64_t>(ParseInteger<int64_t>(mark->second).value_or(0)) >= state.checkpoint();
  };
  return says_so(table.properties) ||
         std::ranges::any_of(table.snapshots, [&](const auto& each) { return says_so(each.second.summary); });
}

class IcebergCommitter final : public SinkCommitter {
 public:
  IcebergCommitter(const IcebergTable& definition, const TableWrite& write, const ConnectorContext& context)
      : definition_(definition),
        context_(context),
        key_(KeyFields(write.table)),
        live_(/*has_foreign_data=*/!key_.empty() || write.overwrite) {}

  // The job's other INSERTs may yet fail.
  std::optional<std::string> Postpone(const std::string& snapshot) const override {
    pb::IcebergSinkState state;
    if (!LoadOwnState(LoadSnapshot(snapshot), state) || !state.overwrites() || !state.has_ended()) return std::nullopt;
    state.set_has_ended(false);
    return StoreOwnState(state);
  }

  // The rows are safe before the upkeep begins, so its failure stops nothing.
  void Commit(CheckpointId, ConnectorState state) override {
    if (!Publish(LoadSinkStates(state))) return;
    for (const auto& step : {std::function([&] { Compact(table(), live_, definition_.write); }),
                             std::function([&] { ExpireSnapshots(table()); })}) {
      try {
        step();
      } catch (const Error& error) {
        log::Warning("the upkeep of the Iceberg table {} has failed, and is left for later: {}",
                     definition_.name.ToString(), error.what());
        return;
      }
    }
  }

  void Recover(ConnectorState state) override { Publish(LoadSinkStates(state)); }

  void CleanUp() override {
    const std::string mark = MarkOf(fmt::format("{}.{}", context_.job_id, context_.operator_id));
    MetadataChange change;
    change.updates.push_back({{"action", "remove-properties"}, {"removals", Json::array({mark})}});
    table().Insist([&] { return !table().metadata().properties.contains(mark) || table().Commit(change); });
  }

 private:
  Table& table() {
    if (!table_) table_.emplace(definition_.catalog, definition_.name, context_.lease, context_.max_record_bytes);
    return *table_;
  }

  // Returns whether there was anything to commit.
  bool Publish(const SinkStates& states) {
    const auto is_empty = [](const pb::IcebergSinkState& state) {
      return state.files().empty() && state.deletions().empty();
    };
    if (states.empty()) return false;
    if (states[0].overwrites() ? !std::ranges::all_of(states, &pb::IcebergSinkState::has_ended)
                               : std::ranges::all_of(states, is_empty))
      return false;
    if (table().metadata().uuid != states[0].table_uuid()) {
      throw Error(
          Fault::kEnvironment,
          fmt::format("the checkpoint holds rows for another table than {} is now", definition_.name.ToString()),
          "restore the job with the table that it had, or from a savepoint");
    }
    table().Insist([&] { return IsCommitted(table().metadata(), states[0]) || TryToCommit(states); });
    for (const pb::IcebergSinkState& state : states) {
      for (const pb::IcebergSinkState::Deletions& list : state.deletions()) {
        if (!list.path().empty()) table().files().Discard(list.path());
      }
    }
    return true;
  }

  // Every commit reads and writes the list of all snapshots. The sink stops while the table can still be altered.
  void CheckHistory() {
    constexpr size_t kManySnapshots = 10'000;
    constexpr size_t kMostSnapshots = 150'000;
    constexpr const char* kRemedy = "set the table's 'history.expire.max-snapshot-age-ms'";
    const size_t count = table().metadata().snapshots.size();
    if (count < kManySnapshots || !table().metadata().Property("history.expire.max-snapshot-age-ms").empty()) return;
    const std::string problem =
        fmt::format("the Iceberg table {} has {} snapshots, and none expires", definition_.name.ToString(), count);
    if (count >= kMostSnapshots) throw Error(Fault::kEnvironment, problem, kRemedy);
    if (!std::exchange(has_warned_, true)) log::Warning("{}; {}", problem, kRemedy);
  }

  bool TryToCommit(const SinkStates& states) {
    CheckHistory();
    live_.Update(table());
    const std::vector<ContentFile> deletes = WriteDeletions(table(), live_, states, key_, definition_.write);
    SnapshotChange change{.added = deletes, .summary = definition_.write.snapshot_properties};
    for (const pb::IcebergSinkState& state : states)
      change.added.insert(change.added.end(), state.files().begin(), state.files().end());
    const bool overwrites = states[0].overwrites();
    if (overwrites) RemoveOverwritten(change);
    change.operation = deletes.empty() && !overwrites                         ? "append"
                       : change.added.size() == deletes.size() && !overwrites ? "delete"
                                                                              : "overwrite";
    const std::string mark = MarkOf(states[0].sink_id());
    change.summary[mark] = std::to_string(states[0].checkpoint());
    if (states[0].is_restartable()) change.properties[mark] = change.summary[mark];
    if (CommitSnapshot(table(), live_, change)) return true;
    for (const ContentFile& file : deletes) table().files().Discard(file.path());
    return false;
  }

  // As in Flink, it replaces the partitions that it has rows for, and all of a table without partitions.
  void RemoveOverwritten(SnapshotChange& change) {
    const TableMetadata& metadata = table().metadata();
    std::set<std::pair<int32_t, std::string>> partitions;
    for (const ContentFile& file : change.added) partitions.emplace(file.spec_id(), file.partition());
    live_.ForEach([&](const ManifestEntry& entry) {
      const ContentFile& file = entry.file;
      if (metadata.spec().IsUnpartitioned() || partitions.contains({file.spec_id(), file.partition()})) {
        change.removed.insert(file.path());
      } else if (file.content() == ContentFile::DATA && file.spec_id() != metadata.spec_id) {
        throw Error(Fault::kUnsupported,
                    "the table has files of an earlier partitioning, which may hold rows of the overwritten partitions",
                    "rewrite those files first");
      }
    });
  }

  const IcebergTable definition_;
  const ConnectorContext context_;
  const std::vector<Field> key_;
  std::optional<Table> table_;  // Loaded when there is something to do.
  LiveFiles live_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<SinkCommitter> IcebergSink::OpenCommitter(const TableWrite& write,
                                                          const ConnectorContext& context) const {
  return std::make_unique<IcebergCommitter>(definition_, write, context);
}

}  // namespace millrace::connectors::iceberg
