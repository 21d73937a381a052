#include <fmt/format.h>

#include <map>

#include "connectors/formats/avro/avro.h"
#include "connectors/formats/avro/record_reader.h"
#include "connectors/formats/avro/record_writer.h"
#include "connectors/formats/avro/registry.h"

namespace millrace::connectors {
namespace avro {
namespace {

constexpr size_t kFrameBytes = 5;
constexpr size_t kMostSchemas = 1000;
// A replica of the registry may lag, so a missing schema is asked for again after this time.
constexpr Millis kMissingFor = 1s;

class FramedDecoder final : public Decoder {
 public:
  FramedDecoder(const ConfluentOptions& options, const Projection& projection)
      : reader_(options.schema),
        columns_(projection.columns),
        registry_(options.registry),
        builder_(projection, false) {}

  void Check() override { registry_.Answers(); }

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message message) {
      if (IsAbsent(message)) return;
      if (message.size() < kFrameBytes || message[0] != 0) {
        throw Error(Fault::kData, "the message does not begin with the id of an Avro schema: " + Sample(message, 40),
                    "for Avro without a registry, use the avro format");
      }
      const auto id = static_cast<int32_t>(__builtin_bswap32(ByteReader(message.substr(1)).ReadFixed<uint32_t>()));
      if (last_ == nullptr || id != last_id_) Switch(id);
      ReadMessage(*last_, message.substr(kFrameBytes), builder_);
    });
  }

 private:
  struct Writer {
    std::optional<Schema> schema;
    Step record;
    std::optional<Error> failure;
    SteadyTime forget_at = SteadyTime::Never();
  };

  void Switch(int32_t id) {
    last_ = nullptr;
    auto known = writers_.find(id);
    if (known == writers_.end() || (known->second.failure && SteadyTime::Now() >= known->second.forget_at)) {
      if (writers_.size() >= kMostSchemas) writers_.clear();
      Writer loaded = Load(id);
      writers_.erase(id);
      known = writers_.emplace(id, std::move(loaded)).first;
    }
    if (known->second.failure) throw *known->second.failure;
    last_ = &known->second.record;
    last_id_ = id;
  }

  Writer Load(int32_t id) {
    Writer writer;
    try {
      writer.schema.emplace(registry_.Fetch(id));
      writer.record = ResolveForReading(*writer.schema, reader_.get(), columns_);
    } catch (const Error& error) {
      if (error.fault() != Fault::kData) throw;
      writer.failure = writer.schema ? error.Within(fmt::format("schema {}", id)) : error;
      if (!writer.schema) writer.forget_at = SteadyTime::Now() + kMissingFor;
    }
    return writer;
  }

  const std::shared_ptr<const Schema> reader_;
  const std::vector<Field> columns_;
  Registry registry_;
  RowBuilder builder_;
  std::map<int32_t, Writer> writers_;
  const Step* last_ = nullptr;
  int32_t last_id_ = 0;
};

class FramedEncoder final : public Encoder {
 public:
  FramedEncoder(const ConfluentOptions& options, const Format& format)
      : options_(options), registry_(options.registry), writer_(options.schema, format.columns) {}

  void Check() override {
    if (registry_.Answers()) Identify();
  }

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    if (!id_) Identify();
    const Column rows = RecordWriter::AsRows(batch);
    for (size_t row = 0; row < batch.rows; ++row) {
      out.bytes().Append('\0');
      out.bytes().AppendFixed(__builtin_bswap32(*id_));
      writer_.Write(rows, row, out.bytes());
      out.Finish();
    }
  }

 private:
  void Identify() { id_ = registry_.Identify(options_.subject, writer_.schema(), options_.registers); }

  const ConfluentOptions options_;
  Registry registry_;
  const RecordWriter writer_;
  std::optional<int32_t> id_;
};

}  // namespace
}  // namespace avro

std::unique_ptr<Decoder> MakeDecoder(const ConfluentOptions& options, const Format&, const Projection& projection) {
  return std::make_unique<avro::FramedDecoder>(options, projection);
}

std::unique_ptr<Encoder> MakeEncoder(const ConfluentOptions& options, const Format& format) {
  return std::make_unique<avro::FramedEncoder>(options, format);
}

}  // namespace millrace::connectors
