#pragma once

#include <string>
#include <string_view>

#include "functions/kernel/values.h"

namespace millrace::functions {

// The value in the value encoding. It lasts until this thread's next call.
std::string_view Encoded(Value value);
void AppendEncoded(std::string_view encoded, Column& out);

// Byte strings in the order in which they came.
class Sequence {
 public:
  void Add(std::string_view item);
  void Replace(std::string_view only) {
    items_.clear();
    Add(only);
  }
  // Removes the first that is equal. If there is none, as in a partial aggregate, a merge will make up for it.
  void Retract(std::string_view item);
  void Merge(const Sequence& other);

  bool empty() const { return items_.empty(); }
  // Read each item with ReadSized.
  ByteReader items() const { return ByteReader(items_); }
  std::string_view front() const { return items().ReadSized(); }
  std::string_view back() const { return ByteReader(std::string_view(items_).substr(last_)).ReadSized(); }

  size_t HeapBytes() const { return items_.capacity() + owed_.capacity(); }
  void Save(Buffer& out) const;
  void Load(ByteReader& in);

 private:
  void FindLast();

  std::string items_;
  std::string owed_;  // Retractions that have found nothing to remove.
  size_t last_ = 0;   // Where the last item starts.
};

}  // namespace millrace::functions
