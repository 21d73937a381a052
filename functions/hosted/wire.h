#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/data/column.h"

// What the engine and a helper process tell each other. docs/contributing/helper-protocol.md has the messages.
namespace millrace::functions {

// The numbers are stored in job graphs.
enum class Language : uint8_t { kJava = 0, kPython = 1 };
inline constexpr Language kLanguages[] = {Language::kJava, Language::kPython};
inline std::string_view NameOf(Language language) { return language == Language::kJava ? "Java" : "Python"; }

enum class Request : uint8_t {
  kDescribe = 0,
  kResolve = 1,
  kOpen = 2,
  kEvaluate = 3,
  kAggregate = 4,
  kDescribeTable = 5,
  kOpenPart = 6,
};

void AppendWireType(const Type& type, Buffer& out);
Type ReadWireType(ByteReader& in);

// Appends a column of `rows` rows to `out`, which may have rows already.
void ReadWireColumn(ByteReader& in, size_t rows, Column& out);

}  // namespace millrace::functions
