#include "connectors/formats/raw/raw.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/row_builder.h"
#include "core/text/charset.h"
#include "core/text/utf8.h"

namespace millrace::connectors {
namespace {

// What both directions need.
class RawCodec {
 protected:
  RawCodec(const RawOptions& options, const Format& format) : column_(format.columns[0]), options_(options) {
    if (!options.charset.empty()) charset_.emplace(options.charset);
    if (charset_) {
      charset_->Encode(options.line_delimiter, delimiter_);
    } else {
      delimiter_.Append(options.line_delimiter);
    }
    if (column_.type.layout() != Layout::kBytes) {
      width_ = VisitFixedWidth(column_.type.layout(), [](auto value) { return sizeof(value); });
    }
  }

  void CopyNumber(const char* from, char* to) const {
    if (options_.big_endian) {
      std::reverse_copy(from, from + width_, to);
    } else {
      std::copy_n(from, width_, to);
    }
  }

  const Field column_;
  const RawOptions options_;
  std::optional<Charset> charset_;
  Buffer delimiter_;
  size_t width_ = 0;
};

class RawDecoder final : public Decoder, RawCodec {
 public:
  RawDecoder(const RawOptions& options, const Format& format, const Projection& projection)
      : RawCodec(options, format), wanted_(!projection.columns.empty()), builder_(projection, false) {}

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message message) {
      if (delimiter_.size() == 0) return ReadRow(message);
      while (!message.empty()) {
        const size_t end = std::min(message.find(delimiter_.view()), message.size());
        ReadRow(message.substr(0, end));
        message.remove_prefix(std::min(end + delimiter_.size(), message.size()));
      }
    });
  }

 private:
  void ReadRow(Message bytes) {
    if (wanted_ && !IsAbsent(bytes)) ReadValue(bytes, builder_.column(0));
    builder_.FinishRow();
  }

  void ReadValue(std::string_view bytes, Column& out) {
    if (column_.type.IsBinary()) return out.AppendBytes(bytes);
    if (column_.type.IsString()) {
      if (charset_) {
        charset_->Decode(bytes, out.mutable_data());
      } else {
        utf8::AppendRepaired(bytes, out.mutable_data());
      }
      return out.FinishBytes();
    }
    if (bytes.size() != width_) {
      throw Error(Fault::kData,
                  fmt::format("column {}: a raw {} has {} bytes, but '{}' has {}", QuoteIdentifier(column_.name),
                              column_.type.Nullable().ToString(), width_, Sample(bytes), bytes.size()),
                  "for a number that is written as text, use the csv format");
    }
    if (column_.type.kind() == TypeKind::kBoolean) return out.Append<uint8_t>(bytes[0] != 0);
    VisitFixedWidth(out.layout(),
                    [&]<typename T>(T) { CopyNumber(bytes.data(), reinterpret_cast<char*>(out.Extend<T>(1))); });
  }

  const bool wanted_;
  RowBuilder builder_;
};

class RawEncoder final : public Encoder, RawCodec {
 public:
  RawEncoder(const RawOptions& options, const Format& format) : RawCodec(options, format) {}

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    const Column& column = *batch.columns[0];
    for (size_t row = 0; row < batch.rows; ++row) {
      if (column.IsNull(row)) {
        out.AddAbsent();
        continue;
      }
      if (width_ > 0) {
        CopyNumber(column.data().data() + row * width_, out.bytes().Extend(width_));
      } else if (charset_ && column_.type.IsString()) {
        charset_->Encode(column.GetBytes(row), out.bytes());
      } else {
        out.bytes().Append(column.GetBytes(row));
      }
      out.bytes().Append(delimiter_.view());
      out.Finish();
    }
  }
};

}  // namespace

std::unique_ptr<Decoder> MakeDecoder(const RawOptions& options, const Format& format, const Projection& projection) {
  return std::make_unique<RawDecoder>(options, format, projection);
}

std::unique_ptr<Encoder> MakeEncoder(const RawOptions& options, const Format& format) {
  return std::make_unique<RawEncoder>(options, format);
}

}  // namespace millrace::connectors
