#include "core/data/buffer.h"

#include <algorithm>
#include <new>

#include "core/error.h"

namespace millrace {

void Buffer::Grow(size_t bytes) {
  const size_t capacity = std::max({bytes, 2 * capacity_, size_t{64}});
  void* grown = std::realloc(data_, capacity);
  if (grown == nullptr) throw std::bad_alloc();
  data_ = static_cast<char*>(grown);
  capacity_ = capacity;
}

void ByteReader::ThrowTruncated() { throw Error(Fault::kEnvironment, "stored or received data is cut short"); }

}  // namespace millrace
