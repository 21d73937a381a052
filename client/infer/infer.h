#pragma once

#include <optional>
#include <string>

#include "core/settings/settings.h"

namespace millrace {

struct InferArguments {
  std::string path;  // A file or a folder. Or else:
  std::string topic;
  std::string brokers = "localhost:9092";
  std::string registry;

  std::string table;  // Empty to take the name from the file or topic.
  size_t records = 1000;
  std::optional<bool> has_header;
  OptionMap options;  // The table's options, with which the sample is read too.
};

// `millrace infer`. Gives a CREATE TABLE that has been tried on the sample, with secrets replaced by their names.
std::string InferTable(const InferArguments& arguments);

}  // namespace millrace
