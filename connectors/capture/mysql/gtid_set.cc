#include "connectors/capture/mysql/gtid_set.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "connectors/options/options.h"
#include "core/data/buffer.h"
#include "core/text/number_text.h"

namespace millrace::connectors::capture::mysql {
namespace {

constexpr size_t kUuidBytes = 16;

}  // namespace

std::optional<GtidSet> GtidSet::Parse(std::string_view text) {
  GtidSet set;
  for (const std::string& of_source : SplitList(text, ',')) {
    std::vector<std::string> parts = SplitList(of_source, ':');
    if (parts.size() < 2) return std::nullopt;
    std::erase(parts[0], '-');
    std::string source;
    if (!absl::HexStringToBytes(parts[0], &source) || source.size() != kUuidBytes) return std::nullopt;
    for (const std::string_view range : std::span(parts).subspan(1)) {
      const size_t dash = range.find('-');
      const std::optional<int64_t> first = ParseInteger<int64_t>(range.substr(0, dash));
      const std::optional<int64_t> last =
          dash == std::string_view::npos ? first : ParseInteger<int64_t>(range.substr(dash + 1));
      if (!first || !last || *first < 1 || *last < *first) return std::nullopt;
      set.Add(source, {static_cast<uint64_t>(*first), static_cast<uint64_t>(*last) + 1});
    }
  }
  return set;
}

GtidSet GtidSet::Decode(std::string_view bytes) {
  GtidSet set;
  ByteReader in(bytes);
  for (auto sources = in.ReadFixed<uint64_t>(); sources > 0; --sources) {
    std::vector<Interval>& intervals = set.intervals_[std::string(in.Read(kUuidBytes))];
    for (auto left = in.ReadFixed<uint64_t>(); left > 0; --left) intervals.push_back(in.ReadFixed<Interval>());
  }
  return set;
}

std::string GtidSet::Encode() const {
  Buffer out;
  out.AppendFixed<uint64_t>(intervals_.size());
  for (const auto& [source, intervals] : intervals_) {
    out.Append(source);
    out.AppendFixed<uint64_t>(intervals.size());
    for (const Interval& interval : intervals) out.AppendFixed(interval);
  }
  return std::string(out.view());
}

bool GtidSet::Contains(std::string_view source, uint64_t number) const {
  const auto found = intervals_.find(source);
  if (found == intervals_.end()) return false;
  const auto interval = std::ranges::upper_bound(found->second, number, {}, &Interval::end);
  return interval != found->second.end() && interval->begin <= number;
}

void GtidSet::Add(std::string_view source, Interval added) {
  auto found = intervals_.find(source);
  if (found == intervals_.end()) found = intervals_.try_emplace(std::string(source)).first;
  std::vector<Interval>& intervals = found->second;
  const auto first = std::ranges::lower_bound(intervals, added.begin, {}, &Interval::end);
  auto end = first;
  for (; end != intervals.end() && end->begin <= added.end; ++end) {
    added = {std::min(added.begin, end->begin), std::max(added.end, end->end)};
  }
  intervals.insert(intervals.erase(first, end), added);
}

GtidSet GtidSet::Intersection(const GtidSet& other) const {
  GtidSet both;
  for (const auto& [source, intervals] : intervals_) {
    if (!other.intervals_.contains(source)) continue;
    for (const Interval& ours : intervals) {
      for (const Interval& theirs : other.intervals_.at(source)) {
        const Interval shared{std::max(ours.begin, theirs.begin), std::min(ours.end, theirs.end)};
        if (shared.begin < shared.end) both.Add(source, shared);
      }
    }
  }
  return both;
}

}  // namespace millrace::connectors::capture::mysql
