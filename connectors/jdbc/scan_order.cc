#include "connectors/jdbc/scan_order.h"

#include <fmt/format.h>

namespace millrace::connectors::jdbc {
namespace {

// Goes on from the digest of the rows before these, however they were cut into results.
uint64_t DigestOf(uint64_t digest, const TextRows& rows) {
  Buffer text;
  for (size_t row = 0; row < rows.rows(); ++row) {
    text.Clear();
    text.AppendFixed(digest);
    for (size_t column = 0; column < rows.columns(); ++column) {
      text.AppendFixed<uint8_t>(rows.IsNull(row, column));
      text.AppendSized(rows.Text(row, column));
    }
    digest = HashBytes(text.view());
  }
  return digest;
}

}  // namespace

ScanOrder::ScanOrder(const ScanRequest& request, std::vector<std::string> primary_key, std::string table)
    : table_(std::move(table)) {
  const ScanPosition& position = request.position;
  const bool began_without_key = position.rows > 0 && position.last_key.empty();
  if (request.is_ordered && !began_without_key) key_ = std::move(primary_key);
  is_by_all_columns_ = request.is_ordered && key_.empty();
  // A position of format 1 does not name its key's columns.
  const bool has_other_key =
      key_.size() != position.last_key.size() || (!position.key_columns.empty() && position.key_columns != key_);
  if (!position.last_key.empty() && has_other_key) RefuseToResume("its primary key has changed");
}

void ScanOrder::PassOverRowsRead(const ScanPosition& position, const std::function<TextRows(size_t)>& fetch) const {
  constexpr uint64_t kRowsAtOnce = 1000;
  if (is_by_key() || position.rows == 0) return;
  if (!position.digest) RefuseToResume("it has no primary key, and the checkpoint does not say which rows were read");
  uint64_t digest = 0;
  for (uint64_t passed = 0; passed < position.rows; passed += kRowsAtOnce) {
    digest = DigestOf(digest, fetch(std::min(kRowsAtOnce, position.rows - passed)));
  }
  if (digest != position.digest) RefuseToResume("it has no primary key, and has changed among the rows that were read");
}

void ScanOrder::Advance(const TextRows& rows, ScanPosition& position) const {
  position.rows += rows.rows();
  if (is_by_all_columns_) position.digest = DigestOf(position.digest.value_or(0), rows);
  if (rows.rows() == 0) return;
  position.key_columns = key_;
  position.last_key.clear();
  for (size_t column = rows.columns() - key_.size(); column < rows.columns(); ++column) {
    position.last_key.emplace_back(rows.Text(rows.rows() - 1, column));
  }
}

void ScanOrder::RefuseToResume(std::string_view reason) const {
  throw Error(Fault::kEnvironment, fmt::format("cannot go on with the scan of {}: {}", table_, reason),
              "start the job afresh; a table with a primary key may change while it is scanned");
}

}  // namespace millrace::connectors::jdbc
