#include <re2/re2.h>

#include "connectors/iceberg/catalogs/catalog.h"
#include "connectors/iceberg/spec/manifests.h"
#include "core/ids.h"
#include "core/log.h"
#include "core/text/number_text.h"
#include "io/storage.h"

// A table is a folder, and its metadata is the file metadata/vN.metadata.json with the greatest N. To commit is to
// create the next, which only one writer can. The file version-hint.text only says where to start looking.
namespace millrace::connectors::iceberg {
namespace {

int64_t VersionIn(std::string_view location) {
  static const RE2 kName(R"(v(\d+)(?:\.gz)?\.metadata\.json)");
  int64_t version = 0;
  return RE2::FullMatch(FileName(location), kName, &version) ? version : 0;
}

class HadoopCatalog final : public Catalog {
 public:
  explicit HadoopCatalog(CatalogOptions options) : options_(std::move(options)), files_(options_.properties) {}

  std::vector<std::string> ListDatabases() override { return FoldersIn(FolderInWarehouse(options_, {})); }

  // Flink makes the default database when it opens the catalog.
  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    return database == "default" || files_.Stat(FolderInWarehouse(options_, {database})) ? std::optional(OptionMap())
                                                                                         : std::nullopt;
  }

  // An object store has no empty folders, and a name that begins with a dot is hidden.
  void PutDatabase(const std::string& database, const OptionMap& properties) override {
    if (!properties.empty())
      throw Error(Fault::kUnsupported, "a database of a hadoop catalog has no properties and no comment");
    WriteWholeFile(files_, FolderInWarehouse(options_, {database, ".database"}), "");
  }

  void DropDatabase(const std::string& database) override {
    const std::string folder = FolderInWarehouse(options_, {database});
    if (HoldsFiles(folder))
      throw Error(Fault::kEnvironment, fmt::format("{} holds files that belong to no table", folder));
    files_.Remove(folder);
  }

  std::vector<std::string> ListTables(const std::string& database) override {
    std::vector<std::string> tables = FoldersIn(FolderInWarehouse(options_, {database}));
    std::erase_if(tables, [&](const std::string& table) { return !NewestFile({database, table}); });
    return tables;
  }

  std::optional<LoadedTable> Load(const TableName& name) override {
    const std::optional<std::string> newest = NewestFile(name);
    return newest ? std::optional(ReadMetadataFile(files_, *newest, options_.properties)) : std::nullopt;
  }

  bool Create(const TableName& name, const NewTable& table) override {
    if (table.properties.contains("location"))
      throw Error(Fault::kQuery, "a table of a hadoop catalog cannot choose its 'location'");
    return !NewestFile(name) && Publish(name, 1, FirstMetadata(table, Folder(name)));
  }

  std::optional<LoadedTable> Commit(const TableName& name, const LoadedTable& base,
                                    const MetadataChange& change) override {
    // The next version may have come and been deleted again, or the table have been dropped.
    if (NewestFile(name) != base.metadata_location) return std::nullopt;
    std::optional<LoadedTable> committed =
        Publish(name, VersionIn(base.metadata_location) + 1,
                UpdatedMetadata(*base.metadata, base.metadata_location, change.updates));
    if (committed) DiscardOldMetadata(files_, *base.metadata, *committed->metadata);
    return committed;
  }

  void Rename(const TableName&, const std::string&) override {
    throw Error(Fault::kUnsupported, "a table of a hadoop catalog cannot be renamed, since its name is its folder");
  }

  void Drop(const TableName& name) override { files_.Remove(Folder(name)); }

 private:
  std::string Folder(const TableName& name) const { return FolderInWarehouse(options_, {name.database, name.table}); }

  bool HoldsFiles(const std::string& folder) {
    return std::ranges::any_of(files_.List(folder), [&](const FileInfo& entry) {
      return entry.is_directory ? HoldsFiles(entry.path) : FileName(entry.path) != ".database";
    });
  }

  std::vector<std::string> FoldersIn(const std::string& folder) {
    std::vector<std::string> names;
    for (const FileInfo& entry : files_.List(folder)) {
      if (entry.is_directory) names.emplace_back(FileName(entry.path));
    }
    return names;
  }

  std::optional<std::string> FileOfVersion(const std::string& folder, int64_t version) {
    for (const char* compression : {"", ".gz"}) {
      std::string location = fmt::format("{}/v{}{}.metadata.json", folder, version, compression);
      if (files_.Stat(location)) return location;
    }
    return std::nullopt;
  }

  std::optional<std::string> NewestFile(const TableName& name) {
    const std::string folder = Folder(name) + "/metadata";
    const std::string hint = folder + "/version-hint.text";
    int64_t version = files_.Stat(hint) ? ParseInteger<int32_t>(TrimBlanks(files_.ReadAt(hint, 0, 32))).value_or(0) : 0;
    std::optional<std::string> newest = FileOfVersion(folder, version);
    if (!newest) {
      version = 0;
      for (const FileInfo& entry : files_.List(folder)) version = std::max(version, VersionIn(entry.path));
      newest = FileOfVersion(folder, version);
    }
    while (std::optional<std::string> next = FileOfVersion(folder, ++version)) newest = std::move(next);
    return newest;
  }

  std::optional<LoadedTable> Publish(const TableName& name, int64_t version, Json metadata) {
    const std::string folder = Folder(name) + "/metadata";
    const std::string location = fmt::format("{}/v{}.metadata.json", folder, version);
    if (!files_.CreateIfAbsent(location, ToText(metadata))) return std::nullopt;
    try {
      WriteHint(folder, version);
    } catch (const Error& error) {
      log::Warning("{}", error.what());
    }
    return LoadedTable{location, std::make_shared<const TableMetadata>(std::move(metadata)), options_.properties};
  }

  void WriteHint(const std::string& folder, int64_t version) {
    const std::string hint = folder + "/version-hint.text";
    if (!StoragePath(folder).starts_with('/')) return WriteWholeFile(files_, hint, std::to_string(version));
    const std::string draft = fmt::format("{}/.{}.hint", folder, RandomId());
    WriteWholeFile(files_, draft, std::to_string(version));
    files_.Remove(folder + "/.version-hint.text.crc");  // Hadoop would check the new file against it.
    files_.Rename(draft, hint);
  }

  const CatalogOptions options_;
  TableFiles files_;
};

}  // namespace

std::unique_ptr<Catalog> OpenHadoopCatalog(const CatalogOptions& options) {
  return std::make_unique<HadoopCatalog>(options);
}

}  // namespace millrace::connectors::iceberg
