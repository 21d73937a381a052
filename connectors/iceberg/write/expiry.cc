#include <absl/container/flat_hash_set.h>

#include <set>

#include "connectors/iceberg/write/upkeep.h"

namespace millrace::connectors::iceberg {
namespace {

// To find what no snapshot needs takes reading the manifests of all that stay. So it waits until it is worth that.
constexpr size_t kKeptPerExpired = 4;

// Only old ancestors of the main branch expire. Tags, other branches and staged snapshots keep what they have.
std::vector<int64_t> ChooseExpired(const TableMetadata& table) {
  const Json& main = Items(Items(table.json, "refs"), "main");
  const int64_t age = Member<int64_t>(main, "max-snapshot-age-ms")
                          .value_or(table.NumberProperty("history.expire.max-snapshot-age-ms", -1));
  const int64_t least = Member<int64_t>(main, "min-snapshots-to-keep")
                            .value_or(table.NumberProperty("history.expire.min-snapshots-to-keep", 1));
  if (age < 0 || Lowercase(table.Property("gc.enabled")) == "false") return {};
  std::set<const Snapshot*> pinned;
  for (const auto& [name, id] : table.refs) {
    if (name == "main") continue;
    const std::vector<const Snapshot*> ancestry = table.Ancestry(table.Find(id));
    const bool is_tag = Items(Items(table.json, "refs"), name.c_str()).value("type", "") == "tag";
    pinned.insert(ancestry.begin(), is_tag ? ancestry.begin() + 1 : ancestry.end());
  }
  std::vector<int64_t> expired;
  const int64_t oldest = WallTime::Now().millis() - age;
  // A snapshot's age counts from when the next replaced it, since a scan may have begun on it until then.
  const std::vector<const Snapshot*> ancestry = table.Ancestry(table.Head());
  for (size_t i = std::max<int64_t>(least, 1); i < ancestry.size(); ++i) {
    if (ancestry[i - 1]->millis < oldest && !pinned.contains(ancestry[i])) expired.push_back(ancestry[i]->id);
  }
  return expired.size() * kKeptPerExpired >= table.snapshots.size() - expired.size() ? expired : std::vector<int64_t>();
}

void DiscardUnneeded(Table& table, const TableMetadata& before, std::span<const int64_t> expired) {
  const std::shared_ptr<const TableMetadata> after = table.SharedMetadata();
  std::map<std::string, Manifest> needed;
  for (const auto& [id, snapshot] : after->snapshots) {
    for (Manifest& manifest : ReadManifestList(table.reading(), snapshot)) needed.try_emplace(manifest.path, manifest);
  }
  std::set<std::string> manifests;
  absl::flat_hash_set<std::string> files;
  for (const int64_t id : expired) {
    if (after->snapshots.contains(id)) continue;
    for (const Manifest& manifest : ReadManifestList(table.reading(), before.snapshots.at(id))) {
      if (needed.contains(manifest.path) || !manifests.insert(manifest.path).second) continue;
      ReadManifest(table.reading(), before, manifest, Statistics::kOmitted, [&](ManifestEntry& entry) {
        if (entry.status != ManifestEntry::kDeleted) files.insert(entry.file.path());
      });
    }
    manifests.insert(before.snapshots.at(id).manifest_list);
  }
  for (const auto& [path, manifest] : needed) {
    if (files.empty()) break;
    table.lease().Require();
    ReadManifest(table.reading(), *after, manifest, Statistics::kOmitted, [&](ManifestEntry& entry) {
      if (entry.status != ManifestEntry::kDeleted) files.erase(entry.file.path());
    });
  }
  for (const std::string& path : files) table.files().Discard(path);
  for (const std::string& path : manifests) table.files().Discard(path);
}

}  // namespace

void ExpireSnapshots(Table& table) {
  const std::shared_ptr<const TableMetadata> before = table.SharedMetadata();
  const std::vector<int64_t> expired = ReadingJson("the table's refs", [&] { return ChooseExpired(*before); });
  if (expired.empty()) return;
  MetadataChange change;
  for (const auto& [name, id] : before->refs)
    change.requirements.push_back({{"type", "assert-ref-snapshot-id"}, {"ref", name}, {"snapshot-id", id}});
  // Some catalogs take only one in each update.
  for (const int64_t id : expired)
    change.updates.push_back({{"action", "remove-snapshots"}, {"snapshot-ids", Json::array({id})}});
  if (table.Commit(change)) DiscardUnneeded(table, *before, expired);
}

}  // namespace millrace::connectors::iceberg
