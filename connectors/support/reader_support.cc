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
  if (duration <= 0ms) return;
  const timespec length{.tv_sec = duration / 1s, .tv_nsec = duration % 1s / 1ns};
  nanosleep(&length, nullptr);
}

}  // namespace millrace::connectors
