#include <fmt/format.h>

#include <cstdio>
#include <system_error>

#include "connectors/registry.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"
#include "functions/casts/to_text.h"

namespace millrace::connectors {
namespace {

// As Java's LocalTime prints: without seconds that are zero, unless it is part of an Instant, and with the fraction
// in groups of three digits.
void AppendJavaTime(Timestamp time, bool always_seconds, Buffer& out) {
  FormatTime(time.second_of_day() * 1000, 0, out);
  if (time.nanos == 0) return out.Resize(out.size() - (always_seconds || time.second_of_day() % 60 != 0 ? 0 : 3));
  out.Append('.');
  AppendPadded(time.nanos, 9, out);
  while (out.view().ends_with("000")) out.Resize(out.size() - 3);
}

void AppendValue(const Column& column, size_t row, const Type& type, Buffer& out);

template <typename AppendItem>
void AppendItems(std::string_view brackets, size_t begin, size_t end, Buffer& out, AppendItem append) {
  out.Append(brackets.front());
  for (size_t item = begin; item < end; ++item) {
    if (item > begin) out.Append(", ");
    append(item);
  }
  out.Append(brackets.back());
}

void AppendNested(const Column& column, size_t row, const Type& type, Buffer& out) {
  if (type.kind() == TypeKind::kRow) {
    out.Append("+I");
    return AppendItems("[]", 0, column.child_count(), out,
                       [&](size_t field) { AppendValue(column.child(field), row, type.child(field), out); });
  }
  const bool is_array = type.kind() == TypeKind::kArray;
  AppendItems(is_array ? "[]" : "{}", column.offsets()[row], column.offsets()[row + 1], out, [&](size_t entry) {
    AppendValue(column.child(0), entry, type.child(0), out);
    if (is_array) return;
    out.Append('=');
    AppendValue(column.child(1), entry, type.child(1), out);
  });
}

// As Flink's Row prints the Java object that stands for the value.
void AppendValue(const Column& column, size_t row, const Type& type, Buffer& out) {
  if (column.IsNull(row)) return out.Append("null");
  if (type.IsNested()) return AppendNested(column, row, type, out);
  if (type.IsBinary()) {
    const std::string_view bytes = column.GetBytes(row);
    return AppendItems("[]", 0, bytes.size(), out,
                       [&](size_t i) { AppendInteger(static_cast<int8_t>(bytes[i]), out); });
  }
  if (type.kind() == TypeKind::kTime)
    return AppendJavaTime(Timestamp::FromMillis(column.Get<int32_t>(row)), false, out);
  if (!type.IsTimestamp()) return functions::AppendScalarText(column, row, type, {}, out);
  const Timestamp value = GetTimestamp(column, row);
  const bool is_instant = type.kind() == TypeKind::kTimestampLtz;
  FormatDate(value.days(), out);
  out.Append('T');
  AppendJavaTime(value, is_instant, out);
  if (is_instant) out.Append('Z');
}

std::string LinePrefix(const std::string& identifier, Subtask subtask) {
  if (subtask.count == 1) return identifier.empty() ? "" : identifier + "> ";
  return fmt::format("{}{}{}> ", identifier, identifier.empty() ? "" : ":", subtask.index + 1);
}

struct PrintTable {
  static PrintTable Read(const TableDefinition&, Options& options) {
    return {.identifier = options.Text("print-identifier").value_or(""),
            .standard_error = options.Bool("standard-error")};
  }

  std::string identifier;
  bool standard_error = false;
};

class PrintSink final : public SinkWriter {
 public:
  PrintSink(const PrintTable& table, const TableWrite& write, Subtask subtask)
      : stream_(table.standard_error ? stderr : stdout),
        prefix_(LinePrefix(table.identifier, subtask)),
        types_(TypesOf(write.table.columns)) {}

  void Write(const ChangeBatch& batch) override {
    if (batch.rows == 0) return;
    lines_.Clear();
    for (size_t row = 0; row < batch.rows; ++row) {
      lines_.Append(prefix_);
      lines_.Append(ShortName(batch.kind(row)));
      AppendItems("[]", 0, types_.size(), lines_,
                  [&](size_t i) { AppendValue(*batch.columns[i], row, types_[i], lines_); });
      lines_.Append('\n');
    }
    // One call, which holds the stream's lock, so that the lines of subtasks do not mix.
    if (std::fwrite(lines_.data(), 1, lines_.size(), stream_) != lines_.size() || std::fflush(stream_) != 0) {
      throw Error(Fault::kEnvironment, fmt::format("cannot print: {}", std::generic_category().message(errno)));
    }
  }

  std::string Snapshot(CheckpointId) override { return {}; }

 private:
  std::FILE* stream_;
  const std::string prefix_;
  const std::vector<Type> types_;
  Buffer lines_;
};

class Blackhole final : public SinkWriter {
 public:
  void Write(const ChangeBatch&) override {}
  std::string Snapshot(CheckpointId) override { return {}; }
};

class PrintTableSink final : public TableSink {
 public:
  PrintTableSink(const TableDefinition& table, Options& options) : table_(PrintTable::Read(table, options)) {}

  SinkTraits Traits() const override { return {.accepts = ChangelogMode::kRetract}; }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState) const override {
    return std::make_unique<PrintSink>(table_, write, context.subtask);
  }

 private:
  const PrintTable table_;
};

class BlackholeTableSink final : public TableSink {
 public:
  BlackholeTableSink(const TableDefinition&, Options&) {}

  SinkTraits Traits() const override { return {.accepts = ChangelogMode::kRetract}; }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite&, const ConnectorContext&, ConnectorState) const override {
    return std::make_unique<Blackhole>();
  }
};

}  // namespace

Connector PrintConnector() { return {.name = "print", .sink = MakeSink<PrintTableSink>}; }

Connector BlackholeConnector() { return {.name = "blackhole", .sink = MakeSink<BlackholeTableSink>}; }

}  // namespace millrace::connectors
