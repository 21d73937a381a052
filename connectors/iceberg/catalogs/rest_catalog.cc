#include <fmt/ranges.h>

#include "connectors/iceberg/catalogs/catalog.h"
#include "connectors/iceberg/catalogs/rest_client.h"
#include "io/url.h"

namespace millrace::connectors::iceberg {
namespace {

class RestCatalog final : public Catalog {
 public:
  explicit RestCatalog(const CatalogOptions& options) : base_(options.base_namespace), client_(options) {}

  std::vector<std::string> ListDatabases() override {
    return ListAll(base_.empty() ? "namespaces" : "namespaces?parent=" + Encoded(base_), "namespaces",
                   [](const Json& levels) { return levels.at(levels.size() - 1); });
  }

  std::optional<OptionMap> FindDatabase(const std::string& database) override {
    const std::optional<Json> found = client_.Call("GET", PathOf(database), {}, RestClient::kNotFound);
    return found ? std::optional(PropertiesIn(*found, "properties")) : std::nullopt;
  }

  void PutDatabase(const std::string& database, const OptionMap& properties) override {
    const std::optional<OptionMap> before = FindDatabase(database);
    if (!before) {
      client_.Call("POST", "namespaces", {{"namespace", NamespaceOf(database)}, {"properties", properties}},
                   RestClient::kConflict);
      return;
    }
    Json change{{"removals", Json::array()}, {"updates", Json::object()}};
    for (const auto& [key, value] : *before) {
      if (!properties.contains(key)) change["removals"].push_back(key);
    }
    for (const auto& [key, value] : properties) {
      if (!before->contains(key) || before->at(key) != value) change["updates"][key] = value;
    }
    client_.Call("POST", PathOf(database) + "/properties", change);
  }

  void DropDatabase(const std::string& database) override { client_.Call("DELETE", PathOf(database)); }

  std::vector<std::string> ListTables(const std::string& database) override {
    return ListAll(PathOf(database) + "/tables", "identifiers",
                   [](const Json& identifier) { return identifier.at("name"); });
  }

  std::optional<LoadedTable> Load(const TableName& name) override {
    std::optional<Json> answer = client_.Call("GET", PathOf(name), {}, RestClient::kNotFound);
    if (!answer) return std::nullopt;
    LoadedTable table = TableIn(*answer);
    table.storage = VendedCredentials(*answer, table.metadata->location);
    table.storage.merge(PropertiesIn(*answer, "config"));
    // A token of the client's own does not go with vended keys.
    if (table.storage.contains("s3.access-key-id")) table.storage.try_emplace("s3.session-token");
    table.storage.merge(OptionMap(client_.properties()));
    return table;
  }

  bool Create(const TableName& name, const NewTable& table) override {
    OptionMap properties = table.properties;
    Json request{{"name", name.table},
                 {"schema", table.schema.ToJson()},
                 {"partition-spec", {{"spec-id", 0}, {"fields", table.spec.FieldsToJson()}}}};
    if (const auto location = properties.extract("location")) request["location"] = location.mapped();
    properties.try_emplace("format-version", "2");
    request["properties"] = properties;
    return client_.Call("POST", PathOf(name.database) + "/tables", request, RestClient::kConflict).has_value();
  }

  std::optional<LoadedTable> Commit(const TableName& name, const LoadedTable& base,
                                    const MetadataChange& change) override {
    Json request{
        {"identifier", IdentifierOf(name)}, {"requirements", change.requirements}, {"updates", change.updates}};
    request["requirements"].push_back({{"type", "assert-table-uuid"}, {"uuid", base.metadata->uuid}});
    std::optional<Json> answer = client_.Call("POST", PathOf(name), request, RestClient::kConflict);
    if (!answer) return std::nullopt;
    LoadedTable table = TableIn(*answer);
    table.storage = base.storage;
    return table;
  }

  void Rename(const TableName& name, const std::string& new_name) override {
    client_.Call("POST", "tables/rename",
                 {{"source", IdentifierOf(name)}, {"destination", IdentifierOf({name.database, new_name})}});
  }

  void Drop(const TableName& name) override { client_.Call("DELETE", PathOf(name) + "?purgeRequested=true"); }

 private:
  // A segment of dots would lead to another resource.
  static std::string Encoded(const std::vector<std::string>& levels) {
    const std::string joined = fmt::to_string(fmt::join(levels, "\x1F"));
    if (joined.find_first_not_of('.') != std::string::npos) return PercentEncoded(joined);
    throw Error(Fault::kQuery, fmt::format("'{}' cannot be a name in a REST catalog", joined));
  }

  std::vector<std::string> NamespaceOf(const std::string& database) const {
    std::vector<std::string> levels = base_;
    levels.push_back(database);
    return levels;
  }
  std::string PathOf(const std::string& database) const { return "namespaces/" + Encoded(NamespaceOf(database)); }
  std::string PathOf(const TableName& name) const { return PathOf(name.database) + "/tables/" + Encoded({name.table}); }
  Json IdentifierOf(const TableName& name) const {
    return {{"namespace", NamespaceOf(name.database)}, {"name", name.table}};
  }

  static LoadedTable TableIn(Json& answer) {
    return ReadingJson("the catalog's answer", [&] {
      return LoadedTable{Member<std::string>(answer, "metadata-location").value_or(""),
                         std::make_shared<const TableMetadata>(std::move(answer.at("metadata")))};
    });
  }

  // Those with the longest prefix of the table's location count.
  static OptionMap VendedCredentials(const Json& answer, const std::string& location) {
    return ReadingJson("the catalog's answer", [&] {
      OptionMap best;
      size_t longest = 0;
      for (const Json& each : Items(answer, "storage-credentials")) {
        const std::string prefix = each.at("prefix");
        if (!(location + "/").starts_with(prefix) || prefix.size() < longest) continue;
        longest = prefix.size();
        best = PropertiesIn(each, "config");
      }
      return best;
    });
  }

  std::vector<std::string> ListAll(const std::string& path, const char* list,
                                   const std::function<Json(const Json&)>& name_of) {
    return ReadingJson("the catalog's answer", [&] {
      std::vector<std::string> names;
      std::string token;
      do {
        const char* separator = path.find('?') == std::string::npos ? "?" : "&";
        const Json page =
            *client_.Call("GET", token.empty() ? path : path + separator + "pageToken=" + PercentEncoded(token));
        for (const Json& each : Items(page, list)) names.push_back(name_of(each));
        const std::string next = Member<std::string>(page, "next-page-token").value_or("");
        token = next != token ? next : "";
      } while (!token.empty());
      return names;
    });
  }

  const std::vector<std::string> base_;
  RestClient client_;
};

}  // namespace

std::unique_ptr<Catalog> OpenRestCatalog(const CatalogOptions& options) {
  return std::make_unique<RestCatalog>(options);
}

}  // namespace millrace::connectors::iceberg
