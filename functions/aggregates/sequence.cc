#include "functions/aggregates/sequence.h"

#include "core/data/row_encoding.h"

namespace millrace::functions {
namespace {

void AppendSized(std::string_view item, std::string& list) {
  thread_local Buffer length;
  length.Clear();
  length.AppendVarint(item.size());
  list.append(length.view()).append(item);
}

bool RemoveFirst(std::string_view item, std::string& list) {
  for (ByteReader in(list); !in.AtEnd();) {
    const size_t left = in.rest().size();
    if (in.ReadSized() != item) continue;
    list.erase(list.size() - left, left - in.rest().size());
    return true;
  }
  return false;
}

}  // namespace

std::string_view Encoded(Value value) {
  thread_local Buffer encoded;
  encoded.Clear();
  EncodeValue(*value.column, value.row, encoded);
  return encoded.view();
}

void AppendEncoded(std::string_view encoded, Column& out) {
  ByteReader in(encoded);
  DecodeValue(in, out);
}

void Sequence::Add(std::string_view item) {
  last_ = items_.size();
  AppendSized(item, items_);
}

void Sequence::Retract(std::string_view item) {
  if (RemoveFirst(item, items_)) {
    FindLast();
  } else {
    AppendSized(item, owed_);
  }
}

void Sequence::Merge(const Sequence& other) {
  for (ByteReader in(other.owed_); !in.AtEnd();) Retract(in.ReadSized());
  for (ByteReader in(other.items_); !in.AtEnd();) {
    if (const std::string_view item = in.ReadSized(); !RemoveFirst(item, owed_)) Add(item);
  }
}

void Sequence::FindLast() {
  for (ByteReader in(items_); !in.AtEnd(); in.ReadSized()) last_ = items_.size() - in.rest().size();
}

void Sequence::Save(Buffer& out) const {
  out.AppendSized(items_);
  out.AppendSized(owed_);
}

void Sequence::Load(ByteReader& in) {
  items_ = in.ReadSized();
  owed_ = in.ReadSized();
  FindLast();
}

}  // namespace millrace::functions
