#include "connectors/iceberg/catalogs/catalog.h"

#include <set>

#include "connectors/formats/compression.h"
#include "connectors/formats/input_file.h"
#include "connectors/formats/record_limits.h"
#include "connectors/iceberg/spec/manifests.h"

namespace millrace::connectors::iceberg {
namespace {

// It is parsed whole, into several times its size.
constexpr size_t kLargestMetadataFile = 256 << 20;

std::set<std::string> EarlierMetadataFiles(const TableMetadata& table) {
  std::set<std::string> locations;
  for (const Json& each : Items(table.json, "metadata-log")) locations.insert(each.value("metadata-file", ""));
  return locations;
}

}  // namespace

std::unique_ptr<Catalog> OpenCatalog(const CatalogOptions& options, const TaskLease& lease) {
  if (options.kind == CatalogOptions::Kind::kRest) return OpenRestCatalog(options);
  return options.kind == CatalogOptions::Kind::kHadoop ? OpenHadoopCatalog(options) : OpenJdbcCatalog(options, lease);
}

LoadedTable ReadMetadataFile(TableFiles& files, const std::string& location, const OptionMap& storage) {
  InputFile file(files, location);
  try {
    if (file.Ensure(kLargestMetadataFile))
      throw Error(Fault::kData, fmt::format("it is larger than {} MiB", kLargestMetadataFile >> 20),
                  "expire the table's old snapshots");
    Buffer plain;
    const bool is_compressed = file.window().starts_with("\x1F\x8B");
    if (is_compressed) Decompress(Compression::kGzip, file.window(), kLargestMetadataFile, plain);
    return {location, std::make_shared<const TableMetadata>(ParseJson(is_compressed ? plain.view() : file.window())),
            storage};
  } catch (const Error& error) {
    throw error.Within(location);
  }
}

void DiscardOldMetadata(TableFiles& files, const TableMetadata& before, const TableMetadata& after) {
  if (after.Property("write.metadata.delete-after-commit.enabled") != "true") return;
  const std::set<std::string> kept = EarlierMetadataFiles(after);
  for (const std::string& location : EarlierMetadataFiles(before)) {
    if (!kept.contains(location)) files.Discard(location);
  }
}

void DiscardTable(TableFiles& files, const LoadedTable& table) {
  const TableMetadata& metadata = *table.metadata;
  const ReadContext context{files, kMaxRecordBytes};
  std::set<std::string> manifests;
  for (const auto& [id, snapshot] : metadata.snapshots) {
    for (const Manifest& manifest : ReadManifestList(context, snapshot)) {
      if (!manifests.insert(manifest.path).second) continue;
      if (metadata.Property("gc.enabled") != "false") {
        ReadManifest(context, metadata, manifest, Statistics::kOmitted,
                     [&](ManifestEntry& entry) { files.Discard(entry.file.path()); });
      }
      files.Discard(manifest.path);
    }
    files.Discard(snapshot.manifest_list);
  }
  for (const std::string& location : EarlierMetadataFiles(metadata)) files.Discard(location);
  files.Discard(table.metadata_location);
}

std::string FolderInWarehouse(const CatalogOptions& options, std::initializer_list<std::string_view> names) {
  std::string folder = options.warehouse;
  std::vector<std::string_view> all(options.base_namespace.begin(), options.base_namespace.end());
  all.insert(all.end(), names);
  for (const std::string_view name : all) {
    if (name.empty() || name == "." || name == ".." ||
        name.find_first_of(std::string_view("/\0", 2)) != std::string_view::npos) {
      throw Error(Fault::kQuery, fmt::format("'{}' cannot be the name of a folder in the warehouse", Sample(name)));
    }
    folder += fmt::format("/{}", name);
  }
  return folder;
}

}  // namespace millrace::connectors::iceberg
