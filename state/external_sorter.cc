#include "state/external_sorter.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <queue>

#include "core/error.h"
#include "core/ids.h"
#include "state/keyed_store.h"

namespace millrace {
namespace {

constexpr size_t kMostRunsPerMerge = 32;
// Two offsets and a place in the order.
constexpr size_t kBytesBesideRecord = 24;
constexpr size_t kRecordsPerProgress = 4096;

void CheckRunFile(const std::ios& file, const std::string& path) {
  if (!file.fail()) return;
  throw Error(Fault::kTransient, fmt::format("the temporary file {} cannot be used", path),
              "free some space on that disk, or choose another with --data-dir");
}

// A run is a series of strings, each behind its length: a key, its value, the next key, and so on.
class RunReader {
 public:
  explicit RunReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    CheckRunFile(file_, path_);
  }

  // Returns false at the end of the run.
  bool Next() {
    if (file_.peek() == std::ifstream::traits_type::eof() && !file_.bad()) return false;
    ReadString(key_);
    ReadString(value_);
    return true;
  }
  const std::string& key() const { return key_; }
  const std::string& value() const { return value_; }

 private:
  void ReadString(std::string& text) {
    uint64_t size = 0;
    file_.read(reinterpret_cast<char*>(&size), sizeof(size));
    CheckRunFile(file_, path_);
    text.resize(size);
    file_.read(text.data(), static_cast<std::streamsize>(size));
    CheckRunFile(file_, path_);
  }

  std::string path_;
  std::ifstream file_;
  std::string key_;
  std::string value_;
};

}  // namespace

ExternalSorter::ExternalSorter(KeyedStore& store) : store_(store) {}

ExternalSorter::~ExternalSorter() {
  std::error_code left_to_the_store;
  if (!directory_.empty()) std::filesystem::remove_all(directory_, left_to_the_store);
}

void ExternalSorter::Add(std::string_view key, std::string_view value) {
  keys_.Add(key);
  values_.Add(value);
  const size_t bytes = key.size() + value.size() + kBytesBesideRecord;
  buffered_bytes_ += bytes;
  largest_record_bytes_ = std::max(largest_record_bytes_, bytes);
  if (buffered_bytes_ >= store_.buffer_bytes()) SpillBuffer();
}

void ExternalSorter::Drain(Visitor visit) {
  if (runs_.empty()) {
    DrainBuffer(visit);
    return;
  }
  SpillBuffer();
  keys_ = {};
  values_ = {};
  const size_t most_runs = RunsPerMerge();
  while (runs_.size() > most_runs) MergeLastRuns(std::min(most_runs, runs_.size() - most_runs + 1));
  Merge(runs_, visit);
}

// A merge holds one record of each run.
size_t ExternalSorter::RunsPerMerge() const {
  return std::clamp<size_t>(store_.buffer_bytes() / largest_record_bytes_, 2, kMostRunsPerMerge);
}

void ExternalSorter::DrainBuffer(Visitor visit) {
  std::vector<uint32_t> order(keys_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t record) { return keys_[record]; });
  for (const uint32_t record : order) visit(keys_[record], values_[record]);
  keys_.Clear();
  values_.Clear();
  buffered_bytes_ = 0;
}

void ExternalSorter::SpillBuffer() {
  runs_.push_back(WriteRun(0, [&](Visitor write) { DrainBuffer(write); }));
  store_.NoteProgress();
  const size_t count = RunsPerMerge();
  while (runs_.size() >= count && runs_[runs_.size() - count].level <= runs_.back().level) MergeLastRuns(count);
}

void ExternalSorter::MergeLastRuns(size_t count) {
  const std::span<const Run> last = std::span(runs_).last(count);
  Run merged = WriteRun(last.back().level + 1, [&](Visitor write) { Merge(last, write); });
  std::error_code removed_with_the_folder;
  for (const Run& run : last) std::filesystem::remove(run.path, removed_with_the_folder);
  runs_.resize(runs_.size() - count);
  runs_.push_back(std::move(merged));
}

ExternalSorter::Run ExternalSorter::WriteRun(uint32_t level, absl::FunctionRef<void(Visitor)> produce) {
  if (directory_.empty()) {
    directory_ = fmt::format("{}/sort-{}", store_.directory(), RandomId());
    std::error_code reported_by_the_file;
    std::filesystem::create_directories(directory_, reported_by_the_file);
  }
  Run run{fmt::format("{}/{}", directory_, written_runs_++), level};
  std::ofstream file(run.path, std::ios::binary);
  produce([&](std::string_view key, std::string_view value) {
    for (const std::string_view text : {key, value}) {
      const uint64_t size = text.size();
      file.write(reinterpret_cast<const char*>(&size), sizeof(size));
      file.write(text.data(), static_cast<std::streamsize>(size));
    }
  });
  file.close();
  CheckRunFile(file, run.path);
  return run;
}

void ExternalSorter::Merge(std::span<const Run> runs, Visitor visit) {
  std::vector<RunReader> readers;
  for (const Run& run : runs) readers.emplace_back(run.path);
  const auto comes_later = [&](size_t left, size_t right) {
    const int order = readers[left].key().compare(readers[right].key());
    return order != 0 ? order > 0 : left > right;
  };
  std::priority_queue<size_t, std::vector<size_t>, decltype(comes_later)> heads(comes_later);
  for (size_t run = 0; run < readers.size(); ++run) {
    if (readers[run].Next()) heads.push(run);
  }
  for (size_t records = 1; !heads.empty(); ++records) {
    const size_t run = heads.top();
    heads.pop();
    visit(readers[run].key(), readers[run].value());
    if (readers[run].Next()) heads.push(run);
    if (records % kRecordsPerProgress == 0) store_.NoteProgress();
  }
}

}  // namespace millrace
