#include "functions/display.h"

#include "functions/casts/to_text.h"

namespace millrace {

ColumnPtr Display(const ColumnPtr& values, const Type& type, const TimeZone& zone) {
  return type.IsString() ? values : functions::ToText(*values, type, functions::TextStyle::Tableau(zone));
}

}  // namespace millrace
