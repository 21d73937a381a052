#include "connectors/kafka/login/jaas.h"

#include <re2/re2.h>

#include "connectors/options/options.h"
#include "core/text/number_text.h"

namespace millrace::connectors::kafka {

Jaas Jaas::Parse(std::string_view text) {
  static const RE2 kModule(R"(\s*([\w.$]+)\s)");
  static const RE2 kOption(R"re(([\w.-]+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;]+))re");
  Jaas jaas;
  if (std::string_view start = text; RE2::Consume(&start, kModule, &jaas.module)) jaas.module = SimpleName(jaas.module);
  for (std::string name, value; RE2::FindAndConsume(&text, kOption, &name, &value);) {
    if (value.size() >= 2 && (value.front() == '"' || value.front() == '\'')) {
      value = value.substr(1, value.size() - 2);
      RE2::GlobalReplace(&value, R"(\\(.))", R"(\1)");
    }
    jaas.options[name] = value;
  }
  return jaas;
}

std::string Jaas::Text(std::string_view name) const {
  const auto found = options.find(name);
  return found != options.end() ? found->second : "";
}

bool Jaas::IsTrue(std::string_view name) const { return Lowercase(Text(name)) == "true"; }

std::string SimpleName(std::string_view class_name) {
  return std::string(TrimBlanks(class_name.substr(class_name.rfind('.') + 1)));
}

}  // namespace millrace::connectors::kafka
