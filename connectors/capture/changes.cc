#include "connectors/capture/changes.h"

#include <fmt/format.h>

namespace millrace::connectors::capture {

std::optional<uint32_t> Selection::Find(std::string_view schema, std::string_view name) const {
  for (int i = 0; i < plan.tables_size(); ++i) {
    if (plan.tables(i).name() == name && plan.tables(i).schema() == schema) return i;
  }
  return std::nullopt;
}

std::vector<std::string> Selection::CellNames(std::optional<uint32_t> planned) const {
  std::vector<std::string> names;
  for (const Field& column : columns) names.push_back(column.name);
  if (!planned) return names;
  const pb::CapturePlan::Table& table = plan.tables(static_cast<int>(*planned));
  names.insert(names.end(), table.chunk_key().begin(), table.chunk_key().end());
  names.insert(names.end(), table.primary_key().begin(), table.primary_key().end());
  return names;
}

void TransactionProgress::Begin(std::string_view id) {
  if (read_ > 0 && id != id_) {
    throw Error(Fault::kEnvironment, "the log no longer goes on with the transaction that the job has read a part of",
                "start the job afresh, so that it reads the tables again");
  }
  id_ = id;
  seen_ = 0;
}

void TransactionProgress::Store(pb::LogPlace& place) const {
  place.set_transaction(read_ > 0 ? id_ : "");
  place.set_changes_read(read_);
}

void RejectMissingColumn(const TableVersion& table, std::string_view column) {
  throw Error(
      Fault::kData,
      fmt::format("the log's changes of {}.{} have no column {}", Sample(table.schema), Sample(table.name),
                  QuoteIdentifier(column)),
      "it has been dropped or renamed, or was added only later; restore the job without that column, or start it "
      "afresh with the table as it is now");
}

}  // namespace millrace::connectors::capture
