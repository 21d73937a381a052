#include "connectors/capture/postgres/pgoutput.h"

#include <absl/container/flat_hash_map.h>

#include "connectors/capture/wire_reader.h"
#include "connectors/formats/scalar_text.h"
#include "connectors/jdbc/postgres/values.h"

namespace millrace::connectors::capture::postgres {
namespace {

constexpr int64_t kMillisFrom1970To2000 = 946'684'800'000;

struct Relation {
  TableVersion version;
  std::vector<bool> is_in_identity;  // For each of its columns.
  std::vector<int> column_of_cell;   // Negative for a column that it lacks.
};

// Transactions come whole, in the order of their commits. A place is the LSN from which commits have yet to be read.
class PgoutputDecoder final : public LogDecoder {
 public:
  PgoutputDecoder(const Selection& selection, const pb::LogPlace& from)
      : selection_(selection), offset_(from.offset()), progress_(from) {}

  void Restart() override {
    is_in_transaction_ = false;
    relations_.clear();
  }

  bool Decode(std::string_view message, ChangeListener& listener) override {
    WireReader in(message);
    const uint8_t envelope = in.Byte();
    // A keepalive says how far the server has read, which it also does while these tables are quiet.
    if (envelope == 'k' && !is_in_transaction_ && !progress_.IsWithin()) offset_ = std::max(offset_, in.BigEndian(8));
    if (envelope != 'w') return true;
    in.Take(3 * sizeof(uint64_t));
    switch (const uint8_t kind = in.Byte()) {
      case 'B':
        Begin(in);
        break;
      case 'C':
        Commit(in);
        break;
      case 'R':
        ReadRelation(in);
        break;
      case 'I':
      case 'U':
      case 'D':
        ReadChange(kind, in, listener);
        break;
      case 'T':
        ReadTruncate(in, listener);
        break;
      default:  // Origins and types.
        break;
    }
    return true;
  }

  pb::LogPlace Place() const override {
    pb::LogPlace place;
    place.set_offset(offset_);
    progress_.Store(place);
    return place;
  }

 private:
  void Begin(WireReader& in) {
    const std::string_view commit = in.Take(sizeof(uint64_t));
    transaction_.offset = WireReader(commit).BigEndian(8);
    transaction_.millis = static_cast<int64_t>(in.BigEndian(8)) / 1000 + kMillisFrom1970To2000;
    transaction_.id = in.BigEndian(4);
    is_in_transaction_ = true;
    is_new_ = transaction_.offset >= offset_;
    if (is_new_) progress_.Begin(commit);
  }

  void Commit(WireReader& in) {
    in.Take(1 + sizeof(uint64_t));
    if (is_in_transaction_ && is_new_) {
      offset_ = in.BigEndian(8);
      progress_.Commit();
    }
    is_in_transaction_ = false;
  }

  void ReadRelation(WireReader& in) {
    std::optional<Relation>& entry = relations_[in.BigEndian(4)];
    const std::string_view schema = in.Terminated();
    const std::string_view name = in.Terminated();
    // The job has the rows of a table that it has read under another name.
    if (entry && (entry->version.schema != schema || entry->version.name != name) && is_new_) {
      throw Error(
          Fault::kData,
          fmt::format("the table {}.{} has been renamed", Sample(entry->version.schema), Sample(entry->version.name)),
          "start the job afresh, with the table as it is now");
    }
    entry.reset();
    if (!selection_.options.Matches(schema, name)) return;
    Relation relation{{std::string(schema), std::string(name), selection_.Find(schema, name)}};
    in.Byte();
    std::vector<std::string_view> names;
    for (uint64_t left = in.BigEndian(2); left > 0; --left) {
      relation.is_in_identity.push_back((in.Byte() & 1) != 0);
      names.push_back(in.Terminated());
      in.Take(2 * sizeof(uint32_t));
    }
    for (const std::string& wanted : selection_.CellNames(relation.version.planned)) {
      auto found = std::ranges::find(names, wanted);
      if (found == names.end()) found = std::ranges::find(names, Lowercase(wanted));
      relation.column_of_cell.push_back(found == names.end() ? -1 : static_cast<int>(found - names.begin()));
    }
    for (const Field& column : selection_.columns)
      relation.version.readers.push_back(ReaderOf(column, selection_.zone));
    entry = std::move(relation);
  }

  // Null if its change is of another table, or has been read before.
  const Relation* TakeRelation(WireReader& in) {
    const auto found = relations_.find(in.BigEndian(4));
    if (found == relations_.end() || !is_in_transaction_) RejectMessage("a change has no table or no transaction");
    return found->second && is_new_ && progress_.Count() ? &*found->second : nullptr;
  }

  void ReadChange(uint8_t kind, WireReader& in, ChangeListener& listener) {
    const Relation* relation = TakeRelation(in);
    if (relation == nullptr) return;
    before_.clear();
    uint8_t tuple = in.Byte();
    if (kind != 'I' && tuple != 'N') {
      ReadTuple(in, *relation, /*is_only_identity=*/tuple == 'K', before_);
      if (kind == 'D') return listener.Delete(transaction_, relation->version, before_);
      tuple = in.Byte();
    }
    if (tuple != 'N' || kind == 'D') RejectMessage("a change lacks its row");
    ReadTuple(in, *relation, false, after_);
    if (kind == 'I') return listener.Insert(transaction_, relation->version, after_);
    listener.Update(transaction_, relation->version, before_, after_);
  }

  void ReadTuple(WireReader& in, const Relation& relation, bool is_only_identity, std::vector<Cell>& cells) {
    if (in.BigEndian(2) != relation.is_in_identity.size()) RejectMessage("a row has other columns than its table");
    columns_.clear();
    for (const bool is_in_identity : relation.is_in_identity) {
      const uint8_t kind = in.Byte();
      if (kind != 'n' && kind != 'u' && kind != 't') RejectMessage("a value is of an unknown kind");
      Cell cell{.kind = kind == 'n' ? Cell::Kind::kNull : Cell::Kind::kAbsent};
      if (kind == 't') cell = {Cell::Kind::kValue, in.Take(in.BigEndian(4))};
      columns_.push_back(is_only_identity && !is_in_identity ? Cell() : cell);
    }
    cells.clear();
    for (const int column : relation.column_of_cell) {
      if (column < 0 && cells.size() < selection_.columns.size()) {
        RejectMissingColumn(relation.version, selection_.columns[cells.size()].name);
      }
      cells.push_back(column < 0 ? Cell() : columns_[column]);
    }
  }

  void ReadTruncate(WireReader& in, ChangeListener& listener) {
    uint64_t tables = in.BigEndian(4);
    for (in.Byte(); tables > 0; --tables) {
      if (const Relation* relation = TakeRelation(in)) listener.Truncate(transaction_, relation->version);
    }
  }

  const Selection& selection_;
  uint64_t offset_;
  TransactionProgress progress_;
  absl::flat_hash_map<uint32_t, std::optional<Relation>> relations_;  // Nothing for a table that is not read.
  Transaction transaction_;
  bool is_in_transaction_ = false;
  bool is_new_ = false;
  std::vector<Cell> columns_;
  std::vector<Cell> before_;
  std::vector<Cell> after_;
};

}  // namespace

std::unique_ptr<LogDecoder> MakePgoutputDecoder(const Selection& selection, const pb::LogPlace& from) {
  return std::make_unique<PgoutputDecoder>(selection, from);
}

std::function<void(std::string_view, Column&)> ReaderOf(const Field& column, const TimeZone& zone) {
  return [name = column.name, zone](std::string_view text, Column& out) {
    jdbc::postgres::AppendValue(text, name, zone, out);
    // That is what becomes of a decimal with too many digits.
    if (out.IsNull(out.size() - 1)) throw NotAValue(text, out.type(), name);
  };
}

}  // namespace millrace::connectors::capture::postgres
