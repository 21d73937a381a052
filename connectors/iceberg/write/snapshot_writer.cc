#include "connectors/iceberg/write/snapshot_writer.h"

#include "core/text/number_text.h"

namespace millrace::connectors::iceberg {
namespace {

// A manifest's entries are in memory as it is written, each with its statistics.
constexpr size_t kEntriesPerManifest = 2000;

class SnapshotWriter {
 public:
  SnapshotWriter(Table& table, const LiveFiles& live, const SnapshotChange& change)
      : table_(table), metadata_(table.SharedMetadata()), parent_(metadata_->Head()), live_(live), change_(change) {
    snapshot_ = {.id = static_cast<int64_t>(HashBytes(RandomId()) >> 1),
                 .parent = parent_ != nullptr ? std::optional(parent_->id) : std::nullopt,
                 .sequence = metadata_->last_sequence + 1,
                 .millis = std::max(WallTime::Now().millis(), metadata_->json.value("last-updated-ms", int64_t{0})),
                 .summary = change.summary};
    snapshot_.manifest_list = table.MetadataLocation(fmt::format("snap-{}-1-{}.avro", snapshot_.id, RandomUuid()));
  }

  bool Commit() {
    for (const ContentFile& file : change_.added) {
      Count(file, added_);
      Add({ManifestEntry::kAdded, snapshot_.id, snapshot_.sequence, snapshot_.sequence, file});
    }
    std::vector<Manifest> kept;
    const bool merges = MustMerge();
    for (const Manifest& manifest : live_.manifests()) {
      const auto is_removed = [&](const ManifestEntry& entry) { return change_.removed.contains(entry.file.path()); };
      if ((merges && IsSmall(manifest)) || !manifest.has_counts ||
          std::ranges::any_of(live_.EntriesOf(manifest), is_removed)) {
        Rewrite(manifest);
      } else {
        kept.push_back(manifest);
      }
    }
    for (auto& [kind, entries] : pending_) Write(entries);
    kept.insert(kept.begin(), written_.begin(), written_.end());
    WriteManifestList(table_.files(), snapshot_, kept);
    if (table_.Commit(Change())) return true;
    for (const Manifest& manifest : written_) table_.files().Discard(manifest.path);
    table_.files().Discard(snapshot_.manifest_list);
    return false;
  }

 private:
  using Counts = std::map<std::string, int64_t>;

  static bool IsSmall(const Manifest& manifest) {
    return manifest.files[ManifestEntry::kAdded] + manifest.files[ManifestEntry::kExisting] <
           int64_t{kEntriesPerManifest} / 2;
  }

  bool MustMerge() const {
    return metadata_->Property("commit.manifest-merge.enabled") != "false" &&
           std::ranges::count_if(live_.manifests(), IsSmall) >=
               metadata_->NumberProperty("commit.manifest.min-count-to-merge", 100);
  }

  void Rewrite(const Manifest& manifest) {
    ReadManifest(table_.reading(), *metadata_, manifest, Statistics::kIncluded, [&](ManifestEntry& entry) {
      if (entry.status == ManifestEntry::kDeleted) return;
      entry.status = ManifestEntry::kExisting;
      if (change_.removed.contains(entry.file.path())) {
        entry.status = ManifestEntry::kDeleted;
        entry.snapshot = snapshot_.id;
        Count(entry.file, removed_);
      }
      Add(std::move(entry));
    });
  }

  void Add(ManifestEntry entry) {
    std::vector<ManifestEntry>& entries = pending_[{entry.file.content() != ContentFile::DATA, entry.file.spec_id()}];
    entries.push_back(std::move(entry));
    if (entries.size() == kEntriesPerManifest) Write(entries);
  }

  void Write(std::vector<ManifestEntry>& entries) {
    if (entries.empty()) return;
    const std::string path = table_.MetadataLocation(fmt::format("{}-m{}.avro", RandomUuid(), written_.size()));
    written_.push_back(WriteManifest(table_.files(), path, *metadata_, snapshot_, std::exchange(entries, {})));
  }

  static void Count(const ContentFile& file, Counts& counts) {
    const bool is_data = file.content() == ContentFile::DATA;
    counts[is_data ? "data-files" : "delete-files"] += 1;
    counts[is_data                                           ? "records"
           : file.content() == ContentFile::POSITION_DELETES ? "position-deletes"
                                                             : "equality-deletes"] += file.rows();
    counts["files-size"] += file.bytes();
  }

  // A total is known only if the parent's was.
  OptionMap Summary() {
    OptionMap summary = snapshot_.summary;
    summary["operation"] = change_.operation;
    summary["engine-name"] = "millrace";
    for (const std::string name :
         {"data-files", "records", "delete-files", "position-deletes", "equality-deletes", "files-size"}) {
      if (added_[name] != 0) summary["added-" + name] = std::to_string(added_[name]);
      if (removed_[name] != 0)
        summary[(name == "data-files" || name == "records" ? "deleted-" : "removed-") + name] =
            std::to_string(removed_[name]);
      if (parent_ != nullptr && !parent_->summary.contains("total-" + name)) continue;
      const std::optional<int64_t> before =
          parent_ != nullptr ? ParseInteger<int64_t>(parent_->summary.at("total-" + name)) : 0;
      if (before) summary["total-" + name] = std::to_string(*before + added_[name] - removed_[name]);
    }
    return summary;
  }

  MetadataChange Change() {
    Json snapshot{{"snapshot-id", snapshot_.id},       {"sequence-number", snapshot_.sequence},
                  {"timestamp-ms", snapshot_.millis},  {"manifest-list", snapshot_.manifest_list},
                  {"schema-id", metadata_->schema_id}, {"summary", Summary()}};
    if (snapshot_.parent) snapshot["parent-snapshot-id"] = *snapshot_.parent;
    // The branch keeps its rules of retention.
    Json ref = Items(Items(metadata_->json, "refs"), "main").is_object() ? metadata_->json.at("refs").at("main")
                                                                         : Json::object();
    ref.update(
        {{"action", "set-snapshot-ref"}, {"ref-name", "main"}, {"type", "branch"}, {"snapshot-id", snapshot_.id}});
    MetadataChange change;
    change.requirements.push_back({{"type", "assert-ref-snapshot-id"},
                                   {"ref", "main"},
                                   {"snapshot-id", snapshot_.parent ? Json(*snapshot_.parent) : Json()}});
    change.updates.push_back({{"action", "add-snapshot"}, {"snapshot", std::move(snapshot)}});
    change.updates.push_back(std::move(ref));
    if (!change_.properties.empty())
      change.updates.push_back({{"action", "set-properties"}, {"updates", change_.properties}});
    return change;
  }

  Table& table_;
  const std::shared_ptr<const TableMetadata> metadata_;
  const Snapshot* const parent_;
  const LiveFiles& live_;
  const SnapshotChange& change_;
  Snapshot snapshot_;
  std::map<std::pair<bool, int32_t>, std::vector<ManifestEntry>> pending_;  // By whether they are deletes, and by spec.
  std::vector<Manifest> written_;
  Counts added_;
  Counts removed_;
};

}  // namespace

bool CommitSnapshot(Table& table, const LiveFiles& live, const SnapshotChange& change) {
  RequireWritable(table.metadata());
  return SnapshotWriter(table, live, change).Commit();
}

void RequireWritable(const TableMetadata& table) {
  if (table.format_version == 2 && table.Property("encryption.key-id").empty()) return;
  throw Error(Fault::kUnsupported,
              table.format_version == 2
                  ? "an encrypted Iceberg table cannot be written"
                  : fmt::format("an Iceberg table of format version {} can be read, and only one of version 2 written",
                                table.format_version),
              table.format_version == 1 ? "run ALTER TABLE ... SET ('format-version' = '2')" : "");
}

}  // namespace millrace::connectors::iceberg
