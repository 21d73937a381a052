#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <string>

#include "connectors/connector.h"

// The rows that the statements of an edit have written to each table. They wait in a local folder until all statements
// have run, so that each reads the savepoint as it was.
namespace millrace::savepoints {

std::unique_ptr<SinkWriter> OpenBatchWriter(const std::string& folder, const std::string& table);

bool HasWrittenBatches(const std::string& folder, const std::string& table);

// In the order of the statements.
void ReadWrittenBatches(const std::string& folder, const std::string& table, std::span<const Field> fields,
                        absl::FunctionRef<void(const ChangeBatch&)> visit);

}  // namespace millrace::savepoints
