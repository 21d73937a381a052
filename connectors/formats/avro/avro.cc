#include "connectors/formats/avro/avro.h"

#include "connectors/formats/avro/json_encoding.h"
#include "connectors/formats/avro/record_reader.h"
#include "connectors/formats/avro/record_writer.h"

namespace millrace::connectors {
namespace avro {
namespace {

class MessageDecoder final : public Decoder {
 public:
  MessageDecoder(const AvroOptions& options, const Projection& projection)
      : options_(options),
        record_(ResolveForReading(*options.schema, nullptr, projection.columns)),
        builder_(projection, false) {}

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message message) {
      if (IsAbsent(message)) return;
      try {
        ReadMessage(record_, options_.json_encoding ? AsBinary(message) : message, builder_);
      } catch (const Error& error) {
        throw Error(error.fault(), error.what(), Diagnose(message));
      }
    });
  }

 private:
  std::string_view AsBinary(Message message) try {
    const std::optional<json::Tree> tree = json::Tree::Parse(message);
    if (!tree) Input::Fail("it is not JSON");
    binary_.Clear();
    JsonToBinary(*tree, options_.schema->root(), binary_);
    return binary_.view();
  } catch (const Malformed& malformed) {
    throw NotAvro(malformed, message);
  }

  static std::string Diagnose(Message message) {
    if (message.starts_with(std::string_view("\0\0", 2))) {
      return "it may begin with the id of a schema: try the avro-confluent format";
    }
    return "a message does not bring its schema: the columns must match the writer's fields in order, type and "
           "NOT NULL, or the option 'avro.schema' must give them";
  }

  const AvroOptions options_;
  const Step record_;
  RowBuilder builder_;
  Buffer binary_;
};

class MessageEncoder final : public Encoder {
 public:
  MessageEncoder(const AvroOptions& options, const Format& format)
      : json_encoding_(options.json_encoding), writer_(options.schema, format.columns) {}

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    const Column rows = RecordWriter::AsRows(batch);
    for (size_t row = 0; row < batch.rows; ++row) {
      writer_.Write(rows, row, json_encoding_ ? binary_ : out.bytes());
      if (json_encoding_) {
        Input in(binary_.view());
        BinaryToJson(in, writer_.schema().root(), out.bytes());
        binary_.Clear();
      }
      out.Finish();
    }
  }

 private:
  const bool json_encoding_;
  const RecordWriter writer_;
  Buffer binary_;
};

}  // namespace
}  // namespace avro

std::unique_ptr<Decoder> MakeDecoder(const AvroOptions& options, const Format&, const Projection& projection) {
  return std::make_unique<avro::MessageDecoder>(options, projection);
}

std::unique_ptr<Encoder> MakeEncoder(const AvroOptions& options, const Format& format) {
  return std::make_unique<avro::MessageEncoder>(options, format);
}

}  // namespace millrace::connectors
