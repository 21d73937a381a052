#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::connectors::capture::mysql {

// A set of MySQL's global transaction ids. Each is a number, and the 16 bytes of the UUID of its source.
class GtidSet {
 public:
  // Takes "UUID:1-5:7,UUID:1". Gives nothing for other text, such as ids with tags.
  static std::optional<GtidSet> Parse(std::string_view text);
  static GtidSet Decode(std::string_view bytes);
  // As COM_BINLOG_DUMP_GTID takes it.
  std::string Encode() const;

  bool Contains(std::string_view source, uint64_t number) const;
  void Add(std::string_view source, uint64_t number) { Add(source, {number, number + 1}); }
  GtidSet Intersection(const GtidSet& other) const;

  bool operator==(const GtidSet&) const = default;

 private:
  struct Interval {
    uint64_t begin = 0;
    uint64_t end = 0;

    bool operator==(const Interval&) const = default;
  };

  void Add(std::string_view source, Interval added);

  std::map<std::string, std::vector<Interval>, std::less<>> intervals_;  // Ascending. No two touch.
};

}  // namespace millrace::connectors::capture::mysql
