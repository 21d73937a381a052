#include "connectors/formats/avro/container.h"

#include <fmt/format.h>

#include "connectors/formats/avro/record_reader.h"
#include "connectors/formats/avro/record_writer.h"
#include "connectors/formats/compression.h"
#include "core/data/batch_size.h"
#include "core/ids.h"

namespace millrace::connectors::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";
constexpr size_t kSyncBytes = 16;
constexpr size_t kBlockBytes = 64 << 10;
constexpr size_t kLongestLong = 10;

[[noreturn]] void ThrowDamaged(std::string_view why) {
  throw Error(Fault::kData, fmt::format("the Avro file is damaged: {}", why));
}

uint32_t BigEndianChecksum(std::string_view bytes) { return __builtin_bswap32(Crc32(bytes)); }

// A snappy block, which has no checksum of its own, is followed by that of its records.
class BlockCodec {
 public:
  explicit BlockCodec(std::string_view name) {
    if (name == "deflate") compression_ = Compression::kDeflate;
    if (name == "bzip2") compression_ = Compression::kBzip2;
    if (name == "xz") compression_ = Compression::kXz;
    if (name == "zstandard") compression_ = Compression::kZstandard;
    if (name == "snappy") compression_ = Compression::kSnappy;
    if (!compression_ && name != "null") {
      throw Error(Fault::kData, fmt::format("the Avro file has the unknown codec '{}'", Sample(name)));
    }
  }

  void Pack(std::string_view records, Buffer& out) const {
    out.Clear();
    if (!compression_) return out.Append(records);
    Compress(*compression_, records, out);
    if (compression_ == Compression::kSnappy) out.AppendFixed(BigEndianChecksum(records));
  }

  void Unpack(std::string_view block, size_t max_bytes, Buffer& out) const {
    out.Clear();
    if (!compression_) return out.Append(block);
    if (compression_ != Compression::kSnappy) return Decompress(*compression_, block, max_bytes, out);
    const size_t packed = std::max(block.size(), sizeof(uint32_t)) - sizeof(uint32_t);
    Decompress(Compression::kSnappy, block.substr(0, packed), max_bytes, out);
    if (ByteReader(block.substr(packed)).ReadFixed<uint32_t>() != BigEndianChecksum(out.view())) {
      ThrowDamaged("a block does not match its checksum");
    }
  }

 private:
  std::optional<Compression> compression_;
};

class ContainerDecoder final : public FileDecoder {
 public:
  ContainerDecoder(const AvroOptions& options, const Projection& projection, InputFile file, FilePosition from)
      : file_(std::move(file)),
        reader_schema_(options.schema),
        max_block_bytes_(projection.max_record_bytes),
        builder_(projection, false) {
    if (!file_.Ensure(1)) return;
    ReadHeader();
    record_ = ResolveForReading(*schema_, reader_schema_.get(), projection.columns);
    file_.SkipTo(from.offset);
    if (from.within_block > 0) {
      if (!LoadBlock() || from.within_block > block_records_) ThrowDamaged("it has changed since the checkpoint");
      SkipRecords(from.within_block);
    }
    records_ = from.records;
  }

  Schema TakeSchema() && {
    if (!schema_) ThrowDamaged("it is empty");
    return *std::move(schema_);
  }

  void ForEachRecord(const std::function<void(const Node&, Input&)>& read) try {
    if (!schema_) ThrowDamaged("it is empty");
    while (LoadBlock()) {
      for (; within_block_ < block_records_; ++within_block_) read(schema_->root(), in_);
    }
  } catch (const Malformed& malformed) {
    ThrowDamaged(malformed.why);
  }

  FileRows Read(size_t max_rows) override {
    FileRows rows;
    for (size_t taken = 0, bytes = 0; taken < max_rows && bytes < kBatchBytes && rows.bad.empty(); ++taken) {
      if (within_block_ == block_records_) rows.finished = !LoadBlock();
      if (rows.finished) break;
      if (within_block_ == block_records_) continue;
      const std::string_view rest = in_.rest();
      ReadOne(rest, rows);
      const size_t record_bytes = rest.size() - in_.rest().size();
      bytes += record_bytes;
      if (builder_.FinishRecord(record_bytes)) break;
    }
    rows.changes = builder_.Take();
    return rows;
  }

  FilePosition position() const override {
    if (within_block_ == block_records_) return {file_.offset(), records_};
    return {block_offset_, records_, within_block_};
  }

 private:
  void ReadOne(std::string_view rest, FileRows& rows) {
    const size_t before = builder_.rows();
    try {
      in_ = Input(rest);
      ReadRecord(record_, in_, builder_);
      ++within_block_;
      ++records_;
    } catch (const Malformed& malformed) {
      builder_.Truncate(before);
      const uint64_t number = records_ + 1;
      const std::string_view bytes = PassBadRecord(rest);
      rows.bad.push_back({"record", number, bytes, NotAvro(malformed, bytes)});
    }
  }

  // If the record is not even of the writer's schema, nothing tells where the next begins, and the block is lost.
  std::string_view PassBadRecord(std::string_view rest) {
    in_ = Input(rest);
    try {
      in_.Skip(schema_->root());
      ++within_block_;
      ++records_;
    } catch (const Malformed&) {
      records_ += block_records_ - std::exchange(within_block_, block_records_);
      in_ = Input(rest.substr(rest.size()));
    }
    return rest.substr(0, rest.size() - in_.rest().size());
  }

  void SkipRecords(uint64_t count) try {
    for (; within_block_ < count; ++within_block_) in_.Skip(schema_->root());
  } catch (const Malformed& malformed) {
    ThrowDamaged(malformed.why);
  }

  int64_t TakeLong() try {
    file_.Ensure(kLongestLong);
    Input in(file_.window());
    const int64_t value = in.Long();
    file_.Consume(file_.window().size() - in.rest().size());
    return value;
  } catch (const Malformed& malformed) {
    ThrowDamaged(malformed.why);
  }

  // The bytes last until the next call that takes anything.
  std::string_view TakeBytes(uint64_t size) {
    if (size > kMaxRecordBytes) ThrowDamaged(fmt::format("a length is negative or over {} MiB", kMaxRecordBytes >> 20));
    if (size > max_block_bytes_) {
      throw Error(Fault::kData, fmt::format("a block of the Avro file is longer than {} MiB", max_block_bytes_ >> 20),
                  fmt::format("write smaller blocks{}", HowToRaise(max_block_bytes_)));
    }
    if (!file_.Ensure(size)) ThrowDamaged("it ends too early");
    const std::string_view bytes = file_.window().substr(0, size);
    file_.Consume(size);
    return bytes;
  }

  void ReadHeader() {
    if (!file_.Ensure(kMagic.size()) || !file_.window().starts_with(kMagic)) {
      throw Error(Fault::kData, fmt::format("the file is not an Avro container: {}", Sample(file_.window(), 40)));
    }
    file_.Consume(kMagic.size());
    while (int64_t count = TakeLong()) {
      if (count < 0) TakeLong();
      for (; count != 0; count += count < 0 ? 1 : -1) {
        const std::string key(TakeBytes(TakeLong()));
        const std::string_view value = TakeBytes(TakeLong());
        if (key == "avro.schema") schema_.emplace(Schema::Parse(value));
        if (key == "avro.codec") codec_ = BlockCodec(value);
      }
    }
    if (!schema_) ThrowDamaged("its header has no schema");
    sync_ = TakeBytes(kSyncBytes);
  }

  bool LoadBlock() {
    if (!in_.rest().empty()) ThrowDamaged("a block holds more than its records");
    if (!file_.Ensure(1)) return false;
    block_offset_ = file_.offset();
    const auto count = static_cast<uint64_t>(TakeLong());
    codec_.Unpack(TakeBytes(TakeLong()), max_block_bytes_, block_);
    if (TakeBytes(kSyncBytes) != sync_) ThrowDamaged("a block does not end with the file's marker");
    if (count > (schema_->root().takes_no_bytes ? kBatchBytes : block_.size())) ThrowDamaged("a count is absurd");
    block_records_ = count;
    within_block_ = 0;
    in_ = Input(block_.view());
    return true;
  }

  InputFile file_;
  const std::shared_ptr<const Schema> reader_schema_;
  std::optional<Schema> schema_;
  BlockCodec codec_{"null"};
  std::string sync_;
  Step record_;
  const size_t max_block_bytes_;
  RowBuilder builder_;
  uint64_t records_ = 0;

  Buffer block_;
  Input in_;
  uint64_t block_offset_ = 0;
  uint64_t block_records_ = 0;
  uint64_t within_block_ = 0;
};

// Gathers encoded records into blocks.
class BlockWriter {
 public:
  explicit BlockWriter(OptionMap metadata) : metadata_(std::move(metadata)), codec_(metadata_.at("avro.codec")) {}

  // A record is appended to block(), and then finished.
  Buffer& block() { return block_; }
  void FinishRecord(Buffer& out) {
    if (++block_records_ >= kBlockBytes || block_.size() >= kBlockBytes) Flush(out);
  }

  void Flush(Buffer& out) {
    if (sync_.empty()) WriteHeader(out);
    if (block_records_ == 0) return;
    codec_.Pack(block_.view(), packed_);
    AppendLong(static_cast<int64_t>(std::exchange(block_records_, 0)), out);
    AppendSizedBytes(packed_.view(), out);
    out.Append(sync_);
    block_.Clear();
  }

  size_t HeldBytes() const { return block_.capacity() + packed_.capacity(); }

 private:
  void WriteHeader(Buffer& out) {
    out.Append(kMagic);
    AppendLong(std::ssize(metadata_), out);
    for (const auto& [key, value] : metadata_) {
      AppendSizedBytes(key, out);
      AppendSizedBytes(value, out);
    }
    AppendLong(0, out);
    sync_ = RandomId().substr(0, kSyncBytes);
    out.Append(sync_);
  }

  const OptionMap metadata_;
  const BlockCodec codec_;
  std::string sync_;
  Buffer block_;
  Buffer packed_;
  size_t block_records_ = 0;
};

class ContainerEncoder final : public FileEncoder {
 public:
  ContainerEncoder(const AvroOptions& options, const Format& format)
      : writer_(options.schema, format.columns),
        blocks_({{"avro.schema", writer_.schema().text()}, {"avro.codec", options.codec}}) {}

  void Write(const ChangeBatch& batch, Buffer& out) override {
    const Column rows = RecordWriter::AsRows(batch);
    for (size_t row = 0; row < batch.rows; ++row) {
      writer_.Write(rows, row, blocks_.block());
      blocks_.FinishRecord(out);
    }
  }

  void Flush(Buffer& out) override { blocks_.Flush(out); }
  size_t HeldBytes() const override { return blocks_.HeldBytes(); }

 private:
  const RecordWriter writer_;
  BlockWriter blocks_;
};

}  // namespace

std::unique_ptr<FileDecoder> MakeContainerDecoder(const AvroOptions& options, const Projection& projection,
                                                  InputFile file, FilePosition from) {
  return std::make_unique<ContainerDecoder>(options, projection, std::move(file), from);
}

Schema ReadContainerSchema(InputFile file) { return ContainerDecoder({}, {}, std::move(file), {}).TakeSchema(); }

std::unique_ptr<FileEncoder> MakeContainerEncoder(const AvroOptions& options, const Format& format) {
  return std::make_unique<ContainerEncoder>(options, format);
}

void ForEachRecord(InputFile file, size_t max_block_bytes, const std::function<void(const Node&, Input&)>& read) {
  ContainerDecoder({}, {.max_record_bytes = max_block_bytes}, std::move(file), {}).ForEachRecord(read);
}

std::string MakeContainer(OptionMap metadata, std::span<const std::string> records) {
  metadata["avro.codec"] = "deflate";
  BlockWriter blocks(std::move(metadata));
  Buffer out;
  for (const std::string& record : records) {
    blocks.block().Append(record);
    blocks.FinishRecord(out);
  }
  blocks.Flush(out);
  return std::string(out.view());
}

}  // namespace millrace::connectors::avro
