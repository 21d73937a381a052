#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "planner/catalog/entry.h"
#include "planner/catalog/functions.h"

namespace millrace::planner {

class SessionCode;

// A session's catalogs, its temporary objects, and the resolution of names. The Get functions throw an error that
// suggests the nearest name.
class CatalogManager {
 public:
  // What DDL statements change, but for what lies inside a catalog. A copy shares the catalogs.
  struct Contents {
    std::map<std::string, std::shared_ptr<Catalog>> catalogs;
    std::map<ObjectName, EntryPtr> temporary;  // Temporary objects hide permanent ones.
  };

  CatalogManager();

  DatabaseName current;
  Functions functions;
  SessionCode* code = nullptr;  // Set by the session, which owns both.
  bool is_offline = false;      // Whether catalogs must ask no server.

  DatabaseName QualifyDatabase(const ast::Path& path) const;
  static ObjectName Qualify(const ast::Path& path, const DatabaseName& home);

  // Within a statement, a name gives the same entry each time, for one lookup in its catalog.
  void BeginStatement() {
    looked_up_.clear();
    named_.clear();
  }

  // What Get has given within the statement, each once.
  const std::vector<EntryPtr>& named() const { return named_; }

  std::vector<std::string> ListCatalogs() const;
  Catalog* FindCatalog(const std::string& name) const;
  Catalog& GetCatalog(const std::string& name, SourceSpan where) const;
  // Adds the catalog, or replaces the one of its name. Null drops it.
  void SetCatalog(const std::string& name, std::shared_ptr<Catalog> catalog);

  bool HasDatabase(const DatabaseName& name) const;
  // Returns the catalog that has it.
  Catalog& RequireDatabase(const DatabaseName& name, SourceSpan where) const;
  void DropDatabase(const DatabaseName& name, SourceSpan where);

  // Permanent and temporary ones. None if there is no such database.
  std::vector<std::string> ListEntries(const DatabaseName& database, bool views_only = false) const;
  EntryPtr Find(const ObjectName& name) const;
  // Only a temporary one, or only a permanent one.
  EntryPtr Find(const ObjectName& name, bool temporary) const;
  EntryPtr Get(const ast::Path& path, const DatabaseName& home) const;
  EntryPtr Get(const ast::Path& path) const { return Get(path, current); }

  // Adds the entry, or replaces the one of its name.
  void Put(CatalogEntry entry, SourceSpan where);
  // These two require a permanent entry.
  void Alter(const CatalogEntry& edited, SourceSpan where);
  void Rename(const CatalogEntry& entry, const std::string& new_name, SourceSpan where);
  void Drop(const CatalogEntry& entry, SourceSpan where);

  const Contents& contents() const { return contents_; }
  void Restore(Contents contents);

 private:
  void DropTemporaryObjectsWithoutDatabase(const std::string& catalog);

  Contents contents_;
  mutable std::vector<EntryPtr> named_;
  mutable std::map<ObjectName, EntryPtr> looked_up_;  // Permanent entries, or null for a name that has none.
};

}  // namespace millrace::planner
