#pragma once

#include "connectors/formats/json/object_shape.h"

namespace millrace::connectors::json {

// A column that is read, or a part of one.
struct ReadNode {
  ReadNode(const Type& node_type, std::string node_path)
      : type(node_type),
        path(std::move(node_path)),
        shape(type.kind() == TypeKind::kRow ? type.children() : std::span<const Field>()) {
    for (const Field& child : type.children()) {
      const bool named = type.kind() == TypeKind::kRow;
      children.emplace_back(child.type, !named ? path : path.empty() ? child.name : path + "." + child.name);
    }
  }

  Type type;
  std::string path;
  ObjectShape shape;
  std::vector<ReadNode> children;
};

}  // namespace millrace::connectors::json
