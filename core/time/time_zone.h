#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace millrace {

// The rules of a time zone. Cheap to copy, and safe from any thread.
class TimeZone {
 public:
  TimeZone() = default;  // UTC.
  // Takes what `table.local-time-zone` takes: "Europe/Berlin", "UTC", "GMT+08:00", or "default" for the machine's.
  // Throws Error for anything else.
  static TimeZone Named(std::string_view name);

  // A name that gives the same rules on another machine, where one is known.
  std::string name() const;
  bool IsUtc() const { return rules_ == nullptr; }

  // Both count seconds since 1970-01-01 00:00 on their own clock. As in Java, a local time in a gap moves forward by
  // the length of the gap, and a repeated one is the earlier instant.
  int64_t ToLocal(int64_t utc_seconds) const;
  int64_t ToUtc(int64_t local_seconds) const;
  std::string Abbreviation(int64_t utc_seconds) const;  // Such as "CEST".

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace millrace
