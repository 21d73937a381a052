#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/bitmaps/roaring.h"
#include "functions/scalars/scalars.h"

namespace millrace::functions {
namespace {

using bitmaps::Ranges;
using bitmaps::RangesOf;

// A few bytes of a bitmap can hold billions of members.
constexpr int64_t kLongestArray = 100'000'000;

Type BitmapType(const Args&) { return Type::Bitmap(); }
Type MembersType(const Args&) { return Type::Array(Type::Int()); }

ExprPtr BindBuild(const Function& function, Args args) {
  function.RequireCount(args, 1, 1);
  const Type members = Type::Array(Type::Int());
  if (!IsAssignable(args[0]->type, members)) function.Reject(args, "a BITMAP holds INT values: cast the elements");
  return function.Resolve({MakeCast(args[0], members)});
}

void Build(Elements elements, Buffer& out) {
  std::vector<uint32_t> members;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!elements[i].IsNull()) members.push_back(static_cast<uint32_t>(elements[i].As<int32_t>()));
  }
  std::ranges::sort(members);
  Ranges ranges;
  for (const uint64_t member : members) bitmaps::AppendRange({member, member + 1}, ranges);
  bitmaps::AppendRoaring(ranges, out);
}

void FromBytes(Bytes bytes, Buffer& out) {
  const std::optional<Ranges> ranges = bitmaps::ParseRoaring(bytes.view);
  if (!ranges) {
    ThrowBadValue(fmt::format("BITMAP_FROM_BYTES got {} bytes that are not a bitmap", bytes.view.size()),
                  "it reads the portable format of 32-bit Roaring bitmaps, which BITMAP_TO_BYTES writes");
  }
  bitmaps::AppendRoaring(*ranges, out);
}

void ToBytes(Bitmap bitmap, Buffer& out) { out.Append(bitmap.bytes); }
void ToString(Bitmap bitmap, Buffer& out) { bitmaps::AppendBitmapText(bitmap.bytes, out); }
int64_t Cardinality(Bitmap bitmap) { return bitmaps::Cardinality(RangesOf(bitmap.bytes)); }

void ToArray(Bitmap bitmap, Column& out) {
  const Ranges ranges = RangesOf(bitmap.bytes);
  if (const int64_t members = bitmaps::Cardinality(ranges); members > kLongestArray) {
    ThrowBadValue(fmt::format("BITMAP_TO_ARRAY got {} members, and takes at most {}", members, kLongestArray));
  }
  for (const bitmaps::Range& range : ranges) {
    for (uint64_t member = range.begin; member < range.end; ++member) {
      out.mutable_child(0).Append<int32_t>(static_cast<int32_t>(member));
    }
  }
  out.FinishList();
}

// With these weights, the count of a number tells which of two bitmaps hold it.
constexpr int64_t kInLeft = 1;
constexpr int64_t kInRight = 2;
constexpr int64_t kInBoth = kInLeft + kInRight;

template <int64_t... kKept>
void Combine(Bitmap left, Bitmap right, Buffer& out) {
  bitmaps::Coverage coverage;
  coverage.Add(RangesOf(left.bytes), kInLeft);
  coverage.Add(RangesOf(right.bytes), kInRight);
  bitmaps::AppendRoaring(coverage.Where([](int64_t count) { return ((count == kKept) || ...); }), out);
}

}  // namespace

void RegisterBitmaps(Registry& r) {
  r.Section("Bitmaps");
  r.Add("BITMAP_BUILD(array)", "The set of an INT array's elements, without NULL. Members count as unsigned.")
      .BindWith(BindBuild)
      .Scalar<&Build>(BitmapType);
  r.Add("BITMAP_CARDINALITY(bitmap)", "The number of members.").Scalar<&Cardinality>();
  r.Add("BITMAP_AND(a, b)", "The members of both.").Scalar<(&Combine<kInBoth>)>(BitmapType);
  r.Add("BITMAP_OR(a, b)", "The members of either.").Scalar<(&Combine<kInLeft, kInRight, kInBoth>)>(BitmapType);
  r.Add("BITMAP_XOR(a, b)", "The members of just one.").Scalar<(&Combine<kInLeft, kInRight>)>(BitmapType);
  r.Add("BITMAP_ANDNOT(a, b)", "The members of the first that the second lacks.")
      .Scalar<(&Combine<kInLeft>)>(BitmapType);
  r.Add("BITMAP_TO_ARRAY(bitmap)", "The members in unsigned order, so that the negative ones come last.")
      .Scalar<&ToArray>(MembersType);
  r.Add("BITMAP_TO_STRING(bitmap)",
        "The members as unsigned numbers, such as `{1,3,4294967295}`. Past 512 KiB it ends in `...}`.")
      .Scalar<&ToString>();
  r.Add("BITMAP_TO_BYTES(bitmap)", "The bitmap in the portable format of 32-bit Roaring bitmaps.")
      .Scalar<&ToBytes>(BytesType);
  r.Add("BITMAP_FROM_BYTES(bytes)", "Reads that format, and fails on anything else.").Scalar<&FromBytes>(BitmapType);
}

}  // namespace millrace::functions
