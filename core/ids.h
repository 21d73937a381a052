#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace millrace {

// An id that is counted up from 1, and does not mix with other numbers or with the ids of another `Tag`. The default,
// 0, comes before them all and stands for none.
template <typename Tag>
class SerialId {
 public:
  constexpr SerialId() = default;
  constexpr explicit SerialId(uint64_t number) : number_(number) {}

  constexpr uint64_t number() const { return number_; }
  constexpr bool IsNone() const { return number_ == 0; }
  constexpr SerialId Previous() const { return SerialId(number_ - 1); }
  constexpr SerialId Next() const { return SerialId(number_ + 1); }

  friend constexpr auto operator<=>(SerialId, SerialId) = default;
  friend constexpr uint64_t format_as(SerialId id) { return id.number_; }

 private:
  uint64_t number_ = 0;
};

// Grows with each checkpoint of a job, across restarts too.
using CheckpointId = SerialId<struct CheckpointTag>;

// One of the parallel instances of an operator.
struct Subtask {
  uint32_t index = 0;
  uint32_t count = 1;
};

// 32 random hexadecimal digits.
std::string RandomId();

// XXH3. Stored formats depend on it.
uint64_t HashBytes(std::string_view bytes);

}  // namespace millrace
