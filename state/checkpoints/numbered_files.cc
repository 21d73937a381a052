#include "state/checkpoints/numbered_files.h"

#include <fmt/format.h>

#include <charconv>

#include "core/error.h"
#include "core/log.h"

namespace millrace {

uint64_t NumberedFiles::Newest() const {
  const std::vector<uint64_t> numbers = List();
  return numbers.empty() ? 0 : numbers.back();
}

bool NumberedFiles::Append(uint64_t number, std::string_view content) const { return Add(number, content).has_value(); }

bool NumberedFiles::Replace(uint64_t number, std::string_view content) const {
  const std::optional<std::vector<uint64_t>> earlier = Add(number, content);
  if (!earlier) return false;
  try {
    for (const uint64_t each : *earlier) storage_->Remove(PathOf(each));
  } catch (const Error& error) {
    log::Warning("an old file was not deleted: {}", error.what());
  }
  return true;
}

std::optional<std::vector<uint64_t>> NumberedFiles::Add(uint64_t number, std::string_view content) const {
  if (!storage_->CreateIfAbsent(PathOf(number), content)) return std::nullopt;
  // The number is also free if a successor has used it and deleted it since, or has deleted the whole folder.
  std::vector<uint64_t> numbers = List();
  if (numbers.empty() || numbers.back() != number) return std::nullopt;
  numbers.pop_back();
  if (number > 1 && numbers.empty()) {
    storage_->Remove(PathOf(number));
    return std::nullopt;
  }
  return numbers;
}

std::string NumberedFiles::PathOf(uint64_t number) const {
  return fmt::format("{}/{}{:012}", directory_, prefix_, number);
}

// Ascending, because the numbers are padded and a listing is sorted.
std::vector<uint64_t> NumberedFiles::List() const {
  std::vector<uint64_t> numbers;
  for (const FileInfo& file : storage_->List(directory_)) {
    const std::string_view name = FileName(file.path);
    if (!name.starts_with(prefix_)) continue;
    uint64_t number = 0;
    std::from_chars(name.begin() + prefix_.size(), name.end(), number);
    if (file.path == PathOf(number)) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace millrace
