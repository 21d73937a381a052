#include "tests/fuzz/logs.h"

#include "connectors/capture/change_rows.h"
#include "connectors/capture/mysql/binlog.h"
#include "connectors/capture/postgres/pgoutput.h"
#include "connectors/capture/wire_reader.h"

namespace millrace {
namespace {

namespace capture = connectors::capture;

// Every row is added as a delete, which may lack values.
class RowCollector final : public capture::ChangeListener {
 public:
  explicit RowCollector(capture::ChangeRows& rows) : rows_(rows) {}

  void Insert(const capture::Transaction& transaction, const capture::TableVersion& table,
              capture::Cells row) override {
    Delete(transaction, table, row);
  }
  void Update(const capture::Transaction& transaction, const capture::TableVersion& table, capture::Cells before,
              capture::Cells after) override {
    if (!before.empty()) Delete(transaction, table, before);
    Delete(transaction, table, after);
  }
  void Delete(const capture::Transaction&, const capture::TableVersion& table, capture::Cells row) override {
    rows_.Add(RowKind::kDelete, table, row, 0);
  }
  void Truncate(const capture::Transaction&, const capture::TableVersion&) override {}

 private:
  capture::ChangeRows& rows_;
};

}  // namespace

ChangeBatch DecodeLog(std::string_view format, std::string_view input, std::span<const Field> columns) {
  const TableScan scan{.columns = {columns.begin(), columns.end()}};
  capture::Selection selection{.columns = scan.columns, .max_record_bytes = 1 << 20};
  selection.options.schemas = connectors::Pattern::Exactly(format == "binlog" ? "shop" : "public");
  selection.options.tables = connectors::Pattern::Exactly("t");
  pb::LogPlace start;
  if (input.size() % 2 == 0) start.set_gtids(std::string(sizeof(uint64_t), 0));
  const auto decoder = format == "binlog" ? capture::mysql::MakeBinlogDecoder(selection, start)
                                          : capture::postgres::MakePgoutputDecoder(selection, start);
  capture::ChangeRows rows(scan, selection.options);
  RowCollector collector(rows);
  for (capture::WireReader in(input); !in.AtEnd();) {
    // A copy, so that a read past its end is seen.
    const std::string_view given = in.Take(in.LittleEndian(2));
    const std::vector<char> message(given.begin(), given.end());
    for (bool is_done = message.empty(); !is_done;)
      is_done = decoder->Decode({message.data(), message.size()}, collector);
    decoder->PlaceToStore();
  }
  return rows.Take();
}

}  // namespace millrace
