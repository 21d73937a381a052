#include "connectors/program/program_source.h"

#include <algorithm>

#include "connectors/reader_support.h"
#include "connectors/stored_state.h"
#include "core/error.h"
#include "core/log.h"
#include "core/row_encoding.h"
#include "functions/base64.h"
#include "functions/user/process_registry.h"

namespace millrace::connectors {
namespace {

using functions::ProgramSource;

constexpr StateFormat kState{"program source"};
enum class Position : uint8_t { kUnknown = 0, kSaved = 1, kFinished = 2 };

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

// The fields of a ROW column that a scan reads, at any depth.
std::vector<ColumnPtr> SelectFields(const Column& rows, std::span<const Field> wanted) {
  const std::span<const Field> all = rows.type().children();
  std::vector<ColumnPtr> selected;
  for (const Field& field : wanted) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const Field& each) { return each.name == field.name; });
    ColumnPtr values = rows.SharedChild(found - all.begin());
    if (field.type.kind() == TypeKind::kRow) {
      Column narrowed(field.type, SelectFields(*values, field.type.children()), values->size());
      narrowed.AddNullsOf(*values);
      values = Share(std::move(narrowed));
    }
    selected.push_back(std::move(values));
  }
  return selected;
}

class ProgramReader final : public SourceReader {
 public:
  ProgramReader(std::unique_ptr<ProgramSource> source, TableScan scan, ConnectorState state)
      : source_(std::move(source)), scan_(std::move(scan)) {
    if (state.empty() || state.front().empty()) return;
    ByteReader in = kState.Open(state.front());
    const auto position = in.ReadFixed<Position>();
    finished_ = position == Position::kFinished;
    if (position == Position::kSaved) source_->Restore(in.rest());
    if (position == Position::kUnknown) {
      log::Warning("the program's source keeps no position and starts afresh: rows may be lost or repeated");
    }
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    if (finished_) return {.changes = EmptyBatch(scan_), .finished = true};
    const auto [rows, finished] = source_->Poll(max_rows);
    finished_ = finished;
    constexpr Millis kIdlePause = 5;
    if (rows->size() == 0 && !finished) Pause(std::min(max_wait, kIdlePause));
    return {.changes = {SelectFields(*rows, scan_.columns), rows->size()}, .finished = finished};
  }

  std::vector<SplitStatus> Splits() const override { return {{.finished = finished_}}; }

  std::string Snapshot(CheckpointId) override {
    const std::optional<std::string> saved = source_->Snapshot();
    Buffer out = kState.Begin();
    out.AppendFixed(finished_ ? Position::kFinished : saved ? Position::kSaved : Position::kUnknown);
    out.Append(saved.value_or(""));
    return std::string(out.view());
  }

 private:
  std::unique_ptr<ProgramSource> source_;
  TableScan scan_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<SourceReader> Open(const ProgramTable& table, const TableScan& scan, const ConnectorContext&,
                                   ConnectorState state) {
  std::unique_ptr<ProgramSource> source =
      table.source ? (*functions::GetSource(*table.source))()
                   : std::make_unique<EncodedValues>(table.rows, Type::Row(scan.table.columns));
  return std::make_unique<ProgramReader>(std::move(source), scan, state);
}

}  // namespace millrace::connectors
