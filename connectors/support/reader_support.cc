#include "connectors/support/reader_support.h"

#include <ctime>

namespace millrace::connectors {

ChangeBatch EmptyBatch(const TableScan& scan) {
  ChangeBatch batch;
  for (const Field& column : scan.columns) batch.columns.push_back(Share(Column(column.type)));
  for (const Field& key : scan.metadata) batch.columns.push_back(Share(Column(key.type)));
  return batch;
}

void Pause(Millis duration) {
  if (duration <= 0) return;
  const timespec length{.tv_sec = duration / 1000, .tv_nsec = duration % 1000 * 1'000'000};
  nanosleep(&length, nullptr);
}

}  // namespace millrace::connectors
