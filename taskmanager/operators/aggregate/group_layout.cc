#include "taskmanager/operators/aggregate/group_layout.h"

namespace millrace {

void GroupLayout::Add(std::unique_ptr<AggregateFunction> function) {
  const size_t offset = (size_ + function->alignment() - 1) / function->alignment() * function->alignment();
  const bool owns_memory = function->owns_memory();
  size_ = offset + function->size();
  owns_memory_ |= owns_memory;
  has_lists_ |= function->has_lists();
  slots_.push_back({std::move(function), offset, owns_memory});
}

void GroupLayout::AppendResults(std::span<Entry* const> groups, std::span<Column> results) const {
  const std::vector<std::byte*> values = ValuesOf(groups);
  for (size_t call = 0; call < slots_.size(); ++call) function(call).AppendResults(Of(call, values), results[call]);
}

std::vector<std::string> GroupLayout::SaveEmpty() const {
  EntryMap map(*this);
  EncodedRows keys;
  keys.Add("");
  std::vector<Entry*> empty;
  map.FindOrAdd(keys, empty);
  std::vector<std::string> saved;
  for (const Slot& slot : slots_) {
    Buffer out;
    SaveSlot(slot, empty[0]->value(), out);
    saved.emplace_back(out.view());
  }
  return saved;
}

void GroupLayout::Create(std::byte* value) const {
  new (value) int64_t(0);
  for (const Slot& slot : slots_) slot.function->Create(value + slot.offset);
}

void GroupLayout::Destroy(std::byte* value) const {
  for (const Slot& slot : slots_) {
    if (slot.owns_memory) slot.function->Destroy(value + slot.offset);
  }
}

size_t GroupLayout::HeapBytes(const std::byte* value) const {
  size_t bytes = 0;
  for (const Slot& slot : slots_) {
    if (slot.owns_memory) bytes += slot.function->HeapBytes(value + slot.offset);
  }
  return bytes;
}

void GroupLayout::VisitLists(std::byte* value, ListVisitor visit) const {
  if (!has_lists_) return;
  for (const Slot& slot : slots_) slot.function->VisitLists(value + slot.offset, visit);
}

void GroupLayout::Save(const std::byte* value, Buffer& out) const {
  out.AppendVarint(*reinterpret_cast<const int64_t*>(value));
  for (const Slot& slot : slots_) SaveSlot(slot, value, out);
}

// Each accumulator is stored with its length, so that one can be skipped without knowing its function.
void GroupLayout::SaveSlot(const Slot& slot, const std::byte* value, Buffer& out) const {
  saved_.Clear();
  slot.function->Save(value + slot.offset, saved_);
  out.AppendSized(saved_.view());
}

void GroupLayout::Load(ByteReader& in, std::byte* value) const {
  *reinterpret_cast<int64_t*>(value) = static_cast<int64_t>(in.ReadVarint());
  for (const Slot& slot : slots_) {
    ByteReader accumulator(in.ReadSized());
    slot.function->Load(accumulator, value + slot.offset);
  }
}

std::vector<std::byte*> ValuesOf(std::span<Entry* const> groups) {
  std::vector<std::byte*> values(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) values[i] = groups[i]->value();
  return values;
}

std::vector<ColumnPtr> DecodeGroupKeys(std::span<Entry* const> groups, std::span<const Type> types) {
  std::vector<ByteReader> keys(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) keys[i] = ByteReader(groups[i]->key());
  std::vector<ColumnPtr> columns;
  for (const Type& type : types) {
    Column column(type);
    DecodeKeyColumn(keys, column);
    columns.push_back(Share(std::move(column)));
  }
  return columns;
}

}  // namespace millrace
