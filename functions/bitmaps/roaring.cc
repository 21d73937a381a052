#include "functions/bitmaps/roaring.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/check.h"
#include "core/error.h"
#include "core/text/number_text.h"

// The members that share their upper 16 bits are a container, which holds their lower 16 bits as a sorted array, as a
// bitset or as runs. A header gives each container's upper bits and its number of members.
namespace millrace::functions::bitmaps {
namespace {

constexpr uint32_t kCookieWithoutRuns = 12346;
constexpr uint32_t kCookieWithRuns = 12347;
constexpr uint64_t kContainerSpan = 1 << 16;
constexpr size_t kLargestArray = 4096;
constexpr size_t kBitsetWords = kContainerSpan / 64;
constexpr size_t kLongestText = 512 << 10;

bool HasOffsets(bool has_runs, size_t containers) { return !has_runs || containers >= 4; }

struct Container {
  size_t RunBytes() const { return 2 + 4 * runs.size(); }
  size_t PlainBytes() const { return members <= kLargestArray ? 2 * members : 8 * kBitsetWords; }
  bool IsRuns() const { return RunBytes() < PlainBytes(); }

  uint64_t key = 0;
  size_t members = 0;
  Ranges runs;  // Of the lower bits.
};

std::vector<Container> CutIntoContainers(const Ranges& ranges) {
  std::vector<Container> containers;
  for (const Range& range : ranges) {
    for (uint64_t begin = range.begin; begin < range.end;) {
      const uint64_t key = begin / kContainerSpan;
      const uint64_t base = key * kContainerSpan;
      const uint64_t end = std::min(range.end, base + kContainerSpan);
      if (containers.empty() || containers.back().key != key) containers.push_back({.key = key});
      containers.back().runs.push_back({begin - base, end - base});
      containers.back().members += end - begin;
      begin = end;
    }
  }
  return containers;
}

void Append16(uint64_t number, Buffer& out) { out.AppendFixed(static_cast<uint16_t>(number)); }
void Append32(uint64_t number, Buffer& out) { out.AppendFixed(static_cast<uint32_t>(number)); }

void AppendContainer(const Container& container, Buffer& out) {
  if (container.IsRuns()) {
    Append16(container.runs.size(), out);
    for (const Range& run : container.runs) {
      Append16(run.begin, out);
      Append16(run.end - run.begin - 1, out);
    }
  } else if (container.members <= kLargestArray) {
    for (const Range& run : container.runs) {
      for (uint64_t low = run.begin; low < run.end; ++low) Append16(low, out);
    }
  } else {
    std::array<uint64_t, kBitsetWords> words{};
    for (const Range& run : container.runs) {
      for (uint64_t low = run.begin; low < run.end; ++low) words[low / 64] |= uint64_t{1} << (low % 64);
    }
    out.AppendFixed(words);
  }
}

// Collects the members of a bitmap that is being read, and notices those that are out of order.
struct Members {
  void Add(uint64_t begin, uint64_t length) {
    is_sorted = is_sorted && (ranges.empty() || ranges.back().end <= begin);
    if (is_sorted) AppendRange({begin, begin + length}, ranges);
    count += length;
  }

  Ranges ranges;
  uint64_t count = 0;
  bool is_sorted = true;
};

// Returns whether the container has the `expected` number of members, all within its span.
bool ReadContainer(ByteReader& in, uint64_t base, uint64_t expected, bool is_runs, Members& members) {
  const uint64_t before = members.count;
  if (is_runs) {
    for (size_t left = in.ReadFixed<uint16_t>(); left > 0; --left) {
      const uint64_t first = in.ReadFixed<uint16_t>();
      const uint64_t length = uint64_t{in.ReadFixed<uint16_t>()} + 1;
      if (first + length > kContainerSpan) return false;
      members.Add(base + first, length);
    }
  } else if (expected <= kLargestArray) {
    for (uint64_t left = expected; left > 0; --left) members.Add(base + in.ReadFixed<uint16_t>(), 1);
  } else {
    for (size_t index = 0; index < kBitsetWords; ++index) {
      for (auto word = in.ReadFixed<uint64_t>(); word != 0; word &= word - 1) {
        members.Add(base + 64 * index + std::countr_zero(word), 1);
      }
    }
  }
  return members.count - before == expected;
}

// Throws Error if the bytes end too soon.
std::optional<Ranges> ReadBitmap(ByteReader& in) {
  const auto cookie = in.ReadFixed<uint32_t>();
  const bool has_runs = (cookie & 0xFFFF) == kCookieWithRuns;
  if (!has_runs && cookie != kCookieWithoutRuns) return std::nullopt;
  const size_t containers = has_runs ? (cookie >> 16) + 1 : in.ReadFixed<uint32_t>();
  const std::string_view run_flags = in.Read(has_runs ? (containers + 7) / 8 : 0);
  ByteReader header(in.Read(4 * containers));
  if (HasOffsets(has_runs, containers)) in.Read(4 * containers);

  Members members;
  for (size_t i = 0; i < containers; ++i) {
    const uint64_t base = header.ReadFixed<uint16_t>() * kContainerSpan;
    const uint64_t expected = uint64_t{header.ReadFixed<uint16_t>()} + 1;
    const bool is_runs = has_runs && (static_cast<uint8_t>(run_flags[i / 8]) >> (i % 8) & 1) != 0;
    if (!ReadContainer(in, base, expected, is_runs, members)) return std::nullopt;
  }
  if (!members.is_sorted || !in.AtEnd()) return std::nullopt;
  return std::move(members.ranges);
}

}  // namespace

void AppendRoaring(const Ranges& ranges, Buffer& out) {
  const std::vector<Container> containers = CutIntoContainers(ranges);
  const bool has_runs = std::ranges::any_of(containers, &Container::IsRuns);
  const size_t start = out.size();
  if (has_runs) {
    Append32(kCookieWithRuns | (containers.size() - 1) << 16, out);
    std::vector<uint8_t> run_flags((containers.size() + 7) / 8);
    for (size_t i = 0; i < containers.size(); ++i) {
      if (containers[i].IsRuns()) run_flags[i / 8] |= 1 << (i % 8);
    }
    for (const uint8_t flags : run_flags) out.AppendFixed(flags);
  } else {
    Append32(kCookieWithoutRuns, out);
    Append32(containers.size(), out);
  }
  for (const Container& container : containers) {
    Append16(container.key, out);
    Append16(container.members - 1, out);
  }
  if (HasOffsets(has_runs, containers.size())) {
    size_t offset = out.size() - start + 4 * containers.size();
    for (const Container& container : containers) {
      Append32(offset, out);
      offset += std::min(container.RunBytes(), container.PlainBytes());
    }
  }
  for (const Container& container : containers) AppendContainer(container, out);
}

std::optional<Ranges> ParseRoaring(std::string_view bytes) {
  try {
    ByteReader in(bytes);
    return ReadBitmap(in);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Ranges RangesOf(std::string_view bitmap) {
  std::optional<Ranges> ranges = ParseRoaring(bitmap);
  CHECK(ranges.has_value(), "a BITMAP value is malformed");
  return *std::move(ranges);
}

void AppendBitmapText(std::string_view bitmap, Buffer& out) {
  const size_t start = out.size();
  out.Append('{');
  for (const Range& range : RangesOf(bitmap)) {
    for (uint64_t member = range.begin; member < range.end; ++member) {
      if (out.size() > start + 1) out.Append(',');
      if (out.size() > start + kLongestText) return out.Append("...}");
      AppendInteger(static_cast<int64_t>(member), out);
    }
  }
  out.Append('}');
}

}  // namespace millrace::functions::bitmaps
