#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/infer/shape.h"
#include "core/settings/settings.h"

namespace millrace::infer {

// One message of a topic, or one line of a file.
struct Record {
  std::string bytes;
  int32_t partition = 0;
  std::string key;
};

// A CREATE TABLE in the making.
struct Draft {
  struct Column {
    std::string name;
    std::string definition;  // What follows the name.
    std::string remark;
  };

  void AddColumn(const std::string& name, const Type& type, std::string remark = {});
  // A column for each shape, and a watermark if one of them serves as the event time of all `records`.
  void AddColumns(std::span<const Shape::Member> shapes, size_t records);
  // On the column, or on a new one with the definition if that is given.
  void AddWatermark(const std::string& column, Millis disorder, std::string definition = {});
  void SetOption(const std::string& key, std::string value);

  std::string ToSql(const std::string& table) const;

  std::vector<std::string> notes;
  std::vector<Column> columns;
  std::string watermark;
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_keys;
  std::vector<std::pair<std::string, std::string>> options;
  bool is_changelog = false;
};

}  // namespace millrace::infer
