#include <absl/container/flat_hash_map.h>

#include "connectors/jdbc/database.h"
#include "connectors/jdbc/jdbc.h"
#include "connectors/jdbc/lookup_cache.h"
#include "core/data/row_encoding.h"

namespace millrace::connectors {
namespace {

jdbc::Access AccessFor(const TableLookup& lookup, const ConnectorContext& context) {
  return {Role::kSource, lookup.scan.columns, lookup.keys, context.zone};
}

// Asks the database once for each batch, for the distinct keys that the cache lacks.
class JdbcLookup final : public LookupReader {
 public:
  JdbcLookup(const JdbcTable& table, const TableLookup& lookup, const ConnectorContext& context)
      : retries_(table.lookup_retries),
        caches_misses_(!lookup.retries_misses),
        types_(TypesOf(lookup.scan.columns)),
        database_(table, AccessFor(lookup, context), context.lease) {
    if (table.cache) cache_.emplace(*table.cache, context.memory_bytes);
    database_.Get();
  }

  LookupMatches Find(const ChangeBatch& keys) override {
    const SteadyTime now = SteadyTime::Now();
    EncodeKeys(keys.columns, keys.rows, keys_);
    found_ = MakeColumns(types_);
    found_rows_ = 0;
    first_rows_.clear();
    LookupMatches matches{.ranges = std::vector<LookupMatches::Range>(keys.rows)};
    std::vector<uint32_t> first_row(keys.rows);
    std::vector<uint32_t> missing;
    for (uint32_t row = 0; row < keys.rows; ++row) {
      first_row[row] = first_rows_.try_emplace(keys_[row], row).first->second;
      if (first_row[row] != row || HasNull(keys, row)) continue;
      if (const LookupCache::Rows* cached = cache_ ? cache_->Find(keys_[row], now) : nullptr) {
        matches.ranges[row] = AddCached(*cached);
      } else {
        missing.push_back(row);
      }
    }
    if (!missing.empty()) Fetch(keys, missing, now, matches);
    for (uint32_t row = 0; row < keys.rows; ++row) matches.ranges[row] = matches.ranges[first_row[row]];
    matches.found = TakeBatch(found_, found_rows_);
    return matches;
  }

 private:
  static bool HasNull(const ChangeBatch& keys, uint32_t row) {
    return std::any_of(keys.columns.begin(), keys.columns.end(),
                       [&](const ColumnPtr& key) { return key->IsNull(row); });
  }

  LookupMatches::Range AddCached(const LookupCache::Rows& rows) {
    ByteReader in(rows.bytes);
    for (uint32_t i = 0; i < rows.count; ++i) {
      for (Column& column : found_) DecodeValue(in, column);
    }
    found_rows_ += rows.count;
    return {found_rows_ - rows.count, found_rows_};
  }

  void Fetch(const ChangeBatch& keys, RowList missing, SteadyTime now, LookupMatches& matches) {
    LookupMatches fetched;
    database_.Run(retries_, [&](jdbc::Database& database) { fetched = database.Find(keys.Gather(missing)); });
    for (size_t i = 0; i < found_.size(); ++i) found_[i].AppendRange(*fetched.found.columns[i], 0, fetched.found.rows);
    for (size_t i = 0; i < missing.size(); ++i) {
      const auto [begin, end] = fetched.ranges[i];
      matches.ranges[missing[i]] = {found_rows_ + begin, found_rows_ + end};
      if (!cache_ || (begin == end && !caches_misses_)) continue;
      bytes_.Clear();
      for (uint32_t row = begin; row < end; ++row) {
        for (const ColumnPtr& column : fetched.found.columns) EncodeValue(*column, row, bytes_);
      }
      cache_->Add(keys_[missing[i]], {end - begin, std::string(bytes_.view())}, now);
    }
    found_rows_ += static_cast<uint32_t>(fetched.found.rows);
  }

  const int64_t retries_;
  const bool caches_misses_;
  const std::vector<Type> types_;
  jdbc::Reconnecting database_;
  std::optional<LookupCache> cache_;

  // Scratch space for the current batch.
  EncodedRows keys_;
  absl::flat_hash_map<std::string_view, uint32_t> first_rows_;
  std::vector<Column> found_;
  uint32_t found_rows_ = 0;
  Buffer bytes_;
};

}  // namespace

void JdbcTableSource::PrepareLookup(const TableLookup& lookup, const ConnectorContext& context) const {
  CheckAccess(table_, AccessFor(lookup, context));
}

std::unique_ptr<LookupReader> JdbcTableSource::OpenLookup(const TableLookup& lookup,
                                                          const ConnectorContext& context) const {
  return std::make_unique<JdbcLookup>(table_, lookup, context);
}

}  // namespace millrace::connectors
