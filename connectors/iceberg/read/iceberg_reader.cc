#include <deque>

#include "connectors/iceberg/iceberg_connector.h"
#include "connectors/iceberg/read/deletes.h"
#include "connectors/iceberg/read/pruning.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/check.h"
#include "core/ids.h"
#include "core/time/wakeable.h"

// A snapshot never changes, so each reader can list its files for itself, and takes its share by their numbers. Its
// state is then one place in that list. After a restore, at any parallelism, a reader passes over what the places of
// the earlier readers say has been read.
namespace millrace::connectors::iceberg {
namespace {

constexpr uint64_t kMostPartsOfFile = 1 << 16;

// A part of a file of a manifest of a step.
using PartNumber = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;

PartNumber NumberOf(const Place& place) {
  return {place.step().number(), place.manifest(), place.entry(), place.part()};
}

bool IsShareOf(const Place& reader, const PartNumber& number) {
  const auto [step, manifest, entry, part] = number;
  return (HashBytes(std::to_string(step)) + manifest + entry + part) % reader.readers() == reader.reader();
}

pb::IcebergSourceState LoadSourceState(ConnectorState snapshots) {
  pb::IcebergSourceState all;
  for (const std::string& snapshot : snapshots) {
    pb::IcebergSourceState part;
    if (LoadOwnState(LoadSnapshot(snapshot), part)) all.MergeFrom(part);
  }
  return all;
}

// A column keeps the field that it had when the job started, even if that has been renamed since.
FieldSelection SelectFields(const TableScan& scan, const TimeZone& zone, const TableMetadata& table,
                            int32_t first_schema) {
  Schema known = table.schema();
  const auto first = std::ranges::find(table.schemas, first_schema, &Schema::id);
  if (first != table.schemas.end())
    known.fields.insert(known.fields.begin(), first->fields.begin(), first->fields.end());
  FieldSelection selection = FieldSelection::Of(scan.columns, known);
  selection.filters = scan.filters;
  selection.zone = zone;
  return selection;
}

class IcebergReader final : public SourceReader {
 public:
  IcebergReader(const IcebergTable& definition, const TableScan& scan, const ConnectorContext& context,
                pb::IcebergSourceState state)
      : options_(definition.read),
        scan_(scan),
        table_(definition.catalog, definition.name, context.lease, context.max_record_bytes),
        selection_(SelectFields(scan, context.zone, table_.metadata(), state.schema_id())),
        pruning_(selection_),
        delete_reader_(table_.reading(), context.memory_bytes),
        state_(std::move(state)),
        earlier_(state_.progress().begin(), state_.progress().end()),
        rows_wanted_(scan.limit.value_or(UINT64_MAX)) {
    if (table_.metadata().uuid != state_.table_uuid()) {
      throw Error(Fault::kEnvironment,
                  fmt::format("the Iceberg table {} has been dropped and made anew", table_.name().ToString()));
    }
    state_.clear_progress();
    std::ranges::sort(earlier_, {}, [](const Place& each) { return each.SerializeAsString(); });
    const auto repeats = std::ranges::unique(earlier_, {}, [](const Place& each) { return each.SerializeAsString(); });
    earlier_.erase(repeats.begin(), repeats.end());
    own_ = Frontier();
    own_.set_reader(context.subtask.index);
    // A reader without a file of some snapshot would not know how far time has come, so one reads all.
    own_.set_readers(context.has_watermark && !state_.is_bounded() ? 1 : context.subtask.count);
  }

  SourceBatch Poll(size_t, Millis max_wait) override {
    if (!HasShare()) {
      sleep_.Sleep(max_wait);
      return {.changes = EmptyBatch(scan_)};
    }
    while (rows_wanted_ > 0 && OpenNextPart()) {
      // The files of a step are in no order of time, so the watermark moves between steps.
      if (std::exchange(step_of_rows_, own_.step().number()) != own_.step().number())
        return {.changes = EmptyBatch(scan_)};
      if (std::optional<FileRowReader::Rows> rows = file_->Read()) {
        own_.set_row_group_offset(file_->position().offset);
        own_.set_rows_of_group(file_->position().within_block);
        rows_wanted_ -= std::min<uint64_t>(rows->batch.rows, rows_wanted_);
        return {.changes = std::move(rows->batch), .defers_watermark = true};
      }
      file_.reset();
      MoveTo(own_.manifest(), own_.entry(), own_.part() + 1);
    }
    is_finished_ = state_.is_bounded();
    if (!is_finished_) AwaitSnapshot(max_wait);
    return {.changes = EmptyBatch(scan_), .finished = is_finished_};
  }

  void Wake() override { sleep_.Wake(); }

  std::vector<SplitStatus> Splits() const override { return {{.finished = is_finished_, .is_idle = !HasShare()}}; }

  std::string Snapshot(CheckpointId) override {
    pb::IcebergSourceState state = state_;
    if (!HasShare()) return StoreOwnState(state);
    std::erase_if(earlier_, [&](const Place& each) { return NumberOf(each) < NumberOf(own_); });
    state.mutable_progress()->Add(earlier_.begin(), earlier_.end());
    *state.add_progress() = own_;
    return StoreOwnState(state);
  }

 private:
  bool HasShare() const { return own_.reader() < own_.readers(); }

  // The latest place before which all has been read: that of the slowest of some set of readers that is complete.
  Place Frontier() const {
    std::map<uint32_t, std::map<uint32_t, const Place*>> by_parallelism;
    for (const Place& each : earlier_) {
      const Place*& furthest = by_parallelism[each.readers()][each.reader()];
      if (furthest == nullptr || NumberOf(*furthest) < NumberOf(each)) furthest = &each;
    }
    std::optional<Place> frontier;
    for (const auto& [readers, places] : by_parallelism) {
      if (places.size() < readers) continue;
      const Place& slowest =
          *std::ranges::min_element(places, {}, [](const auto& each) { return NumberOf(*each.second); })->second;
      if (!frontier || NumberOf(*frontier) < NumberOf(slowest)) frontier = slowest;
    }
    CHECK(frontier.has_value(), "the state of an Iceberg source lacks a reader");
    frontier->clear_row_group_offset();
    frontier->clear_rows_of_group();
    return *frontier;
  }

  void MoveTo(uint64_t manifest, uint64_t entry, uint64_t part) {
    if (manifest != own_.manifest()) entries_.reset();
    own_.set_manifest(manifest);
    own_.set_entry(entry);
    own_.set_part(part);
    own_.clear_row_group_offset();
    own_.clear_rows_of_group();
  }

  // Returns false if all that the table has for now has been read.
  bool OpenNextPart() {
    while (!file_) {
      table_.lease().Require();
      if (own_.manifest() == kStepIsRead) {
        const std::optional<Step> next = NextStep(own_.step(), options_, state_, table_.metadata());
        if (!next) return false;
        *own_.mutable_step() = *next;
        manifests_.reset();
        MoveTo(0, 0, 0);
      }
      if (!manifests_) ListManifests();
      if (own_.manifest() >= manifests_->size()) {
        MoveTo(kStepIsRead, 0, 0);
        continue;
      }
      if (!entries_) ListEntries((*manifests_)[own_.manifest()]);
      const auto next = entries_->lower_bound(own_.entry());
      if (next == entries_->end()) {
        MoveTo(own_.manifest() + 1, 0, 0);
      } else if (next->first != own_.entry()) {
        MoveTo(own_.manifest(), next->first, 0);
      } else {
        OpenPart(next->second);
      }
    }
    return true;
  }

  void ListManifests() {
    const TableMetadata& metadata = table_.metadata();
    const Step& step = own_.step();
    manifests_.emplace();
    delete_index_ = {};
    delete_files_.clear();
    if (!step.has_snapshot()) return;
    const iceberg::Snapshot* snapshot = metadata.Find(step.snapshot());
    if (snapshot == nullptr) {
      throw Error(Fault::kEnvironment, fmt::format("snapshot {} has expired before it was read", step.snapshot()),
                  "start the job afresh, and keep snapshots for longer than a reader may lag");
    }
    if (!step.is_whole() && !AddsRows(*snapshot, options_)) return;
    manifests_ = ReadManifestList(table_.reading(), *snapshot);
    // The oldest files come first.
    std::ranges::reverse(*manifests_);
    std::ranges::stable_sort(*manifests_, {}, &Manifest::least_sequence);
    for (const Manifest& manifest : *manifests_) {
      if (!step.is_whole() || !manifest.has_deletes || !IsOfUse(manifest)) continue;
      ReadManifest(table_.reading(), metadata, manifest, Statistics::kOmitted, [&](ManifestEntry& entry) {
        if (entry.status != ManifestEntry::kDeleted)
          delete_index_.Add(delete_files_.emplace_back(std::move(entry)), metadata);
      });
    }
  }

  bool IsOfUse(const Manifest& manifest) {
    return manifest.HasLiveFiles() && (own_.step().is_whole() || manifest.snapshot == own_.step().snapshot()) &&
           pruning_.Keeps(manifest, table_.metadata().SpecOf(manifest.spec_id));
  }

  void ListEntries(const Manifest& manifest) {
    entries_.emplace();
    if (manifest.has_deletes || !IsOfUse(manifest)) return;
    const PartitionSpec& spec = table_.metadata().SpecOf(manifest.spec_id);
    uint64_t number = 0;
    const Statistics statistics = scan_.filters.empty() ? Statistics::kOmitted : Statistics::kIncluded;
    ReadManifest(table_.reading(), table_.metadata(), manifest, statistics, [&](ManifestEntry& entry) {
      const bool is_new = entry.status == ManifestEntry::kAdded && entry.snapshot == own_.step().snapshot();
      if ((own_.step().is_whole() ? entry.status != ManifestEntry::kDeleted : is_new) &&
          pruning_.Keeps(entry.file, spec)) {
        DropStatistics(entry.file);
        entries_->emplace(number, std::move(entry));
      }
      ++number;
    });
  }

  static void DropStatistics(ContentFile& file) {
    ContentFile plain;
    plain.set_path(file.path());
    plain.set_format(file.format());
    plain.set_spec_id(file.spec_id());
    plain.set_partition(file.partition());
    plain.set_rows(file.rows());
    plain.set_bytes(file.bytes());
    if (file.has_key_metadata()) plain.set_key_metadata(file.key_metadata());
    file.Swap(&plain);
  }

  // Moves on, if the part is not this reader's to read.
  void OpenPart(const ManifestEntry& entry) {
    const uint64_t size = state_.part_bytes();
    const uint64_t parts = std::clamp<uint64_t>((entry.file.bytes() + size - 1) / size, 1, kMostPartsOfFile);
    if (own_.part() >= parts) return MoveTo(own_.manifest(), own_.entry() + 1, 0);
    const PartNumber number = NumberOf(own_);
    FilePosition from;
    bool is_due = IsShareOf(own_, number);
    for (const Place& each : earlier_) {
      if (!IsShareOf(each, number)) continue;
      is_due &= NumberOf(each) <= number;
      if (NumberOf(each) == number &&
          std::pair(each.row_group_offset(), each.rows_of_group()) > std::pair(from.offset, from.within_block)) {
        from = {.offset = each.row_group_offset(), .within_block = each.rows_of_group()};
      }
    }
    if (!is_due) return MoveTo(own_.manifest(), own_.entry(), own_.part() + 1);
    const std::pair<uint64_t, uint64_t> range{own_.part() * size,
                                              own_.part() + 1 == parts ? UINT64_MAX : (own_.part() + 1) * size};
    file_.emplace(table_.reading(), table_.metadata(), entry.file, selection_,
                  delete_reader_.DeletedRows(table_.metadata(), entry, delete_index_.For(entry)), range, from);
  }

  void AwaitSnapshot(Millis max_wait) {
    const SteadyTime due = refreshed_at_ + options_.monitor_interval;
    if (SteadyTime::Now() >= due) {
      table_.Refresh();
      refreshed_at_ = SteadyTime::Now();
      return;
    }
    sleep_.Sleep(std::min(max_wait, due - SteadyTime::Now()));
  }

  const ReadOptions options_;
  const TableScan scan_;
  Table table_;
  SteadyTime refreshed_at_ = SteadyTime::Now();
  const FieldSelection selection_;
  Pruning pruning_;
  DeleteReader delete_reader_;
  pb::IcebergSourceState state_;  // Without the progress.
  std::vector<Place> earlier_;
  Place own_;
  uint64_t rows_wanted_;
  uint64_t step_of_rows_ = 0;  // Of the last that were returned.
  bool is_finished_ = false;

  // Of the step, the manifest and the part at hand.
  std::optional<std::vector<Manifest>> manifests_;
  std::deque<ManifestEntry> delete_files_;
  DeleteIndex delete_index_;
  std::optional<std::map<uint64_t, ManifestEntry>> entries_;
  std::optional<FileRowReader> file_;

  Wakeable sleep_;
};

}  // namespace

std::string IcebergSource::Prepare(const TableScan& scan, const ConnectorContext& context) const {
  return AtSubmission(definition_, scan.table, context, [&](Table& table) {
    for (const SchemaField& field :
         SelectFields(scan, context.zone, table.metadata(), table.metadata().schema_id).fields)
      field.SqlField();
    pb::IcebergSourceState state = FirstState(definition_.read, table.metadata());
    state.set_origin(definition_.Origin());
    return StoreOwnState(state);
  });
}

std::unique_ptr<SourceReader> IcebergSource::OpenReader(const TableScan& scan, const ConnectorContext& context,
                                                        ConnectorState state) const {
  return std::make_unique<IcebergReader>(definition_, scan, context, LoadSourceState(state));
}

std::string IcebergSource::Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const {
  pb::IcebergSourceState saved;
  if (!LoadOwnState(snapshot, saved)) return OfAnotherConnector(snapshot);
  const std::string origin = definition_.Origin();
  return saved.origin() == origin
             ? ""
             : fmt::format("it is in {}, and the table now reads {}", Sample(saved.origin()), Sample(origin));
}

}  // namespace millrace::connectors::iceberg
