#include "tests/unit/taskmanager/lookup_table.h"

#include <absl/strings/str_join.h>

#include "connectors/table_proto.h"
#include "proto/convert.h"
#include "tests/unit/taskmanager/change_text.h"

namespace millrace {
namespace {

class TestLookupReader final : public LookupReader {
 public:
  TestLookupReader(LookupTable& table, const pb::LookupJoinSpec& spec)
      : table_(table), scan_(FromProto(spec.table())), key_fields_(FromProto(spec.key_columns())) {}

  LookupMatches Find(const ChangeBatch& keys) override {
    const std::string rows = table_.versions.front();
    if (table_.versions.size() > 1) table_.versions.pop_front();
    const std::vector<Type> key_types = TypesOf(key_fields_);
    const std::vector<std::string> asked = FormatRows(keys, key_types);
    const std::vector<std::string> held = FormatRows(ParseChanges(rows, scan_.table.columns, key_fields_), key_types);
    table_.requests.push_back(absl::StrJoin(asked, " "));

    LookupMatches matches;
    std::vector<uint32_t> found;
    for (const std::string& key : asked) {
      const auto begin = static_cast<uint32_t>(found.size());
      for (uint32_t row = 0; row < held.size(); ++row) {
        if (held[row] == key) found.push_back(row);
      }
      matches.ranges.push_back({begin, static_cast<uint32_t>(found.size())});
    }
    matches.found = ParseChanges(rows, scan_.table.columns, scan_.columns).Gather(found);
    return matches;
  }

 private:
  LookupTable& table_;
  const TableScan scan_;
  const std::vector<Field> key_fields_;
};

}  // namespace

std::unique_ptr<LookupReader> LookupTable::Open(const pb::LookupJoinSpec& spec) {
  return std::make_unique<TestLookupReader>(*this, spec);
}

}  // namespace millrace
