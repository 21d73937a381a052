#pragma once

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "abi.h"

// Reads and builds Arrow's structures, for the other headers.
namespace millrace::inline v1::detail {

// An ArrowSchema or an ArrowArray that releases itself.
template <typename Structure>
struct Owned : Structure {
  Owned() : Structure{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

// Makes `out` the owner of a payload and of that many children, which the caller then fills in.
template <typename Structure, typename Payload>
Payload& StartExport(Structure& out, size_t child_count, Payload payload) {
  struct Parts {
    Payload payload;
    std::vector<Owned<Structure>> children;
    std::vector<Structure*> pointers;
  };
  auto* const parts = new Parts{std::move(payload), std::vector<Owned<Structure>>(child_count), {}};
  out = {};
  out.private_data = parts;
  out.release = [](Structure* released) {
    delete static_cast<Parts*>(released->private_data);
    released->release = nullptr;
  };
  for (Structure& child : parts->children) parts->pointers.push_back(&child);
  out.n_children = static_cast<int64_t>(child_count);
  out.children = parts->pointers.data();
  return parts->payload;
}

struct ArrowType {
  std::string format;
  std::vector<ArrowType> children = {};
  std::string name = {};
  bool nullable = false;

  void Export(ArrowSchema& out) const {
    ArrowType& texts = StartExport(out, children.size(), ArrowType{format, {}, name});
    out.format = texts.format.c_str();
    out.name = texts.name.c_str();
    out.flags = nullable ? ARROW_FLAG_NULLABLE : 0;
    for (size_t i = 0; i < children.size(); ++i) children[i].Export(*out.children[i]);
  }
};

// One value of an array.
class Cell {
 public:
  Cell(const ArrowArray& array, int64_t row) : array_(&array), position_(array.offset + row) {}

  bool IsNull() const { return array_->null_count != 0 && array_->buffers[0] != nullptr && !Bit(0); }
  bool Bit(int buffer) const { return (Buffer(buffer)[position_ / 8] >> (position_ % 8) & 1) != 0; }
  template <typename T>
  T Fixed(int64_t ahead = 0) const {
    T value;
    std::memcpy(&value, Buffer(1) + (position_ + ahead) * static_cast<int64_t>(sizeof(T)), sizeof(T));
    return value;
  }

  // The length of a string or a list.
  int64_t size() const { return Fixed<int32_t>(1) - Fixed<int32_t>(); }
  std::string_view Text() const { return {Buffer(2) + Fixed<int32_t>(), static_cast<size_t>(size())}; }
  Cell Element(int64_t index) const { return {*array_->children[0], Fixed<int32_t>() + index}; }
  Cell Field(size_t index) const { return {*array_->children[index], position_}; }

 private:
  const char* Buffer(int index) const { return static_cast<const char*>(array_->buffers[index]); }

  const ArrowArray* array_;
  int64_t position_;
};

class ArrayBuilder {
 public:
  explicit ArrayBuilder(const ArrowType& type) : width_(WidthOf(type.format)) {
    for (const ArrowType& child : type.children) children_.emplace_back(child);
    if (width_ <= kList) buffers_.offsets.push_back(0);
  }

  int64_t size() const { return size_; }
  ArrayBuilder& child(size_t index) { return children_[index]; }

  // A value is added as bytes, or as a bit, or to the children, and then finished.
  void AddBytes(const void* bytes, size_t count) {
    buffers_.data.insert(buffers_.data.end(), static_cast<const char*>(bytes), static_cast<const char*>(bytes) + count);
  }
  void AddBit(bool bit) { SetBit(buffers_.data, bit); }
  void Finish(bool valid = true) {
    if (width_ <= kList) {
      const size_t end = width_ == kList ? static_cast<size_t>(children_[0].size_) : buffers_.data.size();
      if (end > INT32_MAX) throw std::length_error("a batch of values has more than 2 GiB");
      buffers_.offsets.push_back(static_cast<int32_t>(end));
    }
    SetBit(buffers_.validity, valid);
    nulls_ += !valid;
    ++size_;
  }

  void AppendNull() {
    if (width_ > 0) buffers_.data.resize(buffers_.data.size() + static_cast<size_t>(width_));
    if (width_ == kBit) AddBit(false);
    for (size_t i = 0; width_ == kStruct && i < children_.size(); ++i) children_[i].AppendNull();
    Finish(false);
  }

  // Nothing may be added afterwards.
  void Export(ArrowArray& out) {
    Buffers& kept = StartExport(out, children_.size(), std::move(buffers_));
    kept.pointers[0] = kept.validity.data();
    kept.pointers[1] = width_ <= kList ? static_cast<const void*>(kept.offsets.data()) : kept.data.data();
    kept.pointers[2] = kept.data.data();
    out.length = size_;
    out.null_count = nulls_;
    out.n_buffers = width_ == kStruct ? 1 : width_ == kBytes ? 3 : 2;
    out.buffers = kept.pointers;
    for (size_t i = 0; i < children_.size(); ++i) children_[i].Export(*out.children[i]);
  }

 private:
  // In place of a width in bytes.
  static constexpr int kBytes = -3, kList = -2, kStruct = -1, kBit = 0;

  struct Buffers {
    std::vector<char> validity;
    std::vector<int32_t> offsets;
    std::vector<char> data;
    const void* pointers[3] = {};
  };

  static int WidthOf(std::string_view format) {
    if (format[0] == '+') return format == "+s" ? kStruct : kList;
    if (format == "u" || format == "z") return kBytes;
    if (format == "i" || format == "f" || format == "tdD") return 4;
    return format == "b" ? kBit : format == "c" ? 1 : format == "s" ? 2 : format[0] == 'd' ? 16 : 8;
  }

  void SetBit(std::vector<char>& bits, bool bit) const {
    if (size_ % 8 == 0) bits.push_back(0);
    bits.back() = static_cast<char>(bits.back() | bit << (size_ % 8));
  }

  int width_;
  int64_t size_ = 0;
  int64_t nulls_ = 0;
  Buffers buffers_;
  std::vector<ArrayBuilder> children_;
};

}  // namespace millrace::inline v1::detail
