#include <gmock/gmock.h>

#include "planner/catalog/catalog_manager.h"
#include "planner/sql_session.h"

namespace millrace::planner {
namespace {

using testing::ElementsAre;

// As a catalog on a server might be: any name is a table, and it has no list of them.
class EndlessCatalog final : public Catalog {
 public:
  NamespaceInfo Info() const override { return {}; }
  std::string DefaultDatabase() const override { return "db"; }
  std::optional<NamespaceInfo> FindDatabase(const std::string&) const override { return NamespaceInfo(); }

  std::shared_ptr<const CatalogTable> FindTable(const std::string&, const std::string& name) const override {
    lookups.push_back(name);
    const CatalogColumn twice{.kind = CatalogColumn::Kind::kComputed,
                              .name = "twice",
                              .type = Type::Int(),
                              .expression = name == "broken" ? "2 *" : "2 * n"};
    return std::make_shared<const CatalogTable>(
        CatalogTable{.columns = {{.name = "n", .type = Type::Int()}, twice}, .options = {{"connector", "datagen"}}});
  }

  std::vector<std::string> ListDatabases() const override { Refuse(); }
  std::vector<std::string> ListTables(const std::string&) const override { Refuse(); }
  std::vector<std::string> ListViews(const std::string&) const override { Refuse(); }
  void SetInfo(NamespaceInfo) override { Refuse(); }
  void PutDatabase(const std::string&, NamespaceInfo) override { Refuse(); }
  void DropDatabase(const std::string&) override { Refuse(); }
  void PutTable(const std::string&, const std::string&, CatalogTable) override { Refuse(); }
  void RenameTable(const std::string&, const std::string&, const std::string&) override { Refuse(); }
  void DropTable(const std::string&, const std::string&) override { Refuse(); }

  mutable std::vector<std::string> lookups;

 private:
  [[noreturn]] static void Refuse() { throw Error(Fault::kUnsupported, "the catalog only looks tables up"); }
};

TEST(Catalog, AStatementLooksUpOnlyTheTablesThatItNamesAndEachOnce) {
  const auto catalog = std::make_shared<EndlessCatalog>();
  SqlSession session{Settings()};
  session.catalog().SetCatalog("remote", catalog);
  session.Execute("USE CATALOG remote");
  session.Execute("SELECT twice FROM a UNION ALL SELECT n FROM a UNION ALL SELECT n FROM b");
  session.Execute("SELECT * FROM a");
  EXPECT_THAT(catalog->lookups, ElementsAre("a", "b", "a"));
  EXPECT_THAT([&] { session.Execute("SELECT * FROM broken"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("the stored form of 'broken' cannot be read")));
}

}  // namespace
}  // namespace millrace::planner
