#include "connectors/capture/mysql/binlog.h"

#include <absl/container/flat_hash_map.h>

#include "connectors/capture/mysql/gtid_set.h"
#include "connectors/capture/mysql/table_map.h"
#include "connectors/formats/compression.h"
#include "connectors/formats/record_limits.h"

// A transaction begins with a GTID event, which is anonymous if the server has no GTIDs. Then come either one
// statement, or BEGIN, table maps, rows and a commit. A compressed transaction has all but its GTID in one payload
// event.
namespace millrace::connectors::capture::mysql {
namespace {

enum EventType : uint8_t {
  kQuery = 2,
  kRotate = 4,
  kFormatDescription = 15,
  kCommit = 16,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kOldWriteRows = 23,
  kOldDeleteRows = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kPayload = 40,
  kNewHeartbeat = 41,
  kTaggedGtid = 42,
};

constexpr size_t kHeaderBytes = 19;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kPieceOfPayload = 128 << 10;

struct EventHeader {
  explicit EventHeader(WireReader& in) : seconds(in.LittleEndian(4)), type(in.Byte()) {
    in.Take(4);
    size = in.LittleEndian(4);
    end = in.LittleEndian(4);
    in.Take(2);
  }

  int64_t seconds;
  uint8_t type;
  uint32_t size;
  uint32_t
      end;  // The lower half of its end in the file. It is 0 for an event that the server has made up for the stream.
};

// How a statement is to be read. Each variable has a code and a size of its own, and these are among the first.
struct SessionVariables {
  explicit SessionVariables(WireReader in) {
    enum Code : uint8_t { kFlags = 0, kSqlMode = 1, kAutoIncrement = 3, kCharsets = 4, kCatalog = 6 };
    constexpr uint64_t kNoBackslashEscapes = 1 << 20;
    while (!in.AtEnd()) {
      const uint8_t code = in.Byte();
      if (code == kFlags || code == kAutoIncrement) {
        in.Take(4);
      } else if (code == kSqlMode) {
        has_escapes = (in.LittleEndian(8) & kNoBackslashEscapes) == 0;
      } else if (code == kCatalog) {
        in.Take(in.Byte());
      } else {
        if (code == kCharsets) collation = in.LittleEndian(2);
        return;
      }
    }
  }

  bool has_escapes = true;
  uint32_t collation = 0;  // The client's.
};

class BinlogDecoder final : public LogDecoder {
 public:
  BinlogDecoder(const Selection& selection, const pb::LogPlace& from)
      : selection_(selection),
        definitions_(selection, from),
        progress_(from),
        read_file_(from.file()),
        read_offset_(from.offset()),
        from_millis_(from.from_millis()) {
    if (from.has_gtids()) gtids_ = GtidSet::Decode(from.gtids());
  }

  void Restart() override {
    has_checksums_ = false;
    phase_ = Phase::kBetween;
    decompressor_.reset();
  }

  bool Decode(std::string_view message, ChangeListener& listener) override {
    if (decompressor_ != nullptr) return DecodePieceOfPayload(listener);
    WireReader in(message);
    const EventHeader header(in);
    // It says in its last byte whether the file has checksums, and has room for one itself in any case.
    if (header.type == kFormatDescription) has_checksums_ = message[message.size() - kChecksumBytes - 1] != 0;
    if (header.type == kHeartbeat || header.type == kNewHeartbeat) return true;
    if (has_checksums_) in = WireReader(in.Take(in.rest().size() - kChecksumBytes));
    if (has_checksums_ && header.type != kFormatDescription && header.type != kRotate) Verify(message);
    if (header.end != 0) offset_ += static_cast<uint32_t>(header.end - offset_);
    if (header.type == kPayload) {
      BeginPayload(in);
      return DecodePieceOfPayload(listener);
    }
    DecodeEvent(header, in, listener);
    if (phase_ == Phase::kBetween) Advance();
    return true;
  }

  pb::LogPlace Place() const override {
    pb::LogPlace place;
    place.set_file(read_file_);
    place.set_offset(read_offset_);
    if (gtids_) place.set_gtids(gtids_->Encode());
    place.set_from_millis(from_millis_);
    progress_.Store(place);
    return place;
  }

  pb::LogPlace PlaceToStore() const override {
    pb::LogPlace place = Place();
    definitions_.Store(place);
    return place;
  }

 private:
  enum class Phase : uint8_t { kBetween, kAfterGtid, kAfterBegin, kInXa };

  struct MappedTable {
    std::string event;              // Each transaction repeats it.
    std::unique_ptr<TableMap> map;  // Null for a table that is not read.
  };

  static void Verify(std::string_view message) {
    const size_t size = message.size() - kChecksumBytes;
    if (Crc32(message.substr(0, size)) == WireReader(message.substr(size)).LittleEndian(kChecksumBytes)) return;
    RejectMessage("an event does not match its checksum");
  }

  // Under GTIDs the files may be another server's than before.
  void Advance() {
    if (!gtids_ && !IsBefore(read_file_, read_offset_, transaction_.file, offset_)) return;
    if (read_file_ != transaction_.file) read_file_ = transaction_.file;
    read_offset_ = offset_;
  }

  void DecodeEvent(const EventHeader& header, WireReader in, ChangeListener& listener) {
    switch (header.type) {
      case kRotate:
        offset_ = in.LittleEndian(8);
        transaction_.file = in.rest();
        return;
      case kGtid:
      case kAnonymousGtid:
      case kTaggedGtid:
        return Begin(header, in);
      case kQuery:
      case kExecuteLoadQuery:
        return DecodeStatement(in, header.type == kExecuteLoadQuery, listener);
      case kCommit:
      case kXaPrepare:
        return Commit();
      case kTableMap:
        if (is_wanted_) MapTable(in);
        return;
      case kIncident:
        if (IsBefore(read_file_, read_offset_, transaction_.file, offset_)) {
          throw Error(Fault::kData, "the binlog says that the server has failed to log some changes",
                      "start the job afresh, so that it reads the tables again");
        }
        return;
      default:
        break;
    }
    const bool is_old_kind = header.type >= kOldWriteRows && header.type <= kOldDeleteRows;
    if (is_wanted_ && (is_old_kind || (header.type >= kWriteRows && header.type <= kDeleteRows) ||
                       header.type == kPartialUpdateRows)) {
      DecodeRows(is_old_kind ? header.type + (kWriteRows - kOldWriteRows) : header.type, !is_old_kind, in, listener);
    }
  }

  void Begin(const EventHeader& header, WireReader in) {
    if (gtids_ && header.type != kGtid) {
      throw Error(Fault::kUnsupported, "the binlog has a transaction without a GTID, or with a tag in it",
                  "keep gtid_mode as it was when the job started, and use no tags");
    }
    transaction_.offset = offset_;
    transaction_.millis = header.seconds * 1000;
    if (header.type != kTaggedGtid) {
      in.Byte();
      transaction_.source = in.Take(16);
      transaction_.id = in.LittleEndian(8);
      // MySQL 8 has the microsecond of the commit after two numbers of its logical clock.
      if (in.rest().size() >= 17 + 7) {
        const auto micros = WireReader(in.rest().substr(17)).LittleEndian(7) & ~(uint64_t{1} << 55);
        transaction_.millis = static_cast<int64_t>(micros / 1000);
      }
    }
    phase_ = Phase::kAfterGtid;
    is_new_ = gtids_ ? !gtids_->Contains(transaction_.source, transaction_.id)
                     : IsBefore(read_file_, read_offset_, transaction_.file, offset_);
    is_wanted_ = is_new_ && transaction_.millis >= from_millis_;
    if (!is_wanted_) return;
    from_millis_ = 0;
    identity_.Clear();
    identity_.Append(gtids_ ? transaction_.source : transaction_.file);
    identity_.AppendFixed(gtids_ ? transaction_.id : transaction_.offset);
    progress_.Begin(identity_.view());
  }

  void Commit() {
    if (phase_ != Phase::kBetween && is_new_) {
      if (gtids_) gtids_->Add(transaction_.source, transaction_.id);
      progress_.Commit();
    }
    phase_ = Phase::kBetween;
    is_wanted_ = false;
  }

  void DecodeStatement(WireReader in, bool is_load, ChangeListener& listener) {
    in.Take(2 * sizeof(uint32_t));
    const size_t database_bytes = in.Byte();
    in.Take(2);
    const size_t variables_bytes = in.LittleEndian(2);
    in.Take(is_load ? 13 : 0);
    const WireReader variables(in.Take(variables_bytes));
    const std::string_view database = in.Take(database_bytes);
    in.Byte();
    const std::string_view sql = in.rest();
    if (sql == "BEGIN" || sql.starts_with("XA START")) {
      if (phase_ == Phase::kBetween) RejectMessage("a transaction has no GTID event, as in a log of MySQL 5.6");
      phase_ = sql == "BEGIN" ? Phase::kAfterBegin : Phase::kInXa;
      return;
    }
    if (sql == "COMMIT" || sql == "ROLLBACK") return Commit();
    if (is_wanted_) {
      tables_.clear();
      const SessionVariables session(variables);
      const std::string text = InUtf8(sql, session.collation);
      for (const auto& [schema, name] :
           definitions_.Apply({database, text, session.has_escapes, transaction_.millis})) {
        if (progress_.Count()) listener.Truncate(transaction_, {schema, name, selection_.Find(schema, name)});
      }
    }
    // CREATE TABLE ... SELECT is followed by its rows.
    if (phase_ == Phase::kAfterGtid && sql.ends_with(" START TRANSACTION")) phase_ = Phase::kAfterBegin;
    if (phase_ == Phase::kAfterGtid) Commit();
  }

  void MapTable(WireReader in) {
    constexpr size_t kMostTables = 10'000;  // A table gets a new id whenever the server opens it again.
    if (!std::exchange(is_mapping_, true) && tables_.size() >= kMostTables) tables_.clear();
    MappedTable& table = tables_[in.LittleEndian(6)];
    if (table.event == in.rest() && !table.event.empty()) return;
    const std::string_view event = in.rest();
    in.Take(2);
    TableDefinitions::Name name;
    for (std::string* part : {&name.first, &name.second}) {
      *part = in.Take(in.Packed());
      in.Byte();
    }
    const bool is_read = selection_.options.Matches(name.first, name.second);
    table = {std::string(event), is_read ? std::make_unique<TableMap>(in, name, definitions_, selection_) : nullptr};
  }

  void DecodeRows(int type, bool has_extras, WireReader in, ChangeListener& listener) {
    is_mapping_ = false;
    const auto found = tables_.find(in.LittleEndian(6));
    if (found == tables_.end()) RejectMessage("rows come without their table map");
    TableMap* const table = found->second.map.get();
    if (table == nullptr) return;
    const TableVersion& version = table->version();
    if (type == kPartialUpdateRows || phase_ == Phase::kInXa) {
      throw Error(
          Fault::kUnsupported,
          fmt::format("{}.{} was changed by {}", Sample(version.schema), Sample(version.name),
                      phase_ == Phase::kInXa ? "an XA transaction, which may yet be rolled back"
                                             : "an update of which the binlog has only parts of JSON values"),
          phase_ == Phase::kInXa ? "" : "run SET PERSIST binlog_row_value_options = '', and start the job afresh");
    }
    in.Take(2);
    if (has_extras) in.Take(in.LittleEndian(2) - 2);
    if (in.Packed() != table->width()) RejectMessage("rows have other columns than their table map");
    const std::string_view present = in.Take((table->width() + 7) / 8);
    const std::string_view present_after = type == kUpdateRows ? in.Take(present.size()) : "";
    while (!in.AtEnd()) {
      const Cells row = table->ReadRow(in, present, /*is_old=*/type == kUpdateRows);
      const Cells after = type == kUpdateRows ? table->ReadRow(in, present_after, false) : Cells();
      if (!progress_.Count()) continue;
      if (type == kWriteRows) listener.Insert(transaction_, version, row);
      if (type == kUpdateRows) listener.Update(transaction_, version, row, after);
      if (type == kDeleteRows) listener.Delete(transaction_, version, row);
    }
  }

  // Its header is a list of numbers, each with a kind and a length.
  void BeginPayload(WireReader in) {
    constexpr uint64_t kCompressionKind = 2;
    while (const uint64_t kind = in.Packed()) {
      WireReader value(in.Take(in.Packed()));
      if (kind == kCompressionKind && value.Packed() != 0)
        RejectMessage("a transaction is compressed otherwise than by zstd");
    }
    compressed_ = in.rest();
    events_.Clear();
    decompressor_ = Decompressor::For(Compression::kZstandard);
  }

  // The server flushes its zstd frame at the transaction's end, and need not finish it.
  bool DecodePieceOfPayload(ChangeListener& listener) {
    if (decompressor_->finished()) decompressor_ = Decompressor::For(Compression::kZstandard);
    const size_t unread = compressed_.size();
    const size_t written = decompressor_->Run(compressed_, events_.Extend(kPieceOfPayload), kPieceOfPayload);
    events_.Resize(events_.size() - kPieceOfPayload + written);
    WireReader in(events_.view());
    while (in.rest().size() >= kHeaderBytes) {
      WireReader body = in;
      const EventHeader header(body);
      if (header.size > MaxDecodedBytes(selection_.max_record_bytes)) {
        throw Error(Fault::kData, fmt::format("an event of a compressed transaction is longer than {} MiB{}",
                                              MaxDecodedBytes(selection_.max_record_bytes) >> 20,
                                              HowToRaise(selection_.max_record_bytes)));
      }
      if (header.size > in.rest().size()) break;
      DecodeEvent(header, WireReader(body.Take(uint64_t{header.size} - kHeaderBytes)), listener);
      in.Take(header.size);
    }
    if (in.rest().size() < events_.size()) {
      std::memmove(events_.data(), in.rest().data(), in.rest().size());
      events_.Resize(in.rest().size());
    }
    const bool is_drained = compressed_.empty() && (written < kPieceOfPayload || decompressor_->finished());
    if (!is_drained && (written > 0 || compressed_.size() < unread)) return false;
    if (events_.size() > 0 || phase_ != Phase::kBetween) RejectMessage("a compressed transaction ends too early");
    decompressor_.reset();
    Advance();
    return true;
  }

  const Selection& selection_;
  TableDefinitions definitions_;
  TransactionProgress progress_;
  // What has been read.
  std::optional<GtidSet> gtids_;
  std::string read_file_;
  uint64_t read_offset_;
  int64_t from_millis_;

  // Where the stream is. Its file is that of the transaction.
  uint64_t offset_ = 0;
  bool has_checksums_ = false;
  Phase phase_ = Phase::kBetween;
  Transaction transaction_;
  Buffer identity_;
  bool is_new_ = false;
  bool is_wanted_ = false;
  absl::flat_hash_map<uint64_t, MappedTable> tables_;
  bool is_mapping_ = false;  // A statement's table maps all come before its rows.

  std::unique_ptr<Decompressor> decompressor_;  // While a payload is under way.
  std::string_view compressed_;
  Buffer events_;
};

}  // namespace

std::unique_ptr<LogDecoder> MakeBinlogDecoder(const Selection& selection, const pb::LogPlace& from) {
  return std::make_unique<BinlogDecoder>(selection, from);
}

}  // namespace millrace::connectors::capture::mysql
