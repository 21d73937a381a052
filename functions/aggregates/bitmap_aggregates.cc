#include <algorithm>
#include <map>

#include "functions/aggregates/aggregates.h"
#include "functions/bitmaps/roaring.h"

// Aggregates that build a bitmap of numbers, or combine bitmaps. Each has a twin that gives only the cardinality.
namespace millrace::functions {
namespace {

using bitmaps::Ranges;

// A set that takes members in any order, at about two bytes each.
class MemberSet {
 public:
  // Each of these two returns whether the set has changed.
  bool Insert(uint32_t member) {
    std::vector<uint16_t>& block = blocks_[member >> 16];
    const auto low = static_cast<uint16_t>(member);
    const auto place = std::ranges::lower_bound(block, low);
    if (place != block.end() && *place == low) return false;
    block.insert(place, low);
    ++size_;
    return true;
  }
  bool Erase(uint32_t member) {
    const auto block = blocks_.find(member >> 16);
    if (block == blocks_.end()) return false;
    const auto low = static_cast<uint16_t>(member);
    const auto place = std::ranges::lower_bound(block->second, low);
    if (place == block->second.end() || *place != low) return false;
    block->second.erase(place);
    if (block->second.empty()) blocks_.erase(block);
    --size_;
    return true;
  }

  int64_t size() const { return size_; }
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const auto& [high, block] : blocks_) {
      for (const uint16_t low : block) visit(high << 16 | low);
    }
  }
  Ranges ToRanges() const {
    Ranges ranges;
    ForEach([&](uint64_t member) { bitmaps::AppendRange({member, member + 1}, ranges); });
    return ranges;
  }

  size_t HeapBytes() const { return blocks_.size() * kBlockBytes + static_cast<size_t>(size_) * kMemberBytes; }
  void Save(Buffer& out) const {
    Buffer bitmap;
    bitmaps::AppendRoaring(ToRanges(), bitmap);
    out.AppendSized(bitmap.view());
  }
  void Load(ByteReader& in) {
    for (const bitmaps::Range& range : bitmaps::RangesOf(in.ReadSized())) {
      for (uint64_t member = range.begin; member < range.end; ++member) Insert(static_cast<uint32_t>(member));
    }
  }

 private:
  static constexpr size_t kBlockBytes = 80;
  static constexpr size_t kMemberBytes = 3;  // With the room that a vector keeps to grow.

  std::map<uint32_t, std::vector<uint16_t>> blocks_;  // The lower 16 bits of the members, by their upper 16.
  int64_t size_ = 0;
};

// How often each number has come, less one if it is a member. Most numbers have no entry. In a partial aggregate a
// number may have been retracted more often than added, and its entry is then negative.
struct ExtraCounts {
  static constexpr size_t kEntryBytes = 48;

  void Save(Buffer& out) const {
    out.AppendVarint(counts.size());
    for (const auto& [number, count] : counts) {
      SaveField(number, out);
      SaveField(count, out);
    }
  }
  void Load(ByteReader& in) {
    for (uint64_t left = in.ReadVarint(); left > 0; --left) {
      const auto number = in.ReadFixed<uint32_t>();
      LoadField(in, counts[number]);
    }
  }

  std::map<uint32_t, int64_t> counts;
};

template <bool kRetracts>
struct Build {
  MemberSet members;
  ExtraCounts extra;

  void Add(int32_t number) { Count(static_cast<uint32_t>(number), 1); }
  void Retract(int32_t number) { Count(static_cast<uint32_t>(number), -1); }
  void Merge(const Build& other) {
    other.members.ForEach([&](uint32_t member) { Count(member, 1); });
    for (const auto& [number, count] : other.extra.counts) Count(number, count);
  }

  void Count(uint32_t number, int64_t change) {
    if constexpr (!kRetracts) {
      if (change > 0) members.Insert(number);
    } else {
      int64_t count = change;
      if (members.Erase(number)) ++count;
      if (const auto entry = extra.counts.extract(number)) count += entry.mapped();
      if (count > 0) {
        members.Insert(number);
        --count;
      }
      if (count != 0) extra.counts[number] = count;
    }
  }

  bool IsNull() const { return members.size() == 0; }
  int64_t Cardinality() const { return members.size(); }
  Ranges Members() const { return members.ToRanges(); }
  void Fields(auto&& visit) { visit(members, extra); }
  size_t HeapBytes() const { return members.HeapBytes() + extra.counts.size() * ExtraCounts::kEntryBytes; }
};

enum class Operation : uint8_t { kAnd, kOr, kXor };

template <Operation kOperation>
struct Combine {
  bitmaps::Coverage coverage;
  int64_t rows = 0;

  void Add(Bitmap bitmap) { Count(bitmap, 1); }
  void Retract(Bitmap bitmap) { Count(bitmap, -1); }
  void Count(Bitmap bitmap, int64_t change) {
    coverage.Add(bitmaps::RangesOf(bitmap.bytes), change);
    rows += change;
  }
  void Merge(const Combine& other) {
    coverage.Merge(other.coverage);
    rows += other.rows;
  }

  bool IsNull() const { return rows <= 0; }
  int64_t Cardinality() const { return bitmaps::Cardinality(Members()); }
  Ranges Members() const {
    return coverage.Where([this](int64_t count) {
      if (kOperation == Operation::kAnd) return count == rows;
      return kOperation == Operation::kOr || count % 2 == 1;
    });
  }
  void Fields(auto&& visit) { visit(coverage, rows); }
  size_t HeapBytes() const { return coverage.HeapBytes(); }
};

// Gives the bitmap or its cardinality, whichever the result type asks for.
template <typename Accumulator>
struct WithResult : Accumulator {
  void Result(const AggregateTypes& types, Column& out) const {
    if (this->IsNull()) {
      out.AppendNull();
    } else if (types.result.IsBitmap()) {
      bitmaps::AppendRoaring(this->Members(), out.mutable_data());
      out.FinishBytes();
    } else {
      out.Append<int64_t>(this->Cardinality());
    }
  }
};

std::unique_ptr<AggregateFunction> MakeBuild(AggregateTypes types, bool retracts) {
  if (retracts) return Adapt<WithResult<Build<true>>>(std::move(types));
  return Adapt<WithResult<Build<false>>>(std::move(types));
}

template <TypeKind kArgument>
void CastArgument(Args& args) {
  if (args.size() == 1 && IsAssignable(args[0]->type, Type(kArgument))) args[0] = MakeCast(args[0], Type(kArgument));
}

template <TypeKind kArgument, TypeKind kResult>
std::optional<Type> ResultType(std::span<const Type> args) {
  return args.size() == 1 && args[0].kind() == kArgument ? std::optional(Type(kResult)) : std::nullopt;
}

template <TypeKind kArgument>
void AddTwins(std::string_view usage, std::string_view cardinality_usage, std::string_view description,
              decltype(Aggregate::make) make, std::vector<Aggregate>& list) {
  list.push_back({.usage = usage,
                  .description = description,
                  .result = ResultType<kArgument, TypeKind::kBitmap>,
                  .make = make,
                  .prepare = CastArgument<kArgument>});
  list.push_back({.usage = cardinality_usage,
                  .description = "The number of members of that bitmap.",
                  .result = ResultType<kArgument, TypeKind::kBigInt>,
                  .make = make,
                  .prepare = CastArgument<kArgument>});
}

}  // namespace

void RegisterBitmapAggregates(std::vector<Aggregate>& list) {
  using enum TypeKind;
  AddTwins<kInt>("BITMAP_BUILD_AGG(int)", "BITMAP_BUILD_CARDINALITY_AGG(int)", "A bitmap of the values.", MakeBuild,
                 list);
  AddTwins<kBitmap>("BITMAP_AND_AGG(bitmap)", "BITMAP_AND_CARDINALITY_AGG(bitmap)", "The members of all the bitmaps.",
                    Adapt<WithResult<Combine<Operation::kAnd>>>, list);
  AddTwins<kBitmap>("BITMAP_OR_AGG(bitmap)", "BITMAP_OR_CARDINALITY_AGG(bitmap)", "The members of any of the bitmaps.",
                    Adapt<WithResult<Combine<Operation::kOr>>>, list);
  AddTwins<kBitmap>("BITMAP_XOR_AGG(bitmap)", "BITMAP_XOR_CARDINALITY_AGG(bitmap)",
                    "The members of an odd number of the bitmaps.", Adapt<WithResult<Combine<Operation::kXor>>>, list);
}

}  // namespace millrace::functions
