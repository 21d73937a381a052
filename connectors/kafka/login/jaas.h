#pragma once

#include <string>
#include <string_view>

#include "core/settings/settings.h"

namespace millrace::connectors::kafka {

// The value of `sasl.jaas.config`, such as:
//   org.apache.kafka.common.security.plain.PlainLoginModule required username="ada" password="lovelace";
struct Jaas {
  static Jaas Parse(std::string_view text);

  // "" if there is no such option.
  std::string Text(std::string_view name) const;
  bool IsTrue(std::string_view name) const;

  std::string module;  // The login module's class, without its package.
  OptionMap options;
};

// The name of a Java class without its package, which Flink's connector jar moves under org.apache.flink.kafka.shaded.
std::string SimpleName(std::string_view class_name);

}  // namespace millrace::connectors::kafka
