#include "connectors/support/reader_support.h"

#include <algorithm>
#include <ctime>

namespace millrace::connectors {

ChangeBatch EmptyBatch(const TableScan& scan) {
  ChangeBatch batch;
  for (const Field& column : scan.columns) batch.columns.push_back(Share(Column(column.type)));
  for (const Field& key : scan.metadata) batch.columns.push_back(Share(Column(key.type)));
  return batch;
}

void Pause(Millis duration) {
  if (duration <= 0ms) return;
  const timespec length{.tv_sec = duration / 1s, .tv_nsec = duration % 1s / 1ns};
  nanosleep(&length, nullptr);
}

ColumnPtr SelectColumn(std::span<const ColumnPtr> columns, std::span<const Field> fields, const Field& wanted) {
  const size_t place = std::ranges::find(fields, wanted.name, &Field::name) - fields.begin();
  const ColumnPtr& whole = columns[place];
  if (wanted.type.kind() != TypeKind::kRow) return whole;
  std::vector<ColumnPtr> children;
  for (size_t child = 0; child < whole->child_count(); ++child) children.push_back(whole->SharedChild(child));
  std::vector<ColumnPtr> selected;
  for (const Field& field : wanted.type.children())
    selected.push_back(SelectColumn(children, fields[place].type.children(), field));
  Column narrowed(wanted.type, selected, whole->size());
  narrowed.AddNullsOf(*whole);
  return Share(std::move(narrowed));
}

}  // namespace millrace::connectors
