#pragma once

#include <string>
#include <vector>

#include "connectors/table.h"
#include "core/data/change_batch.h"

namespace millrace::connectors::elasticsearch {

// Makes the ids that Flink makes, so that a job can take over an index that Flink has filled: the values of the primary
// key as Java's toString writes them, with a delimiter between them.
class DocumentIds {
 public:
  // Throws kQuery for a key of a type that has no such text.
  DocumentIds(const TableDefinition& table, std::string delimiter);

  // The batch holds the table's columns. Empty if the table has no primary key.
  std::string IdOf(const ChangeBatch& batch, size_t row) const;

 private:
  std::vector<uint32_t> key_;
  std::vector<Type> types_;  // Of the key's columns.
  std::string delimiter_;
};

}  // namespace millrace::connectors::elasticsearch
