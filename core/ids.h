#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace {

// Grows with each checkpoint of a job, across restarts too.
using CheckpointId = uint64_t;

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
