#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/dynamic_message.h>

#include <memory>
#include <span>
#include <vector>

#include "core/data/type.h"

namespace millrace::connectors::protobuf {

namespace gpb = google::protobuf;

// The field that a column, or a part of one, stands for.
struct Binding {
  const gpb::FieldDescriptor* field = nullptr;
  Type type;  // For a repeated field that is not a map, the type of an element.
  std::string path;
  std::vector<Binding> children;  // The fields of a row, or the key and the value of a map.
};

// A type of message that was loaded at run time, with all that it refers to. Safe from any thread.
class MessageType {
 public:
  // `path` is a .proto file, whose imports lie in its folder or one above, or a descriptor set. `name` is the full
  // name of the message or of its Java class. Throws Error.
  MessageType(const std::string& path, const std::string& name);

  std::unique_ptr<gpb::Message> New() const { return std::unique_ptr<gpb::Message>(prototype_->New()); }
  std::string_view name() const { return descriptor_->full_name(); }
  // Throws Error for a column that the message lacks or cannot hold.
  std::vector<Binding> Bind(std::span<const Field> columns) const;

 private:
  gpb::DescriptorPool pool_;
  gpb::DynamicMessageFactory factory_;
  const gpb::Descriptor* descriptor_ = nullptr;
  const gpb::Message* prototype_ = nullptr;
};

}  // namespace millrace::connectors::protobuf
