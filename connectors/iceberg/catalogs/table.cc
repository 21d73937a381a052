#include "connectors/iceberg/catalogs/table.h"

#include "core/log.h"
#include "core/text/number_text.h"
#include "io/retry.h"

namespace millrace::connectors::iceberg {
namespace {

constexpr Millis kLongestOutage = 60s;
constexpr Millis kLongestUseOfCredentials = 5min;

std::string Below(std::string folder, std::string_view name) {
  if (!folder.ends_with('/')) folder += '/';
  return folder.append(name);
}

}  // namespace

Table::Table(const CatalogOptions& catalog, TableName name, TaskLease lease, size_t max_record_bytes)
    : name_(std::move(name)),
      lease_(std::move(lease)),
      max_record_bytes_(max_record_bytes),
      catalog_(OpenCatalog(catalog, lease_)) {
  files_.before_use = [this] {
    if (SteadyTime::Now() >= renew_credentials_at_) Load();
  };
  loaded_ = Load();
}

LoadedTable Table::Load() {
  std::optional<LoadedTable> found;
  Retry({.limit = kLongestOutage, .goes_on = [&] { return lease_.IsHeld(); }}, [&] { found = catalog_->Load(name_); });
  if (!found) {
    const std::vector<std::string> others =
        catalog_->FindDatabase(name_.database) ? catalog_->ListTables(name_.database) : std::vector<std::string>();
    throw Error(Fault::kEnvironment, fmt::format("the catalog has no Iceberg table {}", name_.ToString()),
                SuggestName(name_.table, others));
  }
  if (loaded_.metadata != nullptr && found->metadata->uuid != metadata().uuid) {
    throw Error(Fault::kEnvironment,
                fmt::format("the Iceberg table {} has been dropped and made anew", name_.ToString()));
  }
  TakeCredentials(found->storage);
  return *std::move(found);
}

void Table::TakeCredentials(const OptionMap& storage) {
  files_.Configure(storage);
  const auto token = storage.find("s3.session-token");
  const auto expiry = storage.find("s3.session-token-expires-at-ms");
  if (expiry == storage.end() && (token == storage.end() || token->second.empty())) return;
  const WallTime end(expiry == storage.end() ? INT64_MAX : ParseInteger<int64_t>(expiry->second).value_or(INT64_MAX));
  renew_credentials_at_ =
      SteadyTime::Now() + std::clamp<Millis>((end - WallTime::Now()) / 2, 100ms, kLongestUseOfCredentials);
}

void Table::Refresh() { loaded_ = Load(); }

bool Table::Commit(const MetadataChange& change) {
  lease_.Require();
  std::optional<LoadedTable> committed = catalog_->Commit(name_, loaded_, change);
  if (!committed) return false;
  loaded_ = *std::move(committed);
  return true;
}

void Table::Insist(const std::function<bool()>& attempt) {
  const RetryPolicy policy{.limit = kLongestOutage,
                           .longest_pause = 500ms,
                           .goes_on = [&] { return lease_.IsHeld(); },
                           .on_retry = [](const Error& error) { log::Info("{}; trying again", error.what()); }};
  Retry(policy, [&] {
    Refresh();
    if (!attempt())
      throw Error(Fault::kTransient, fmt::format("another writer has committed to {} first", name_.ToString()));
  });
}

std::string Table::DataLocation(std::string_view name) const {
  return Below(metadata().Property("write.data.path", metadata().location + "/data"), name);
}

std::string Table::MetadataLocation(std::string_view name) const {
  return Below(metadata().Property("write.metadata.path", metadata().location + "/metadata"), name);
}

}  // namespace millrace::connectors::iceberg
