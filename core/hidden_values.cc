#include "core/hidden_values.h"

#include <absl/strings/str_replace.h>

#include <map>
#include <mutex>
#include <shared_mutex>

namespace millrace {
namespace {

constexpr size_t kShortestHidden = 4;

struct HiddenValues {
  std::shared_mutex mutex;
  std::map<std::string, std::string> stand_ins;
};

HiddenValues& TheHiddenValues() {
  // Never destroyed, since a library's thread may log while the process exits.
  static auto* values = new HiddenValues;
  return *values;
}

}  // namespace

void HideValue(const std::string& value, const std::string& stand_in) {
  if (value.size() < kShortestHidden) return;
  HiddenValues& hidden = TheHiddenValues();
  const std::unique_lock lock(hidden.mutex);
  hidden.stand_ins.emplace(value, stand_in);
  hidden.stand_ins.emplace(stand_in, stand_in);  // A message passes here again as it gains context.
}

std::string WithoutHiddenValues(std::string text) {
  HiddenValues& hidden = TheHiddenValues();
  const std::shared_lock lock(hidden.mutex);
  absl::StrReplaceAll(hidden.stand_ins, &text);
  return text;
}

}  // namespace millrace
