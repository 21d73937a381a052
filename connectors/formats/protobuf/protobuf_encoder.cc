#include <fmt/format.h>

#include "connectors/formats/protobuf/message_type.h"
#include "connectors/formats/protobuf/protobuf.h"
#include "core/time/datetime.h"

namespace millrace::connectors {
namespace protobuf {
namespace {

using FieldType = gpb::FieldDescriptor;
using gpb::Reflection;

// Reflection::SetString is overloaded.
constexpr void (Reflection::*kSetString)(gpb::Message*, const FieldType*, std::string) const = &Reflection::SetString;

// Sets a field, or adds to a repeated one.
template <auto kSet, auto kAdd, typename T>
void Put(gpb::Message& message, const FieldType* field, T value) {
  (message.GetReflection()->*(field->is_repeated() ? kAdd : kSet))(&message, field, std::move(value));
}

template <typename T>
T NumberAt(const Column& column, size_t row) {
  if (column.IsNull(row)) return 0;
  return VisitFixedWidth(column.layout(), [&]<typename Held>(Held) { return static_cast<T>(column.Get<Held>(row)); });
}

[[noreturn]] void CannotHold(const Binding& binding, std::string_view value) {
  throw Error(Fault::kData, fmt::format("column {}: the protobuf field {} cannot hold {}",
                                        QuoteIdentifier(binding.path), binding.field->full_name(), value));
}

// An INT column has the bits of an unsigned field, as in Java. A BIGINT has its value.
template <typename T>
T Narrowed(const Binding& binding, const Column& column, size_t row) {
  const auto value = NumberAt<int64_t>(column, row);
  if (column.layout() == Layout::kInt64 && static_cast<T>(value) != value) CannotHold(binding, std::to_string(value));
  return static_cast<T>(value);
}

class MessageEncoder final : public Encoder {
 public:
  MessageEncoder(const ProtobufOptions& options, const Format& format)
      : options_(options), columns_(options.type->Bind(format.columns)), message_(options.type->New()) {}

  void Encode(const ChangeBatch& batch, EncodedMessages& out) override {
    for (size_t row = 0; row < batch.rows; ++row) {
      message_->Clear();
      for (size_t i = 0; i < columns_.size(); ++i) WriteField(columns_[i], *batch.columns[i], row, *message_);
      if (!message_->IsInitialized()) {
        throw Error(Fault::kData, "a required protobuf field is NULL: " + message_->InitializationErrorString());
      }
      char* bytes = out.bytes().Extend(message_->ByteSizeLong());
      std::ignore = message_->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes));
      out.Finish();
    }
  }

 private:
  void WriteField(const Binding& binding, const Column& column, size_t row, gpb::Message& message) const {
    if (column.IsNull(row)) return;
    if (!binding.field->is_repeated()) return WriteValue(binding, column, row, message);
    for (uint32_t item = column.offsets()[row]; item < column.offsets()[row + 1]; ++item) {
      if (!binding.field->is_map()) {
        WriteValue(binding, column.child(0), item, message);
        continue;
      }
      gpb::Message& entry = *message.GetReflection()->AddMessage(&message, binding.field);
      for (const size_t side : {0, 1}) WriteValue(binding.children[side], column.child(side), item, entry);
    }
  }

  // Collections have no NULL, so one in them is written as the default of its type.
  void WriteValue(const Binding& binding, const Column& column, size_t row, gpb::Message& to) const {
    const FieldType* field = binding.field;
    switch (field->cpp_type()) {
      case FieldType::CPPTYPE_INT32:
        return Put<&Reflection::SetInt32, &Reflection::AddInt32>(to, field, Narrowed<int32_t>(binding, column, row));
      case FieldType::CPPTYPE_UINT32:
        return Put<&Reflection::SetUInt32, &Reflection::AddUInt32>(to, field, Narrowed<uint32_t>(binding, column, row));
      case FieldType::CPPTYPE_INT64:
        return Put<&Reflection::SetInt64, &Reflection::AddInt64>(to, field, NumberAt<int64_t>(column, row));
      case FieldType::CPPTYPE_UINT64:
        return Put<&Reflection::SetUInt64, &Reflection::AddUInt64>(to, field, NumberAt<uint64_t>(column, row));
      case FieldType::CPPTYPE_FLOAT:
        return Put<&Reflection::SetFloat, &Reflection::AddFloat>(to, field, NumberAt<float>(column, row));
      case FieldType::CPPTYPE_DOUBLE:
        return Put<&Reflection::SetDouble, &Reflection::AddDouble>(to, field, NumberAt<double>(column, row));
      case FieldType::CPPTYPE_BOOL:
        return Put<&Reflection::SetBool, &Reflection::AddBool>(to, field, NumberAt<bool>(column, row));
      case FieldType::CPPTYPE_ENUM:
        return Put<&Reflection::SetEnum, &Reflection::AddEnum>(to, field, SymbolAt(binding, column, row));
      case FieldType::CPPTYPE_STRING:
        return Put<kSetString, &Reflection::AddString>(
            to, field,
            column.IsNull(row) && binding.type.IsString() ? options_.null_string : std::string(column.GetBytes(row)));
      default:
        return WriteNested(binding, column, row, to);
    }
  }

  static const gpb::EnumValueDescriptor* SymbolAt(const Binding& binding, const Column& column, size_t row) {
    const gpb::EnumDescriptor& symbols = *binding.field->enum_type();
    if (column.IsNull(row)) return symbols.value(0);
    const bool by_name = binding.type.IsString();
    const auto* symbol = by_name ? symbols.FindValueByName(std::string(column.GetBytes(row)))
                                 : symbols.FindValueByNumber(Narrowed<int32_t>(binding, column, row));
    if (symbol != nullptr) return symbol;
    CannotHold(binding, by_name ? Sample(column.GetBytes(row)) : std::to_string(NumberAt<int64_t>(column, row)));
  }

  void WriteNested(const Binding& binding, const Column& column, size_t row, gpb::Message& parent) const {
    const Reflection& outer = *parent.GetReflection();
    gpb::Message& message = binding.field->is_repeated() ? *outer.AddMessage(&parent, binding.field)
                                                         : *outer.MutableMessage(&parent, binding.field);
    if (binding.type.IsTimestamp() && !column.IsNull(row)) {
      const Timestamp time = GetTimestamp(column, row);
      message.GetReflection()->SetInt64(&message, message.GetDescriptor()->field(0), time.seconds);
      message.GetReflection()->SetInt32(&message, message.GetDescriptor()->field(1), time.nanos);
    }
    for (size_t i = 0; i < binding.children.size(); ++i) WriteField(binding.children[i], column.child(i), row, message);
  }

  const ProtobufOptions options_;
  const std::vector<Binding> columns_;
  const std::unique_ptr<gpb::Message> message_;
};

}  // namespace
}  // namespace protobuf

std::unique_ptr<Encoder> MakeEncoder(const ProtobufOptions& options, const Format& format) {
  return std::make_unique<protobuf::MessageEncoder>(options, format);
}

}  // namespace millrace::connectors
