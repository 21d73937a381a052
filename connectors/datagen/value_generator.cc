#include "connectors/datagen/value_generator.h"

#include <algorithm>
#include <cmath>

#include "core/data/decimal.h"
#include "core/ids.h"
#include "core/text/number_text.h"
#include "core/time/datetime.h"

namespace millrace::connectors {
namespace {

template <typename Number>
void AppendNumber(Number value, Column& out) {
  VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(value)); });
}

}  // namespace

void ValueGenerator::Fill(const FieldRecipe& recipe, uint64_t first, uint64_t step, size_t count, Column& out) {
  now_ = WallTime::Now();
  const int64_t seconds = now_.millis() / 1000;
  utc_offset_ = std::chrono::seconds(zone_.ToLocal(seconds) - seconds);
  const uint64_t column_seed = seed_ ^ HashBytes(recipe.name);
  for (row_ = first; count > 0; --count, row_ += step) {
    state_ = column_seed + row_;
    state_ = Next();
    Append(recipe, out);
  }
}

void ValueGenerator::Append(const FieldRecipe& recipe, Column& out) {
  const Type& type = out.type();
  if (recipe.sequence_start) return AppendSequence(static_cast<int64_t>(*recipe.sequence_start + row_), out);
  if (type.kind() == TypeKind::kNull || (recipe.null_rate > 0 && NextFraction() < recipe.null_rate)) {
    return out.AppendNull();
  }
  if (type.IsFloating()) return AppendNumber(std::lerp(recipe.real_min, recipe.real_max, NextFraction()), out);
  if (type.IsNumeric() || type.IsInterval()) return AppendNumber(Between(recipe.min, recipe.max), out);
  if (type.kind() == TypeKind::kBoolean) return out.Append<uint8_t>(Next() & 1);
  if (out.layout() == Layout::kBytes) return AppendBytes(recipe, out);
  if (type.IsNested()) {
    AppendNested(recipe, out);
  } else {
    AppendTime(recipe, out);
  }
}

void ValueGenerator::AppendSequence(int64_t value, Column& out) {
  if (out.layout() != Layout::kBytes) return AppendNumber(value * kPowersOfTen[out.type().scale()], out);
  if (out.type().IsString()) {
    AppendInteger(value, out.mutable_data());
  } else {
    out.mutable_data().AppendFixed(__builtin_bswap64(value));
  }
  out.FinishBytes();
}

void ValueGenerator::AppendBytes(const FieldRecipe& recipe, Column& out) {
  const auto length =
      static_cast<size_t>(recipe.varying_length && recipe.length > 0 ? Between(1, recipe.length) : recipe.length);
  const bool hexadecimal = out.type().IsString();
  char* bytes = out.mutable_data().Extend(length);
  uint64_t bits = 0;
  for (size_t i = 0; i < length; ++i, bits >>= 8) {
    if (i % 8 == 0) bits = Next();
    bytes[i] = hexadecimal ? "0123456789abcdef"[bits & 0xF] : static_cast<char>(bits);
  }
  out.FinishBytes();
}

void ValueGenerator::AppendTime(const FieldRecipe& recipe, Column& out) {
  const Type& type = out.type();
  const WallTime now = now_ + (type.kind() == TypeKind::kTimestampLtz ? 0ms : utc_offset_);
  const Timestamp time = Timestamp::FromMillis(now.millis() - static_cast<int64_t>(Between(0, recipe.max_past.count())))
                             .Truncated(type.precision());
  if (type.IsTimestamp()) return AppendTimestamp(time, out);
  out.Append<int32_t>(type.kind() == TypeKind::kDate ? time.days() : time.milli_of_day());
}

void ValueGenerator::AppendNested(const FieldRecipe& recipe, Column& out) {
  if (out.layout() == Layout::kStruct) {
    for (size_t i = 0; i < out.child_count(); ++i) {
      const auto is_wanted = [&](const FieldRecipe& child) { return child.name == out.type().children()[i].name; };
      Append(*std::find_if(recipe.children.begin(), recipe.children.end(), is_wanted), out.mutable_child(i));
    }
    return out.FinishRow();
  }
  Column& keys = out.mutable_child(0);
  const size_t begin = keys.size();
  for (int64_t i = 0; i < recipe.length; ++i) {
    Append(recipe.children[0], keys);
    if (out.child_count() == 1) continue;
    const size_t last = keys.size() - 1;
    size_t equal = begin;
    while (equal < last && !SameValue(keys, equal, keys, last)) ++equal;
    if (equal < last) {
      keys.Truncate(last);
    } else {
      Append(recipe.children[1], out.mutable_child(1));
    }
  }
  out.FinishList();
}

// SplitMix64.
uint64_t ValueGenerator::Next() {
  uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

Int128 ValueGenerator::Between(Int128 min, Int128 max) {
  const UInt128 choices = static_cast<UInt128>(max) - static_cast<UInt128>(min) + 1;
  UInt128 random = Next();
  random = choices <= UInt128{1} << 64 ? random * choices >> 64 : (random << 64 | Next()) % choices;
  return static_cast<Int128>(static_cast<UInt128>(min) + random);
}

}  // namespace millrace::connectors
