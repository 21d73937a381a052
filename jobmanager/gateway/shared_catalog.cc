#include "jobmanager/gateway/shared_catalog.h"

#include <algorithm>

#include "core/error.h"
#include "jobmanager/gateway/catalog_format.h"
#include "state/checkpoints/record_file.h"

namespace millrace {
namespace {

using planner::Catalog;
using planner::Databases;

constexpr RecordFormat kFormat{"MILLCTLG", 1, "stored catalog"};
constexpr int kMaxTries = 100;

const planner::DatabaseName& Default() {
  static const planner::DatabaseName kName;
  return kName;
}

void Overlay(const Databases& shared, Catalog& catalog) {
  Databases& own = catalog.catalogs[Default().catalog];
  Databases merged = shared;
  for (auto& [name, database] : merged.by_name) database.temporary = std::move(own.by_name[name].temporary);
  own = std::move(merged);
}

Databases SharedPartOf(const Catalog& catalog) {
  const auto own = catalog.catalogs.find(Default().catalog);
  if (own == catalog.catalogs.end() || !own->second.by_name.contains(Default().database)) {
    throw Error(Fault::kQuery,
                "the default catalog and its default database cannot be dropped: all sessions start there");
  }
  Databases shared = own->second;
  for (auto& [name, database] : shared.by_name) database.temporary.clear();
  return shared;
}

bool AreSame(const planner::NamespaceInfo& a, const planner::NamespaceInfo& b) {
  return a.comment == b.comment && a.options == b.options;
}

// Entries are never changed in place, so their addresses tell.
bool AreSame(const Databases& a, const Databases& b) {
  return AreSame(a.info, b.info) && std::ranges::equal(a.by_name, b.by_name, [](const auto& x, const auto& y) {
           return x.first == y.first && AreSame(x.second.info, y.second.info) &&
                  x.second.permanent == y.second.permanent;
         });
}

}  // namespace

SharedCatalog::SharedCatalog(FileSystem& files, std::string directory)
    : files_(files),
      versions_(files, std::move(directory), "catalog-"),
      content_(std::make_shared<Databases>(SharedPartOf(Catalog()))) {
  LoadNewest();
}

void SharedCatalog::Refresh(SqlSession& session) { Overlay(*Current(), session.catalog()); }

PlannedStatement SharedCatalog::Execute(SqlSession& session, std::string_view sql, uint32_t first_line) {
  Catalog& catalog = session.catalog();
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Content base = Current();
    Overlay(*base, catalog);
    const auto before = catalog.catalogs;
    try {
      PlannedStatement planned = session.Execute(sql, first_line);
      Databases after = SharedPartOf(catalog);
      if (AreSame(after, *base) || Commit(base, std::move(after))) return planned;
    } catch (...) {
      catalog.catalogs = before;
      throw;
    }
    catalog.catalogs = before;
  }
  throw Error(Fault::kTransient, "other sessions keep changing the catalog", "run the statement again");
}

SharedCatalog::Content SharedCatalog::Current() {
  const std::lock_guard lock(mutex_);
  return content_;
}

bool SharedCatalog::Commit(const Content& base, Databases changed) {
  const std::lock_guard write_lock(write_mutex_);
  LoadNewest();  // Another job manager may have written, or an earlier write that seemed to fail.
  if (Current() != base) return false;
  if (!versions_.Append(newest_ + 1, EncodeRecord(kFormat, ToStored(changed)))) return false;
  ++newest_;
  const std::lock_guard lock(mutex_);
  content_ = std::make_shared<Databases>(std::move(changed));
  return true;
}

void SharedCatalog::LoadNewest() {
  const uint64_t newest = versions_.Newest();
  if (newest == 0 || newest == newest_) return;
  pb::StoredCatalog stored;
  ReadRecord(files_, versions_.PathOf(newest), kFormat, stored);
  try {
    Content loaded = std::make_shared<Databases>(FromStored(stored));
    newest_ = newest;
    const std::lock_guard lock(mutex_);
    content_ = std::move(loaded);
  } catch (const Error& error) {
    throw error.Within(versions_.PathOf(newest));
  }
}

}  // namespace millrace
