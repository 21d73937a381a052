#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "connectors/filesystem/file_connector.h"
#include "connectors/filesystem/file_splits.h"
#include "connectors/filesystem/partition_filter.h"
#include "connectors/filesystem/paths.h"
#include "connectors/support/bad_records.h"
#include "connectors/support/stored_state.h"
#include "core/log.h"

namespace millrace::connectors {
namespace {

// A reader asks for more before it runs out, so this only bounds the size of a message.
constexpr int kFilesPerAssignment = 256;

struct Listing {
  std::vector<FileInfo> files;
  std::vector<std::string> pruned_folders;
};

FileInfo RootOf(const FileTable& table, FileSystem& files) {
  if (std::optional<FileInfo> root = files.Stat(table.path)) return *std::move(root);
  const bool has_wildcard = table.path.find_first_of("*?") != std::string::npos;
  throw Error(Fault::kEnvironment, fmt::format("there is no file or folder {}", table.path),
              has_wildcard ? "a path takes no wildcards: name the folder, and set 'source.path.regex-pattern'" : "");
}

// What belongs to the table, at or below `top`.
Listing List(const FileTable& table, const FileInfo& top, PartitionFilter& filter, const ConnectorContext& context) {
  Listing listing;
  listing.files = ListDataFiles(*context.files, top, [&](const std::string& folder) {
    context.lease.Require();
    if (filter.KeepsFolder(folder)) return true;
    listing.pruned_folders.push_back(folder);
    return false;
  });
  std::erase_if(listing.files, [&](const FileInfo& file) {
    const auto is_missing = [&](const Field& column) { return !FindPartitionText(file.path, column.name); };
    return (table.path_pattern && !table.path_pattern->Matches(file.path)) ||
           std::ranges::any_of(table.partition_fields, is_missing);
  });
  return listing;
}

void Add(const FileTable& table, const Listing& listing, uint64_t& next_order, pb::FileSourceCoordinatorState& state) {
  for (const FileInfo& file : listing.files) {
    for (FileSplit& split : SplitsOf(table, file, next_order)) *state.mutable_waiting()->add_files() = std::move(split);
  }
  for (const std::string& folder : listing.pruned_folders) state.add_pruned_folders(folder);
}

uint64_t NextOrder(const FileSourcePosition& position) {
  return position.unfinished.empty() ? 0 : position.unfinished.back().order() + 1;
}

// At the start of an attempt it takes back every unfinished file, so that they are dealt out anew at any parallelism.
class FileCoordinator final : public SourceCoordinator {
 public:
  FileCoordinator(const FileTable& table, const TableScan& scan, const ConnectorContext& context, ConnectorState state,
                  SendToReader send)
      : table_(table),
        context_(context),
        filter_(table_, scan, context.zone),
        send_(std::move(send)),
        readers_(context.subtask.count) {
    FileSourcePosition position = FileSourcePosition::Load(state);
    next_order_ = NextOrder(position);
    pruned_folders_ = std::move(position.pruned_folders);
    seen_.insert(position.seen.begin(), position.seen.end());
    for (FileSplit& split : position.unfinished) Enqueue(std::move(split));
  }

  void Receive(uint32_t subtask, const std::string&) override {
    readers_.at(subtask).has_asked = true;
    Answer(subtask);
  }

  SteadyTime Tick(SteadyTime now) override {
    if (!table_.monitor_interval) return SteadyTime::Never();
    if (now >= next_listing_) {
      Discover();
      next_listing_ = SteadyTime::Now() + *table_.monitor_interval;
    }
    return next_listing_;
  }

  std::string Snapshot(CheckpointId) override {
    pb::FileSourceCoordinatorState state;
    pb::FileSourceState& waiting = *state.mutable_waiting();
    *waiting.mutable_origin() = OriginOf(table_);
    for (const Reader& reader : readers_) waiting.mutable_files()->Add(reader.waiting.begin(), reader.waiting.end());
    waiting.mutable_files()->Add(ruled_out_.begin(), ruled_out_.end());
    state.mutable_seen()->Assign(seen_.begin(), seen_.end());
    state.mutable_pruned_folders()->Assign(pruned_folders_.begin(), pruned_folders_.end());
    return StoreOwnState(state);
  }

 private:
  struct Reader {
    std::deque<FileSplit> waiting;
    uint64_t waiting_bytes = 0;
    bool has_asked = false;  // And has had no answer.
  };

  void Enqueue(FileSplit split) {
    if (table_.monitor_interval) seen_.insert(split.path());
    if (!filter_.KeepsFile(split.path())) {
      ruled_out_.push_back(std::move(split));
      return;
    }
    Reader& reader = readers_[ReaderOf(table_, split, context_.subtask.count)];
    reader.waiting_bytes += BytesLeftIn(split);
    reader.waiting.push_back(std::move(split));
  }

  void Discover() {
    const Listing listing = List(table_, RootOf(table_, *context_.files), filter_, context_);
    for (const FileInfo& file : listing.files) {
      if (seen_.contains(file.path)) continue;
      for (FileSplit& split : SplitsOf(table_, file, next_order_)) Enqueue(std::move(split));
    }
    for (uint32_t subtask = 0; subtask < readers_.size(); ++subtask) Answer(subtask);
  }

  void Answer(uint32_t subtask) {
    Reader& reader = readers_[subtask];
    if (!reader.has_asked || reader.waiting.empty()) return;
    pb::FileAssignment assignment;
    while (!reader.waiting.empty() && assignment.files_size() < kFilesPerAssignment) {
      reader.waiting_bytes -= BytesLeftIn(reader.waiting.front());
      *assignment.add_files() = std::move(reader.waiting.front());
      reader.waiting.pop_front();
    }
    assignment.set_files_to_come(reader.waiting.size());
    assignment.set_bytes_to_come(reader.waiting_bytes);
    reader.has_asked = false;
    send_(subtask, assignment.SerializeAsString());
  }

  const FileTable table_;
  const ConnectorContext context_;
  PartitionFilter filter_;
  const SendToReader send_;
  std::vector<Reader> readers_;
  // These two are kept for a job that is restored with a wider filter.
  std::vector<FileSplit> ruled_out_;
  std::vector<std::string> pruned_folders_;
  std::unordered_set<std::string> seen_;  // Only while the folder is monitored.
  uint64_t next_order_ = 0;
  SteadyTime next_listing_;
};

}  // namespace

std::string FileTableSource::Prepare(const TableScan& scan, const ConnectorContext& context) const {
  BadRecords::Check(table_.bad_records, context);
  PartitionFilter filter(table_, scan, context.zone);
  Listing listing = List(table_, RootOf(table_, *context.files), filter, context);
  if (table_.monitor_interval) {
    listing.pruned_folders.clear();  // Every listing meets them again.
  } else if (listing.files.empty() && listing.pruned_folders.empty()) {
    log::Warning("{} holds no file that belongs to the table", table_.path);
  }
  pb::FileSourceCoordinatorState state;
  *state.mutable_waiting()->mutable_origin() = OriginOf(table_);
  uint64_t next_order = 0;
  Add(table_, listing, next_order, state);
  return StoreOwnState(state);
}

std::string FileTableSource::Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const {
  pb::FileSourceCoordinatorState coordinator;
  const bool is_coordinators = LoadOwnState(snapshot, coordinator);
  if (!is_coordinators && !snapshot.has_file_source()) return OfAnotherConnector(snapshot);
  const pb::FileSourceState& saved = is_coordinators ? coordinator.waiting() : snapshot.file_source();
  if (!saved.has_origin()) {
    const std::string folder = table_.path.ends_with('/') ? table_.path : table_.path + "/";
    for (const pb::FileSourceState::File& file : saved.files()) {
      if (file.path() != table_.path && !file.path().starts_with(folder)) {
        return fmt::format("it is in {}, and the table now reads {}", file.path(), table_.path);
      }
    }
    return {};
  }
  const pb::FileSourceState::Origin& was = saved.origin();
  const pb::FileSourceState::Origin now = OriginOf(table_);
  if (was.path() != now.path()) return fmt::format("it is in {}, and the table now reads {}", was.path(), now.path());
  if (was.path_pattern() != now.path_pattern()) return "'source.path.regex-pattern' has changed";
  if (was.format() != now.format()) return fmt::format("the format was {} and is now {}", was.format(), now.format());
  // A list that is read once forgets the files that are done, and takes no new ones.
  if (was.is_monitored() != now.is_monitored()) {
    return fmt::format("'source.monitor-interval' has been {}", now.is_monitored() ? "added" : "removed");
  }
  return {};
}

std::optional<PositionFit> FileTableSource::FitParts(const TableScan& scan, const ConnectorContext& context,
                                                     std::vector<std::string>& snapshots) const {
  uint64_t next_order = NextOrder(FileSourcePosition::Load(snapshots));
  PartitionFilter filter(table_, scan, context.zone);
  for (std::string& snapshot : snapshots) {
    pb::FileSourceCoordinatorState state;
    if (!LoadOwnState(LoadSnapshot(snapshot), state)) continue;
    const std::vector<std::string> pruned(state.pruned_folders().begin(), state.pruned_folders().end());
    state.clear_pruned_folders();
    for (const std::string& folder : pruned) {
      if (!filter.KeepsFolder(folder)) {
        state.add_pruned_folders(folder);
        continue;
      }
      // A partition may have been deleted since, but not the whole table, whose volume would be away.
      RootOf(table_, *context.files);
      if (const std::optional<FileInfo> top = context.files->Stat(folder))
        Add(table_, List(table_, *top, filter, context), next_order, state);
    }
    snapshot = StoreOwnState(state);
  }
  return std::nullopt;
}

std::unique_ptr<SourceCoordinator> FileTableSource::OpenCoordinator(const TableScan& scan,
                                                                    const ConnectorContext& context,
                                                                    ConnectorState state,
                                                                    const SendToReader& send) const {
  return std::make_unique<FileCoordinator>(table_, scan, context, state, send);
}

}  // namespace millrace::connectors
