#include "taskmanager/operators/changelog/written_rows.h"

#include <algorithm>

#include "connectors/formats/cdc/event_marks.h"
#include "core/data/buffer.h"

namespace millrace {
namespace {

// Each subtask of the writer has at most one row of a key in flight. More are creates that no delete will follow.
constexpr size_t kMaxRows = 128;

}  // namespace

WrittenRows::WrittenRows(std::string_view bytes) {
  for (ByteReader in(bytes); !in.AtEnd();) {
    Row& row = rows_.emplace_back();
    row.content = in.ReadFixed<uint64_t>();
    row.creates = in.ReadVarint();
    if (in.ReadFixed<uint8_t>() != 0) row.values = in.ReadSized();
  }
}

std::string WrittenRows::Serialize() const {
  Buffer out;
  for (const Row& row : rows_) {
    out.AppendFixed(row.content);
    out.AppendVarint(row.creates);
    out.AppendFixed<uint8_t>(row.values.has_value());
    if (row.values) out.AppendSized(*row.values);
  }
  return std::string(out.view());
}

void WrittenRows::Create(uint64_t content, std::string_view values) {
  uint64_t creates = 1;
  if (auto* const same = std::ranges::find(rows_, content, &Row::content); same != rows_.end()) {
    creates += same->creates;
    rows_.erase(same);
  }
  if (rows_.size() == kMaxRows) rows_.erase(rows_.begin());
  rows_.push_back({content, creates, values});
}

bool WrittenRows::Delete(uint64_t content) {
  auto* row = std::ranges::find(rows_, content, &Row::content);
  if (row == rows_.end()) {
    if ((content & connectors::cdc::kHasValuesBit) == 0) return false;
    if (std::ranges::any_of(rows_, [](const Row& each) { return each.values && each.creates > 1; })) return true;
    row = std::ranges::find_if(rows_, [](const Row& each) { return each.values.has_value(); });
    if (row == rows_.end()) return false;
  }
  if (row->creates == 0) return true;
  const Row deleted{row->content, row->creates - 1};
  row->creates = 0;
  rows_.erase(std::remove_if(rows_.begin(), rows_.end(), [](const Row& each) { return each.creates == 0; }),
              rows_.end());
  rows_.push_back(deleted);
  return true;
}

bool WrittenRows::AwaitsDeletes() const {
  return std::ranges::any_of(rows_, [](const Row& row) { return row.creates > 0; });
}

std::optional<std::string_view> WrittenRows::Shown() const {
  const auto newest = std::find_if(rows_.rbegin(), rows_.rend(), [](const Row& row) { return row.values; });
  return newest == rows_.rend() ? std::nullopt : newest->values;
}

}  // namespace millrace
