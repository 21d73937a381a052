#pragma once

#include <cstddef>
#include <functional>

namespace millrace {

// Calls `work` with each number below `count`, on up to `threads` threads, of which this is one. Once a call has
// thrown, no more begin, and the error is thrown here when those under way have returned.
void ForEachInParallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace millrace
