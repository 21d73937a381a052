#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "functions/display.h"
#include "functions/evaluator.h"
#include "functions/typing.h"

namespace millrace {

// The texts cast to the type. A null pointer gives NULL.
inline ColumnPtr ColumnOf(const Type& type, const std::vector<const char*>& texts) {
  Column strings(Type::String());
  for (const char* text : texts) {
    if (text == nullptr) {
      strings.AppendNull();
    } else {
      strings.AppendBytes(text);
    }
  }
  const ExprPtr cast = MakeCast(MakeColumnRef(0, Type::String()), type);
  const EvalContext context;
  return Evaluator({&cast, 1}, context).Evaluate({{Share(std::move(strings))}, texts.size()})[0];
}

// The values, each followed by a space.
inline std::string Shown(const ColumnPtr& values, const Type& type) {
  const ColumnPtr texts = Display(values, type, {});
  std::string shown;
  for (size_t row = 0; row < texts->size(); ++row)
    shown.append(texts->IsNull(row) ? "NULL" : texts->GetBytes(row)) += ' ';
  return shown;
}

}  // namespace millrace
