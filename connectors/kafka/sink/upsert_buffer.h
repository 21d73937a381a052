#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "connectors/kafka/record.h"

namespace millrace::connectors::kafka {

// Keeps the last record of each key.
class UpsertBuffer {
 public:
  size_t size() const { return stored_.size(); }

  void Add(const Record& record);
  // In the order in which their keys first came. They last until the next call of Add or Clear.
  std::vector<Record> Records() const;
  void Clear();

 private:
  std::unordered_map<std::string, size_t> places_;  // By topic and key.
  std::vector<Buffer> stored_;
  std::string identity_;
};

}  // namespace millrace::connectors::kafka
