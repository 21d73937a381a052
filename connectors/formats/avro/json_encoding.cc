#include "connectors/formats/avro/json_encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "connectors/formats/json/json_text.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"

namespace millrace::connectors::avro {
namespace {

using json::Tree;

class BinaryWriter {
 public:
  BinaryWriter(bool names_branches, Buffer& out) : names_branches_(names_branches), out_(out) {}

  void Write(const Tree& value, const Node& type) {
    if (!TryWrite(value, type)) Input::Fail(fmt::format("{} is not a {}", Sample(value.ToString()), type.ToString()));
  }

 private:
  bool TryWrite(const Tree& value, const Node& type) {
    switch (type.kind) {
      case Kind::kNull:
        return value.kind == Tree::Kind::kNull;
      case Kind::kBoolean:
        out_.Append(static_cast<char>(value.text == "true"));
        return value.kind == Tree::Kind::kBoolean;
      case Kind::kInt:
        return WriteLong(ParseInteger<int32_t>(value.text));
      case Kind::kLong:
        return WriteLong(ParseInteger<int64_t>(value.text));
      case Kind::kFloat:
        return WriteFixed(ParseFloat(value.text));
      case Kind::kDouble:
        return WriteFixed(ParseDouble(value.text));
      case Kind::kRecord:
        return value.kind == Tree::Kind::kObject && WriteRecord(value, type);
      case Kind::kArray:
      case Kind::kMap:
        return WriteCollection(value, type);
      case Kind::kUnion:
        return WriteUnion(value, type);
      default:
        return value.kind == Tree::Kind::kString && WriteText(value.text, type);
    }
  }

  bool WriteLong(std::optional<int64_t> value) {
    AppendLong(value.value_or(0), out_);
    return value.has_value();
  }

  template <typename T>
  bool WriteFixed(std::optional<T> value) {
    out_.AppendFixed(value.value_or(0));
    return value.has_value();
  }

  bool WriteText(std::string_view text, const Node& type) {
    if (type.kind == Kind::kEnum) {
      const auto symbol = std::find(type.symbols.begin(), type.symbols.end(), text);
      return symbol != type.symbols.end() && WriteLong(symbol - type.symbols.begin());
    }
    if (type.kind == Kind::kString) {
      AppendSizedBytes(text, out_);
      return true;
    }
    // Each character stands for the byte with its number.
    const size_t size = utf8::CountCodePoints(text);
    if (type.kind == Kind::kBytes) WriteLong(size);
    for (size_t at = 0; at < text.size();) out_.Append(static_cast<char>(utf8::Decode(text, at)));
    return type.kind == Kind::kBytes || size == type.size;
  }

  bool WriteRecord(const Tree& value, const Node& type) {
    for (const Member& field : type.members) {
      if (const Tree* given = value.Find(field.name)) {
        Write(*given, *field.type);
      } else if (field.fallback) {
        out_.Append(*field.fallback);
      } else {
        Input::Fail(fmt::format("it has no field '{}'", field.name));
      }
    }
    return true;
  }

  bool WriteCollection(const Tree& value, const Node& type) {
    if (value.kind != (type.kind == Kind::kMap ? Tree::Kind::kObject : Tree::Kind::kArray)) return false;
    if (!value.items.empty()) WriteLong(value.items.size());
    for (const Tree& item : value.items) {
      if (type.kind == Kind::kMap) AppendSizedBytes(item.key, out_);
      Write(item, type.item());
    }
    return WriteLong(0);
  }

  bool WriteUnion(const Tree& value, const Node& type) {
    const bool is_wrapped = names_branches_ && value.kind != Tree::Kind::kNull;
    if (is_wrapped && (value.kind != Tree::Kind::kObject || value.items.size() != 1)) return false;
    const size_t start = out_.size();
    for (size_t i = 0; i < type.members.size(); ++i) {
      if (is_wrapped && type.members[i].name != value.items[0].key) continue;
      if (WriteLong(i) && TryWrite(is_wrapped ? value.items[0] : value, *type.members[i].type)) return true;
      out_.Resize(start);
    }
    return false;
  }

  const bool names_branches_;
  Buffer& out_;
};

void AppendBytesAsText(std::string_view bytes, Buffer& out) {
  Buffer text;
  for (const char byte : bytes) utf8::Append(static_cast<uint8_t>(byte), text);
  json::AppendQuoted(text.view(), out);
}

template <typename T>
void AppendReal(T value, void (*append)(T, Buffer&), Buffer& out) {
  if (!std::isfinite(value)) out.Append('"');
  append(value, out);
  if (!std::isfinite(value)) out.Append('"');
}

void AppendMember(std::string_view name, Input& in, const Node& type, Buffer& out) {
  if (!out.view().ends_with('{')) out.Append(',');
  json::AppendQuoted(name, out);
  out.Append(':');
  BinaryToJson(in, type, out);
}

void AppendCollection(Input& in, const Node& type, Buffer& out) {
  out.Append(type.kind == Kind::kMap ? '{' : '[');
  while (uint64_t count = in.Block(type)) {
    for (; count > 0; --count) {
      if (type.kind == Kind::kMap) {
        AppendMember(in.Bytes(), in, type.item(), out);
      } else {
        if (!out.view().ends_with('[')) out.Append(',');
        BinaryToJson(in, type.item(), out);
      }
    }
  }
  out.Append(type.kind == Kind::kMap ? '}' : ']');
}

}  // namespace

void JsonToBinary(const Tree& value, const Node& type, Buffer& out) { BinaryWriter(true, out).Write(value, type); }

bool TryEncodeDefault(const Tree& value, const Node& type, Buffer& out) try {
  BinaryWriter(false, out).Write(value, type);
  return true;
} catch (const Malformed&) {
  return false;
}

void BinaryToJson(Input& in, const Node& type, Buffer& out) {
  switch (type.kind) {
    case Kind::kNull:
      return out.Append("null");
    case Kind::kBoolean:
      return out.Append(in.Long() != 0 ? "true" : "false");
    case Kind::kInt:
    case Kind::kLong:
      return AppendInteger(in.Long(), out);
    case Kind::kFloat:
      return AppendReal(in.Fixed<float>(), AppendFloat, out);
    case Kind::kDouble:
      return AppendReal(in.Fixed<double>(), AppendDouble, out);
    case Kind::kBytes:
    case Kind::kFixed:
      return AppendBytesAsText(type.kind == Kind::kBytes ? in.Bytes() : in.Take(type.size), out);
    case Kind::kString:
      return json::AppendQuoted(in.Bytes(), out);
    case Kind::kEnum:
      return json::AppendQuoted(type.symbols[in.Choice(type.symbols.size())], out);
    case Kind::kArray:
    case Kind::kMap:
      return AppendCollection(in, type, out);
    case Kind::kRecord:
      out.Append('{');
      for (const Member& field : type.members) AppendMember(field.name, in, *field.type, out);
      return out.Append('}');
    case Kind::kUnion:
      const Member& branch = type.members[in.Choice(type.members.size())];
      if (branch.type->kind == Kind::kNull) return out.Append("null");
      out.Append('{');
      AppendMember(branch.name, in, *branch.type, out);
      return out.Append('}');
  }
}

}  // namespace millrace::connectors::avro
