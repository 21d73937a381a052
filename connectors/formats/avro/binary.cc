#include "connectors/formats/avro/binary.h"

namespace millrace::connectors::avro {

uint64_t Input::Block(const Node& collection) {
  auto count = static_cast<uint64_t>(Long());
  if (static_cast<int64_t>(count) < 0) {
    count = 0 - count;
    Long();  // The size of the block.
  }
  const bool items_are_empty = collection.kind == Kind::kArray && collection.item().takes_no_bytes;
  if (count > (items_are_empty ? empty_items_left_ : rest().size())) Fail("an array or a map has an absurd length");
  if (items_are_empty) empty_items_left_ -= count;
  return count;
}

void Input::Skip(const Node& type, int depth) {
  if (type.takes_no_bytes) return;
  if (depth > kMaxDepth) Fail("it nests too deep");
  switch (type.kind) {
    case Kind::kFloat:
    case Kind::kDouble:
    case Kind::kFixed:
      Take(type.kind == Kind::kFixed ? type.size : type.kind == Kind::kFloat ? sizeof(float) : sizeof(double));
      return;
    case Kind::kBytes:
    case Kind::kString:
      Bytes();
      return;
    case Kind::kRecord:
      for (const Member& field : type.members) Skip(*field.type, depth + 1);
      return;
    case Kind::kUnion:
      return Skip(*type.members[Choice(type.members.size())].type, depth);
    case Kind::kArray:
    case Kind::kMap:
      while (uint64_t count = Block(type)) {
        for (; count > 0; --count) {
          if (type.kind == Kind::kMap) Bytes();
          Skip(type.item(), depth + 1);
        }
      }
      return;
    default:
      Long();
  }
}

void Input::Fail(std::string_view why) { throw Malformed{std::string(why)}; }

}  // namespace millrace::connectors::avro
