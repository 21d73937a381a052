#include "connectors/jar/jar_format.h"

#include "connectors/jar/jar_part.h"
#include "connectors/jar/jar_table.h"

namespace millrace::connectors {
namespace {

// The job manager makes decoders and encoders too, to check them, and has no helper for them.
class LazyJarPart {
 public:
  LazyJarPart(JarPart::Kind kind, const JarFormatOptions& options, const Format& format, const Projection& projection)
      : opening_{.kind = kind,
                 .identifier = format.name,
                 .table = {.columns = format.columns},
                 .options = options.values,
                 .columns = projection.columns,
                 .metadata = projection.metadata} {}

  const JarPart& Get() { return part_ ? *part_ : part_.emplace(functions::TaskHelpers::OfThisThread(), opening_); }

 private:
  JarPart::Opening opening_;
  std::optional<JarPart> part_;
};

class JarDecoder final : public Decoder {
 public:
  JarDecoder(const JarFormatOptions& options, const Format& format, const Projection& projection)
      : part_(JarPart::Kind::kDecoder, options, format, projection), types_(TypesOf(projection.columns)) {
    for (const Field& field : projection.metadata) types_.push_back(field.type);
  }

  Decoded Decode(std::span<const Message> messages) override {
    Column bytes(Type::Bytes());
    for (const Message message : messages) {
      if (IsAbsent(message)) {
        bytes.AppendNull();
      } else {
        bytes.AppendBytes(message);
      }
    }
    const JarPart& part = part_.Get();
    AppendJarRows({{Share(std::move(bytes))}, messages.size()}, part.Begin(JarPart::Step::kRows));
    ByteReader reply = part.Call();
    Decoded decoded;
    for (uint32_t message = 0; message < messages.size(); ++message) {
      decoded.ends.push_back(static_cast<uint32_t>(reply.ReadVarint()));
      const std::string_view failure = reply.ReadSized();
      if (!failure.empty()) decoded.rejected.push_back({message, Error(Fault::kData, std::string(failure))});
    }
    decoded.changes = ReadJarRows(reply, types_);
    return decoded;
  }

 private:
  LazyJarPart part_;
  std::vector<Type> types_;
};

class JarEncoder final : public Encoder {
 public:
  JarEncoder(const JarFormatOptions& options, const Format& format)
      : part_(JarPart::Kind::kEncoder, options, format, {.columns = format.columns}) {}

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    const JarPart& part = part_.Get();
    AppendJarRows(batch, part.Begin(JarPart::Step::kRows));
    ByteReader reply = part.Call();
    Column messages(Type::Bytes());
    functions::ReadWireColumn(reply, batch.rows, messages);
    for (size_t row = 0; row < batch.rows; ++row) {
      if (messages.IsNull(row)) {
        out.AddAbsent();
      } else {
        out.bytes().Append(messages.GetBytes(row));
        out.Finish();
      }
    }
  }

 private:
  LazyJarPart part_;
};

}  // namespace

void ReadJarFormat(std::string_view description, Options& options, Format& format) {
  JarDescription described = JarDescription::Parse(description);
  format.changes = described.changes;
  format.metadata = std::move(described.metadata);
  format.options = JarFormatOptions{ReadJarOptions(options, format.prefix)};
}

std::unique_ptr<Decoder> MakeDecoder(const JarFormatOptions& options, const Format& format,
                                     const Projection& projection) {
  return std::make_unique<JarDecoder>(options, format, projection);
}

std::unique_ptr<Encoder> MakeEncoder(const JarFormatOptions& options, const Format& format) {
  return std::make_unique<JarEncoder>(options, format);
}

}  // namespace millrace::connectors
