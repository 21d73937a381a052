#include <algorithm>

#include "connectors/program/program_table.h"
#include "connectors/registry.h"
#include "connectors/support/reader_support.h"
#include "connectors/support/stored_state.h"
#include "core/data/row_encoding.h"
#include "core/error.h"
#include "core/log.h"
#include "functions/base64.h"
#include "functions/user/process_registry.h"

namespace millrace::connectors {
namespace {

using functions::ProgramSource;

class EncodedValues final : public ProgramSource {
 public:
  EncodedValues(std::string_view base64, Type type) : type_(std::move(type)) {
    if (!functions::DecodeBase64(base64, bytes_)) RejectOption("rows", "is not Base64");
    rest_ = ByteReader(bytes_.view());
  }

  Rows Poll(size_t max_rows) override {
    Column rows(type_);
    while (rows.size() < max_rows && !rest_.AtEnd()) DecodeValue(rest_, rows);
    return {Share(std::move(rows)), rest_.AtEnd()};
  }

  std::optional<std::string> Snapshot() const override {
    Buffer taken;
    taken.AppendVarint(bytes_.size() - rest_.rest().size());
    return std::string(taken.view());
  }
  void Restore(std::string_view snapshot) override { rest_.Read(ByteReader(snapshot).ReadVarint()); }

 private:
  Type type_;
  Buffer bytes_;
  ByteReader rest_;
};

class ProgramReader final : public SourceReader {
 public:
  ProgramReader(std::unique_ptr<ProgramSource> source, const ProgramTable& table, TableScan scan, ConnectorState state)
      : source_(std::move(source)), rows_hash_(HashBytes(table.rows)), scan_(std::move(scan)) {
    if (state.empty() || state.front().empty()) return;
    const pb::ProgramSourceState saved =
        LoadSnapshot(state.front(), pb::ConnectorSnapshot::kProgramSource).program_source();
    finished_ = saved.is_finished();
    if (finished_) return;
    if (saved.has_position()) {
      source_->Restore(saved.position());
    } else {
      log::Warning("the program's source keeps no position and starts afresh: rows may be lost or repeated");
    }
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (finished_) return {.changes = EmptyBatch(scan_), .finished = true};
    const auto [rows, finished] = source_->Poll(max_rows);
    finished_ = finished;
    constexpr Millis kIdlePause = 5ms;
    if (rows->size() == 0 && !finished) Pause(std::min(max_wait, kIdlePause));
    const Field whole{"", rows->type()};
    const ColumnPtr read = SelectColumn({&rows, 1}, {&whole, 1}, {"", Type::Row(scan_.columns)});
    SourceBatch batch{.changes = {.rows = rows->size()}, .finished = finished};
    for (size_t column = 0; column < scan_.columns.size(); ++column)
      batch.changes.columns.push_back(read->SharedChild(column));
    return batch;
  }

  std::vector<SplitStatus> Splits() const override { return {{.finished = finished_}}; }

  std::string Snapshot(CheckpointId) override {
    pb::ConnectorSnapshot snapshot;
    pb::ProgramSourceState& state = *snapshot.mutable_program_source();
    state.mutable_origin()->set_rows(rows_hash_);
    state.set_is_finished(finished_);
    if (const std::optional<std::string> position = source_->Snapshot()) state.set_position(*position);
    return StoreSnapshot(std::move(snapshot));
  }

 private:
  std::unique_ptr<ProgramSource> source_;
  uint64_t rows_hash_;
  TableScan scan_;
  bool finished_ = false;
};

class ProgramTableSource final : public TableSource {
 public:
  ProgramTableSource(const TableDefinition& table, Options& options) : table_(ProgramTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    traits.bounded = table_.bounded;
    traits.how_to_bound = "pass Boundedness::kBounded to FromSource, if the source ends";
    traits.parallelism = 1;
    traits.watermark_on_event = true;
    return traits;
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext&,
                                           ConnectorState state) const override {
    std::unique_ptr<ProgramSource> source =
        table_.source ? (*functions::GetSource(*table_.source))()
                      : std::make_unique<EncodedValues>(table_.rows, Type::Row(scan.table.columns));
    return std::make_unique<ProgramReader>(std::move(source), table_, scan, state);
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const override {
    if (!snapshot.has_program_source()) return OfAnotherConnector(snapshot);
    const pb::ProgramSourceState& saved = snapshot.program_source();
    if (saved.has_origin() && saved.origin().rows() != HashBytes(table_.rows)) return "the program gives other rows";
    return {};
  }

 private:
  const ProgramTable table_;
};

}  // namespace

Connector ProgramConnector() { return {.name = "program", .source = MakeSource<ProgramTableSource>}; }

}  // namespace millrace::connectors
