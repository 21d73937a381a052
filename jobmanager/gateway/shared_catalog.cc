#include "jobmanager/gateway/shared_catalog.h"

#include "core/error.h"
#include "jobmanager/gateway/catalog_format.h"
#include "planner/catalog/catalog_manager.h"
#include "state/checkpoints/record_file.h"

namespace millrace {
namespace {

using planner::CatalogManager;
using planner::MemoryCatalog;

constexpr RecordFormat kFormat{"MILLCTLG", 1, "stored catalog"};
constexpr int kMaxTries = 100;

const planner::DatabaseName& Default() {
  static const planner::DatabaseName kName;
  return kName;
}

// Gives the session a copy of its own, which its statement may change.
std::shared_ptr<MemoryCatalog> Overlay(const MemoryCatalog& shared, CatalogManager& catalogs) {
  auto copy = std::make_shared<MemoryCatalog>(shared);
  catalogs.SetCatalog(Default().catalog, copy);
  return copy;
}

void RequireDefaultDatabase(const CatalogManager& catalogs) {
  if (catalogs.HasDatabase(Default())) return;
  throw Error(Fault::kQuery,
              "the default catalog and its default database cannot be dropped: all sessions start there");
}

}  // namespace

SharedCatalog::SharedCatalog(FileSystem& files, std::string directory)
    : files_(files),
      versions_(files, std::move(directory), "catalog-"),
      content_(std::make_shared<MemoryCatalog>(planner::MakeDefaultCatalog())) {
  LoadNewest();
}

void SharedCatalog::Refresh(SqlSession& session) { Overlay(*Current(), session.catalog()); }

PlannedStatement SharedCatalog::Execute(SqlSession& session, std::string_view sql, uint32_t first_line) {
  CatalogManager& catalogs = session.catalog();
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Content base = Current();
    Overlay(*base, catalogs);
    const CatalogManager::Contents before = catalogs.contents();
    const std::shared_ptr<MemoryCatalog> changed = Overlay(*base, catalogs);
    try {
      PlannedStatement planned = session.Execute(sql, first_line);
      RequireDefaultDatabase(catalogs);
      if (changed->IsSameAs(*base) || Commit(base, *changed)) return planned;
    } catch (...) {
      catalogs.Restore(before);
      throw;
    }
    catalogs.Restore(before);
  }
  throw Error(Fault::kTransient, "other sessions keep changing the catalog", "run the statement again");
}

SharedCatalog::Content SharedCatalog::Current() {
  const std::lock_guard lock(mutex_);
  return content_;
}

bool SharedCatalog::Commit(const Content& base, MemoryCatalog changed) {
  const std::lock_guard write_lock(write_mutex_);
  LoadNewest();  // Another job manager may have written, or an earlier write that seemed to fail.
  if (Current() != base) return false;
  if (!versions_.Replace(newest_ + 1, EncodeRecord(kFormat, ToStored(changed)))) return false;
  ++newest_;
  const std::lock_guard lock(mutex_);
  content_ = std::make_shared<MemoryCatalog>(std::move(changed));
  return true;
}

void SharedCatalog::LoadNewest() {
  const uint64_t newest = versions_.Newest();
  if (newest == 0 || newest == newest_) return;
  pb::StoredCatalog stored;
  ReadRecord(files_, versions_.PathOf(newest), kFormat, stored);
  try {
    Content loaded = std::make_shared<MemoryCatalog>(FromStored(stored));
    newest_ = newest;
    const std::lock_guard lock(mutex_);
    content_ = std::move(loaded);
  } catch (const Error& error) {
    throw error.Within(versions_.PathOf(newest));
  }
}

}  // namespace millrace
