#include "jobmanager/gateway/json_values.h"

#include <algorithm>

#include "core/text/utf8.h"
#include "functions/base64.h"
#include "functions/display.h"
#include "functions/json/writer.h"

namespace millrace {
namespace {

void AppendScalar(std::string_view shown, const Type& type, const JsonStyle& style, Buffer& out) {
  const bool is_finite_number = type.IsNumeric() && shown.back() >= '0' && shown.back() <= '9';
  if (is_finite_number) {
    out.Append(shown);
  } else if (type.kind() == TypeKind::kBoolean) {
    out.Append(shown == "TRUE" ? "true" : "false");
  } else if (type.IsBinary()) {
    AppendAsValidJson(functions::Base64Of(shown), out);
  } else if (type.IsTimestamp() && style.as_gateway) {
    std::string iso(shown);
    std::replace(iso.begin(), iso.end(), ' ', 'T');
    AppendAsValidJson(type.kind() == TypeKind::kTimestampLtz ? iso + "Z" : iso, out);
  } else {
    AppendAsValidJson(shown, out);
  }
}

void AppendNested(const Column& values, size_t row, const Type& type, std::span<const ColumnPtr> children,
                  Buffer& out) {
  const bool is_row = type.kind() == TypeKind::kRow;
  const bool is_array = type.kind() == TypeKind::kArray;
  const size_t begin = is_row ? 0 : values.offsets()[row];
  const size_t end = is_row ? children.size() : values.offsets()[row + 1];
  out.Append(is_array ? '[' : '{');
  for (size_t i = begin; i < end; ++i) {
    if (i > begin) out.Append(',');
    if (!is_array) {
      const std::string_view key = is_row ? type.children()[i].name : children[0]->GetBytes(i);
      if (!is_row && key.starts_with('"')) {
        out.Append(key);
      } else {
        AppendAsValidJson(key, out);
      }
      out.Append(':');
    }
    out.Append(is_row ? children[i]->GetBytes(row) : children.back()->GetBytes(i));
  }
  out.Append(is_array ? ']' : '}');
}

}  // namespace

ColumnPtr ToJsonTexts(const ColumnPtr& values, const Type& type, const JsonStyle& style) {
  std::vector<ColumnPtr> children;
  for (size_t i = 0; i < values->child_count(); ++i)
    children.push_back(ToJsonTexts(values->SharedChild(i), type.child(i), style));
  const ColumnPtr shown =
      type.IsNested() || type.IsBinary() ? values : Display(values, type, style.as_gateway ? TimeZone() : style.zone);
  Column texts(Type::String());
  for (size_t row = 0; row < values->size(); ++row) {
    if (values->IsNull(row)) {
      texts.mutable_data().Append("null");
    } else if (type.IsNested()) {
      AppendNested(*values, row, type, children, texts.mutable_data());
    } else if (type.IsInterval() && style.as_gateway) {
      const bool is_months = type.kind() == TypeKind::kIntervalYearMonth;
      texts.mutable_data().Append(std::to_string(is_months ? values->Get<int32_t>(row) : values->Get<int64_t>(row)));
    } else {
      AppendScalar(shown->GetBytes(row), type, style, texts.mutable_data());
    }
    texts.FinishBytes();
  }
  return Share(std::move(texts));
}

void AppendAsValidJson(std::string_view text, Buffer& out) {
  if (utf8::IsValid(text)) return functions::AppendJsonString(text, out);
  Buffer repaired;
  utf8::AppendRepaired(text, repaired);
  functions::AppendJsonString(repaired.view(), out);
}

}  // namespace millrace
