#include "connectors/formats/file_codec.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/avro/container.h"
#include "connectors/formats/columnar/columnar.h"
#include "connectors/formats/csv/csv_syntax.h"
#include "connectors/support/fields.h"
#include "core/log.h"

namespace millrace::connectors {
namespace {

constexpr size_t kNone = std::string_view::npos;

// A file that is given by mistake would otherwise fail with a sample of its bytes, or be read as nonsense.
void RejectBinaryFile(std::string_view start, std::string_view format) {
  struct Signature {
    std::string_view magic, what, hint;
  };
  static constexpr Signature kSignatures[] = {
      {"\x1F\x8B", "compressed with gzip", "give it a name that ends in .gz"},
      {"PK\x03\x04", "a zip archive or a spreadsheet", "unpack it, or export it as text"},
      {"Obj\x01", "an Avro container", "set 'format' = 'avro'"},
  };
  if (const std::optional<std::string_view> actual = columnar::FormatStartingWith(start)) {
    throw Error(Fault::kData, fmt::format("the file is in the {} format, and is not {} text", *actual, format),
                fmt::format("set 'format' = '{}'", *actual));
  }
  for (const Signature& signature : kSignatures) {
    if (!start.starts_with(signature.magic)) continue;
    throw Error(Fault::kData, fmt::format("the file is {}, not {} text", signature.what, format),
                std::string(signature.hint));
  }
}

class LineDecoder final : public FileDecoder {
 public:
  LineDecoder(const Format& format, const Projection& projection, InputFile file, FilePosition from)
      : file_(std::move(file)),
        decoder_(MakeDecoder(format, projection)),
        max_record_bytes_(projection.max_record_bytes),
        lines_(from.records) {
    const auto* raw = std::get_if<RawOptions>(&format.options);
    if (raw == nullptr || (raw->charset.empty() && format.columns[0].type.IsString())) file_.ReadAsText();
    if (raw == nullptr) {
      RejectBinaryFile(file_.window(), format.name);
      const size_t end = file_.window().find('\r');
      if (end != kNone && end + 1 < file_.window().size() && file_.window().find('\n') == kNone) line_break_ = '\r';
    }
    if (const auto* csv = std::get_if<CsvOptions>(&format.options)) {
      csv_.emplace(*csv);
      skip_header_ = csv->ignore_first_line && from.offset == 0;
      if (skip_header_) columns_ = format.columns;
    }
    file_.SkipTo(from.offset);
  }

  FileRows Read(size_t max_rows) override {
    if (!HasUndecoded()) {
      records_.clear();
      starts_.clear();
      decoded_ = 0;
      // Filling moves the window, so it must wait until the records in it have been decoded.
      for (TakeRecords(max_rows); records_.empty() && !Finished(); TakeRecords(max_rows)) Fill();
    }
    const size_t first = decoded_;
    Decoded decoded = decoder_->Decode(std::span(records_).subspan(first));
    decoded_ += decoded.ends.size();
    FileRows rows{.changes = std::move(decoded.changes), .tolerated = decoded.tolerated, .finished = Finished()};
    for (auto& [index, error] : decoded.rejected) {
      rows.bad.push_back({"line", starts_[first + index].records + 1, records_[first + index], std::move(error)});
    }
    return rows;
  }

  FilePosition position() const override {
    return HasUndecoded() ? starts_[decoded_] : FilePosition{file_.offset(), lines_};
  }

 private:
  bool HasUndecoded() const { return decoded_ < records_.size(); }
  bool Finished() const { return at_end_ && file_.window().empty() && !HasUndecoded(); }

  void Fill() {
    CheckLength(file_.window());
    at_end_ = !file_.Fill();
  }

  void CheckLength(std::string_view record) const {
    if (record.size() <= max_record_bytes_) return;
    throw Error(
        Fault::kData,
        fmt::format("line {}: the record is longer than {} MiB: {}", lines_ + 1, max_record_bytes_ >> 20,
                    Sample(record)),
        fmt::format("{}{}",
                    csv_ ? "look for a quote that is never closed" : "each record must stand on a line of its own",
                    HowToRaise(max_record_bytes_)));
  }

  void TakeRecords(size_t max_records) {
    while (records_.size() < max_records && !file_.window().empty()) {
      const std::string_view text = file_.window();
      size_t end = csv_ ? csv_->FindRecordEnd(text) : text.find(line_break_);
      // A CR at the edge of the window may be the first half of a CRLF.
      if (!at_end_ && (end == kNone || (end + 1 == text.size() && text[end] == '\r'))) return;
      // A quote that is never closed spoils only its own line, so that ignore-parse-errors can go on from the next.
      if (end == kNone) end = csv_ && csv_->EndsInsideQuotes(text) ? text.find_first_of("\r\n") : kNone;
      end = std::min(end, text.size());
      const size_t next = std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size());
      AddRecord(text.substr(0, end));
      file_.Consume(next);
    }
  }

  void AddRecord(std::string_view record) {
    CheckLength(record);
    const FilePosition start{file_.offset(), lines_++};
    if (csv_) {
      for (size_t at = 0; (at = record.find(line_break_, at)) != kNone; ++at) ++lines_;
      if (skip_header_) {
        skip_header_ = record.empty() || csv_->IsComment(record);
        if (!skip_header_) CheckHeader(record);
        return;
      }
      if (record.empty()) record = "\n";  // A blank line may be a value, which an empty message never is.
    } else if (record.ends_with('\r')) {
      record.remove_suffix(1);
    }
    records_.push_back(record);
    starts_.push_back(start);
  }

  // Columns of one type that have changed places would be misread without any error.
  void CheckHeader(std::string_view header) try {
    const std::vector<std::string_view>& names = csv_->Split(header);
    for (uint32_t i = 0; i < names.size(); ++i) {
      const uint32_t place = FindField(columns_, names[i]).value_or(i);
      if (place == i) continue;
      return log::Warning(
          "{}: the header has {} as field {}, but it is column {} of the table, and CSV is read by position",
          file_.path(), QuoteIdentifier(names[i]), i + 1, place + 1);
    }
  } catch (const Error&) {  // A first line may be anything.
    return;
  }

  InputFile file_;
  std::vector<Field> columns_;
  std::unique_ptr<Decoder> decoder_;
  const size_t max_record_bytes_;
  std::optional<CsvSyntax> csv_;
  char line_break_ = '\n';
  bool skip_header_ = false;
  bool at_end_ = false;
  uint64_t lines_;
  std::vector<Message> records_;
  std::vector<FilePosition> starts_;  // Of each record.
  size_t decoded_ = 0;                // The records from here on did not fit in the last batch.
};

class LineEncoder final : public FileEncoder {
 public:
  explicit LineEncoder(const Format& format) : encoder_(MakeEncoder(format)) {}

  void Write(const ChangeBatch& batch, Buffer& out) override {
    EncodedMessages messages;
    encoder_->Encode(batch, messages);
    for (size_t row = 0; row < messages.size(); ++row) {
      out.Append(messages[row]);
      out.Append('\n');
    }
  }

 private:
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace

std::unique_ptr<FileDecoder> MakeFileDecoder(const Format& format, const Projection& projection, InputFile file,
                                             FilePosition from) {
  if (const auto* options = std::get_if<AvroOptions>(&format.options)) {
    return avro::MakeContainerDecoder(*options, projection, std::move(file), from);
  }
  return std::make_unique<LineDecoder>(format, projection, std::move(file), from);
}

std::unique_ptr<FileEncoder> MakeFileEncoder(const Format& format, size_t memory_bytes) {
  if (format.IsColumnar()) return columnar::MakeColumnarEncoder(format, memory_bytes);
  if (const auto* options = std::get_if<AvroOptions>(&format.options)) {
    return avro::MakeContainerEncoder(*options, format);
  }
  return std::make_unique<LineEncoder>(format);
}

}  // namespace millrace::connectors
