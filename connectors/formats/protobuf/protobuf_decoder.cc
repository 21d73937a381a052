#include <fmt/format.h>

#include "connectors/formats/map_keys.h"
#include "connectors/formats/protobuf/message_type.h"
#include "connectors/formats/protobuf/protobuf.h"
#include "connectors/formats/row_builder.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"

namespace millrace::connectors {
namespace protobuf {
namespace {

using FieldType = gpb::FieldDescriptor;
using gpb::Reflection;

// A field's only value, or one of a repeated field.
struct Value {
  static constexpr int kOnly = -1;

  template <auto kGet, auto kGetRepeated>
  decltype(auto) Get() const {
    const Reflection& reflection = *message.GetReflection();
    return index == kOnly ? (reflection.*kGet)(message, field) : (reflection.*kGetRepeated)(message, field, index);
  }

  const gpb::Message& message;
  const FieldType* field;
  int index = kOnly;
};

void AppendNumber(int64_t value, Column& out) {
  VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(value)); });
}

class MessageDecoder final : public Decoder {
 public:
  MessageDecoder(const ProtobufOptions& options, const Projection& projection)
      : options_(options),
        columns_(options.type->Bind(projection.columns)),
        message_(options.type->New()),
        builder_(projection, options.ignore_parse_errors) {}

  Decoded Decode(std::span<const Message> messages) override {
    return builder_.Build(messages, [this](Message bytes) {
      if (IsAbsent(bytes)) return;
      if (!message_->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
        throw Error(Fault::kData, fmt::format("the record is not a protobuf message {}: {}", options_.type->name(),
                                              Sample(bytes, 40)));
      }
      for (size_t i = 0; i < columns_.size(); ++i) ReadField(*message_, columns_[i], builder_.column(i));
      builder_.FinishRow();
    });
  }

 private:
  void ReadField(const gpb::Message& message, const Binding& binding, Column& out) {
    const Reflection& reflection = *message.GetReflection();
    const FieldType* field = binding.field;
    if (!field->is_repeated()) {
      const bool is_absent = field->has_presence() && !reflection.HasField(message, field) && !options_.reads_defaults;
      return is_absent ? out.AppendNull() : ReadValue({message, field}, binding, out);
    }
    const int size = reflection.FieldSize(message, field);
    if (size == 0 && !options_.reads_defaults) return out.AppendNull();
    for (int i = 0; i < size; ++i) {
      if (!field->is_map()) {
        ReadValue({message, field, i}, binding, out.mutable_child(0));
        continue;
      }
      const gpb::Message& entry = reflection.GetRepeatedMessage(message, field, i);
      for (const size_t side : {0, 1}) {
        ReadValue({entry, binding.children[side].field}, binding.children[side], out.mutable_child(side));
      }
    }
    if (field->is_map() && out.child(0).layout() == Layout::kBytes) {
      FinishMap(out);
    } else {
      out.FinishList();
    }
  }

  void ReadValue(Value value, const Binding& binding, Column& out) {
    switch (value.field->cpp_type()) {
      case FieldType::CPPTYPE_INT32:
        return AppendNumber(value.Get<&Reflection::GetInt32, &Reflection::GetRepeatedInt32>(), out);
      case FieldType::CPPTYPE_UINT32:
        return AppendNumber(value.Get<&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32>(), out);
      case FieldType::CPPTYPE_INT64:
        return AppendNumber(value.Get<&Reflection::GetInt64, &Reflection::GetRepeatedInt64>(), out);
      case FieldType::CPPTYPE_UINT64:
        return out.Append<uint64_t>(value.Get<&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64>());
      case FieldType::CPPTYPE_FLOAT:
        return out.Append<float>(value.Get<&Reflection::GetFloat, &Reflection::GetRepeatedFloat>());
      case FieldType::CPPTYPE_DOUBLE:
        return out.Append<double>(value.Get<&Reflection::GetDouble, &Reflection::GetRepeatedDouble>());
      case FieldType::CPPTYPE_BOOL:
        return out.Append<uint8_t>(value.Get<&Reflection::GetBool, &Reflection::GetRepeatedBool>());
      case FieldType::CPPTYPE_ENUM:
        return ReadEnum(value, out);
      case FieldType::CPPTYPE_STRING:
        return ReadString(value, out);
      default:
        return ReadNested(value, binding, out);
    }
  }

  static void ReadEnum(Value value, Column& out) {
    const int number = value.Get<&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue>();
    if (!out.type().IsString()) return AppendNumber(number, out);
    const gpb::EnumValueDescriptor* symbol = value.field->enum_type()->FindValueByNumber(number);
    out.AppendBytes(symbol != nullptr ? std::string_view(symbol->name()) : "UNRECOGNIZED");
  }

  void ReadString(Value value, Column& out) {
    const Reflection& reflection = *value.message.GetReflection();
    const std::string& bytes =
        value.index == Value::kOnly
            ? reflection.GetStringReference(value.message, value.field, &scratch_)
            : reflection.GetRepeatedStringReference(value.message, value.field, value.index, &scratch_);
    if (out.type().IsBinary()) return out.AppendBytes(bytes);
    utf8::AppendRepaired(bytes, out.mutable_data());
    out.FinishBytes();
  }

  void ReadNested(Value value, const Binding& binding, Column& out) {
    const Reflection& outer = *value.message.GetReflection();
    const gpb::Message& message = value.index == Value::kOnly
                                      ? outer.GetMessage(value.message, value.field)
                                      : outer.GetRepeatedMessage(value.message, value.field, value.index);
    if (out.type().IsTimestamp()) {
      const gpb::Descriptor& type = *message.GetDescriptor();
      const Timestamp time{message.GetReflection()->GetInt64(message, type.field(0)),
                           message.GetReflection()->GetInt32(message, type.field(1))};
      return AppendTimestamp(time.Truncated(out.type().precision()), out);
    }
    for (size_t i = 0; i < binding.children.size(); ++i) ReadField(message, binding.children[i], out.mutable_child(i));
    out.FinishRow();
  }

  const ProtobufOptions options_;
  const std::vector<Binding> columns_;
  const std::unique_ptr<gpb::Message> message_;
  RowBuilder builder_;
  std::string scratch_;
};

}  // namespace
}  // namespace protobuf

std::unique_ptr<Decoder> MakeDecoder(const ProtobufOptions& options, const Format&, const Projection& projection) {
  return std::make_unique<protobuf::MessageDecoder>(options, projection);
}

}  // namespace millrace::connectors
