#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace millrace {

// Files named PREFIX000000000001 and so on. Of all who have seen one as the newest, one can add the next.
class NumberedFiles {
 public:
  NumberedFiles(FileSystem& storage, std::string directory, std::string_view prefix)
      : storage_(&storage), directory_(std::move(directory)), prefix_(prefix) {}

  // 0 if there is none.
  uint64_t Newest() const;
  // In ascending order.
  std::vector<uint64_t> List() const;
  // Returns false unless the number before it is the newest. After an error the outcome is unknown.
  [[nodiscard]] bool Append(uint64_t number, std::string_view content) const;
  // As Append, and then deletes the earlier files.
  [[nodiscard]] bool Replace(uint64_t number, std::string_view content) const;
  std::string PathOf(uint64_t number) const;

 private:
  // Returns the numbers of the earlier files, or nothing where Append returns false.
  std::optional<std::vector<uint64_t>> Add(uint64_t number, std::string_view content) const;

  FileSystem* storage_;
  std::string directory_;
  std::string prefix_;
};

}  // namespace millrace
