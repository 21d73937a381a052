#include "functions/json/writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "functions/binding.h"
#include "functions/casts/to_text.h"
#include "functions/kernel/call.h"

namespace millrace::functions {
namespace {

void AppendMap(const Entries& entries, Buffer& out) {
  JsonMembers members;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries.keys[i].IsNull()) ThrowBadValue("a map with a NULL key has no JSON form");
    members.Add(entries.keys[i].As<std::string_view>(), i);
  }
  members.Write(out, [&](size_t i) { AppendJson(entries.values[i], out); });
}

void AppendNested(Value value, Buffer& out) {
  if (value.type->kind() == TypeKind::kRow) {
    JsonMembers members;
    for (size_t i = 0; i < value.column->child_count(); ++i) members.Add(value.type->children()[i].name, i);
    members.Write(out, [&](size_t i) { AppendJson(value.field(i), out); });
  } else if (value.type->kind() == TypeKind::kArray) {
    const Elements elements(value);
    out.Append('[');
    for (size_t i = 0; i < elements.size(); ++i) {
      if (i > 0) out.Append(',');
      AppendJson(elements[i], out);
    }
    out.Append(']');
  } else {
    AppendMap(Entries(value), out);
  }
}

void CheckHasJsonForm(const Type& type) {
  const bool keyed = type.kind() == TypeKind::kMap || type.kind() == TypeKind::kMultiset;
  if (type.IsInterval() || type.kind() == TypeKind::kBitmap || (keyed && !type.child(0).IsString())) {
    ThrowInvalid(fmt::format("{} has no JSON form", type.Nullable().ToString()), "cast it, or its keys, to STRING");
  }
  for (const Field& child : type.children()) CheckHasJsonForm(child.type);
}

// Java orders strings by their UTF-16 units, which puts U+E000 to U+FFFF after all the characters beyond them.
int RankInUtf16(unsigned char byte) { return byte == 0xEE || byte == 0xEF ? byte + 0x100 : byte; }

}  // namespace

void JsonMembers::Sort() {
  std::ranges::sort(members_, [](const auto& left, const auto& right) {
    if (left.first == right.first) return left.second < right.second;
    return std::ranges::lexicographical_compare(left.first, right.first, {}, RankInUtf16, RankInUtf16);
  });
}

void AppendJsonString(std::string_view text, Buffer& out) {
  out.Append('"');
  for (const char& c : text) {
    if ((c & 0xE0) != 0 && c != '"' && c != '\\') {
      out.Append(c);
    } else if (const size_t named = std::string_view("\"\\\b\f\n\r\t").find(c); named != std::string_view::npos) {
      out.Append('\\');
      out.Append("\"\\bfnrt"[named]);
    } else {
      out.Append("\\u00");
      AppendHex({&c, 1}, HexCase::kUpper, out);
    }
  }
  out.Append('"');
}

void AppendJson(const JsonNode& node, Buffer& out) { AppendJson(node, AppendAsBigDecimal, out); }

void AppendJson(const JsonNode& node, NumberWriter append_number, Buffer& out) {
  if (node.kind == JsonNode::Kind::kObject) {
    JsonMembers members;
    for (const JsonNode& member : node) members.Add(member.key, &member - &node);
    members.Write(out, [&](size_t distance) { AppendJson((&node)[distance], append_number, out); });
  } else if (node.kind == JsonNode::Kind::kArray) {
    out.Append('[');
    for (const JsonNode& element : node) {
      if (&element != &node + 1) out.Append(',');
      AppendJson(element, append_number, out);
    }
    out.Append(']');
  } else if (node.kind == JsonNode::Kind::kString) {
    AppendJsonString(node.text, out);
  } else {
    if (node.kind == JsonNode::Kind::kNumber) {
      append_number(node.text, out);
    } else {
      out.Append(node.text);
    }
  }
}

void AppendJsonContent(const JsonNode& node, Buffer& out) {
  if (node.kind == JsonNode::Kind::kString) {
    out.Append(node.text);
  } else {
    AppendJson(node, out);
  }
}

void AppendJson(Value value, Buffer& out) {
  const Type& type = *value.type;
  if (value.IsNull()) return out.Append("null");
  if (type.IsVariant()) return out.Append(value.As<std::string_view>());
  if (type.IsString()) return AppendJsonString(value.As<std::string_view>(), out);
  if (type.IsNested()) return AppendNested(value, out);
  const bool quoted = !IsBareInJson(*value.column, value.row, type);
  if (quoted) out.Append('"');
  AppendScalarText(*value.column, value.row, type, TextStyle::Json(), out);
  if (quoted) out.Append('"');
}

ExprPtr AsJsonText(const ExprPtr& value) {
  if (IsCallOf(*value, "JSON_OBJECT") || IsCallOf(*value, "JSON_ARRAY") || IsCallOf(*value, "JSON")) return value;
  CheckHasJsonForm(value->type);
  return MakeTypedCall("JSON_STRING", Type::String().WithNullable(value->type.nullable()), {value});
}

}  // namespace millrace::functions
