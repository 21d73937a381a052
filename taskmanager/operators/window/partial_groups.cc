#include "taskmanager/operators/window/partial_groups.h"

#include <algorithm>

namespace millrace {

PartialGroups::PartialGroups(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store)
    : calls_(calls, input_retracts, store, 0ms),
      map_(calls_.layout()),
      item_partials_(MakeColumns(std::vector(calls.size(), Type::Bytes()))) {}

void PartialGroups::Clear() {
  in_order_.clear();
  map_.Clear();
  item_bytes_ = 0;
  settled_item_bytes_ = 0;
}

std::string_view PartialGroups::ValuesKeyOf(const Entry& group) {
  ByteReader key(group.key());
  key.ReadSized();
  return key.rest();
}

void PartialGroups::AppendKey(std::string_view tag, std::string_view values_key, Buffer& out) {
  out.AppendSized(tag);
  out.Append(values_key);
}

void PartialGroups::Find(const EncodedRows& keys) {
  for (const EntryMap::Added& added : map_.FindOrAdd(keys, entries_)) in_order_.push_back(entries_[added.row]);
}

void PartialGroups::AddRows(const ChangeBatch& batch, const EncodedRows& keys, std::optional<uint32_t> partials) {
  Find(keys);
  if (partials) {
    const auto* counts = batch.columns[*partials]->values<int64_t>();
    for (size_t row = 0; row < batch.rows; ++row) GroupLayout::RowCount(*entries_[row]) += counts[row];
    calls_.MergePartials(std::span(batch.columns).subspan(*partials + 1), entries_);
  } else {
    steps_.resize(batch.rows);
    for (size_t row = 0; row < batch.rows; ++row) {
      const bool retracts = IsRetraction(batch.kind(row));
      steps_[row] = retracts ? Step::kRetract : Step::kAdd;
      GroupLayout::RowCount(*entries_[row]) += retracts ? -1 : 1;
    }
    calls_.Update(batch, entries_, steps_, {});
  }
  for (size_t row = 0; map_.owns_memory() && row < batch.rows; ++row) map_.Remeasure(*entries_[row]);
}

void PartialGroups::AddItems(std::string_view tag, std::string_view items) {
  for (ByteReader in(items); !in.AtEnd();) {
    scratch_.Clear();
    AppendKey(tag, in.ReadSized(), scratch_);
    item_keys_.Add(scratch_.view());
    item_rows_.push_back(static_cast<int64_t>(in.ReadVarint()));
    for (Column& partials : item_partials_) partials.AppendBytes(in.ReadSized());
  }
  item_bytes_ += items.size();
  if (item_keys_.size() >= kBatchRows || item_bytes_ - settled_item_bytes_ >= kBatchBytes) Settle();
}

std::string_view PartialGroups::ReadItem(ByteReader& items) const {
  const std::string_view rest = items.rest();
  items.ReadSized();
  items.ReadVarint();
  for (size_t call = 0; call < item_partials_.size(); ++call) items.ReadSized();
  return rest.substr(0, rest.size() - items.rest().size());
}

void PartialGroups::Settle() {
  if (item_keys_.size() == 0) return;
  Find(item_keys_);
  for (size_t i = 0; i < entries_.size(); ++i) GroupLayout::RowCount(*entries_[i]) += item_rows_[i];
  calls_.MergePartials(TakeBatch(item_partials_, entries_.size()).columns, entries_);
  calls_.CheckUnspilledValues(entries_);
  item_keys_.Clear();
  item_rows_.clear();
  settled_item_bytes_ = item_bytes_;
}

void PartialGroups::Save(absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  Settle();
  for (size_t begin = 0; begin < in_order_.size(); begin += kBatchRows) {
    const auto piece = groups().subspan(begin, std::min(kBatchRows, in_order_.size() - begin));
    const std::vector<ColumnPtr> partials = calls_.SavePartials(piece);
    for (size_t i = 0; i < piece.size(); ++i) {
      scratch_.Clear();
      scratch_.AppendSized(ValuesKeyOf(*piece[i]));
      scratch_.AppendVarint(GroupLayout::RowCount(*piece[i]));
      for (const ColumnPtr& column : partials) scratch_.AppendSized(column->GetBytes(i));
      visit(TagOf(*piece[i]), scratch_.view());
    }
  }
}

std::string PartialGroups::MigrateItems(const ColumnMap& map, std::string_view items) const {
  std::string migrated;
  for (ByteReader in(items); !in.AtEnd();) {
    const std::string_view item = in.rest();
    in.ReadSized();
    in.ReadVarint();
    migrated += item.substr(0, item.size() - in.rest().size());
    calls_.Migrate(map, in, migrated);
  }
  return migrated;
}

}  // namespace millrace
