#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/json/json_tree.h"
#include "core/data/type.h"
#include "core/time/clock.h"

namespace millrace::infer {

// What the values at one place in the sampled records have in common.
class Shape {
 public:
  struct Member;

  // How a value that could be a time has moved from record to record.
  struct Timeline {
    size_t count = 0;
    Millis disorder = 0ms;  // The furthest that one lay behind an earlier one of its partition.
    std::map<int32_t, WallTime> latest;
  };

  void AddJson(const connectors::json::Tree& value, int32_t partition, int depth = 0);
  // Text that may spell any simple value, as a CSV field does.
  void AddText(std::string_view text);

  // The narrowest type that a reader takes every value in, with room for those that were not sampled.
  Type type() const;
  // An object's members, in the order in which they first appeared.
  const std::vector<Member>& members() const { return members_; }
  const Timeline& timeline() const { return timeline_; }
  // If every value is a whole number that reads as a time in this century: how many of its units make a second.
  std::optional<int64_t> EpochUnit() const;

  bool has_values() const { return kind_ != Kind::kUnknown; }
  bool has_iso_timestamps() const;
  // Why a column is a STRING though it might not seem one. Empty if there is nothing to say.
  std::string Remark() const;

 private:
  enum class Kind : uint8_t {
    kUnknown,
    kBoolean,
    kNumber,
    kDate,
    kTime,
    kTimestamp,
    kInstant,
    kString,
    kArray,
    kObject,
    kMixed
  };

  void Join(Kind kind, std::string_view text);
  void AddNumber(std::string_view text, int32_t partition);
  void AddString(std::string_view text, int32_t partition);
  void AddTime(WallTime time, int32_t partition);
  Shape& MemberNamed(const std::string& name);
  Type NumberType() const;

  Kind kind_ = Kind::kUnknown;
  std::map<Kind, std::string> examples_;

  size_t whole_digits_ = 0;
  size_t least_scale_ = SIZE_MAX;
  size_t most_scale_ = 0;  // The most digits after the point, in a number or a time.
  bool has_trailing_zero_ = false;
  bool has_exponent_ = false;
  bool fits_bigint_ = true;
  int64_t epoch_unit_ = 0;  // -1 once a number has not fitted.
  bool has_iso_timestamps_ = false;
  Timeline timeline_;

  std::vector<Member> members_;
  std::map<std::string, size_t> member_places_;
  std::vector<Shape> items_;  // One, for an array's elements or all of an object's values.
};

struct Shape::Member {
  std::string name;
  Shape shape;
};

}  // namespace millrace::infer
