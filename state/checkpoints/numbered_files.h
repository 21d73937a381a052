#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace millrace {

// Files named PREFIX000000000001 and so on, of which only the newest is kept. Of all who have seen one as the newest,
// one can add the next.
class NumberedFiles {
 public:
  NumberedFiles(FileSystem& storage, std::string directory, std::string_view prefix)
      : storage_(&storage), directory_(std::move(directory)), prefix_(prefix) {}

  // 0 if there is none.
  uint64_t Newest() const;
  // Returns false unless the number before it is the newest, and then deletes the earlier files. After an error the
  // outcome is unknown.
  [[nodiscard]] bool Append(uint64_t number, std::string_view content) const;
  std::string PathOf(uint64_t number) const;

 private:
  std::vector<uint64_t> List() const;

  FileSystem* storage_;
  std::string directory_;
  std::string prefix_;
};

}  // namespace millrace
