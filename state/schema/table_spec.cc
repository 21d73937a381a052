#include "state/schema/table_spec.h"

#include <algorithm>
#include <ranges>

namespace millrace {

void ColumnMap::Rearrange(ByteReader& in, absl::FunctionRef<void(ByteReader&, const Type&)> skip,
                          absl::FunctionRef<std::string_view(size_t)> fresh, std::string& out) const {
  std::vector<std::string_view> stored;
  for (const Type& type : stored_types) {
    const std::string_view before = in.rest();
    skip(in, type);
    stored.push_back(before.substr(0, before.size() - in.rest().size()));
  }
  for (size_t i = 0; i < sources.size(); ++i) out += sources[i] == kNew ? fresh(i) : stored[sources[i]];
}

bool ColumnMap::IsIdentity() const {
  return std::ranges::equal(sources, std::views::iota(size_t{0}, stored_types.size()));
}

}  // namespace millrace
