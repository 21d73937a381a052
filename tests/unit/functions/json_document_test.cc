#include <gmock/gmock.h>

#include "functions/json/document.h"

namespace millrace::functions {
namespace {

// The text of the first element. A long text takes other paths through the parser than a short one, and must agree.
std::string FirstOf(const std::string& json) {
  std::vector<std::string> found;
  for (const std::string& text : {"[" + json + "]", "[" + json + std::string(64, ' ') + "]"}) {
    JsonDocument document;
    const JsonNode* const root = document.Parse(text);
    found.emplace_back(root != nullptr ? (*root->begin()).text : "malformed");
  }
  EXPECT_EQ(found[0], found[1]);
  return found[0];
}

TEST(JsonDocument, KeepsTheTextOfANumber) {
  for (const char* number : {"0", "-0", "-7", "1.50", "1E+2", "1e400", "-1e-99999999999", "0.12345678901234567890123",
                             "123456789012345678901234567890"}) {
    EXPECT_EQ(FirstOf(number), number);
    EXPECT_NE(JsonDocument().Parse(number), nullptr) << number;
  }
  for (const char* other : {"01", "1.", ".5", "-", "1e", "+1", "NaN", "1,"}) EXPECT_EQ(FirstOf(other), "malformed");
}

TEST(JsonDocument, ReadsStringsAsJavaDoes) {
  EXPECT_EQ(FirstOf(R"("")"), "");
  EXPECT_EQ(FirstOf(R"("a\n\u00e9\ud83d\ude00z")"), "a\né😀z");
  EXPECT_EQ(FirstOf(R"("\ud83d \ude00 \ud83d\ud83d\ude00 \\ud83d")"), R"(? ? ?😀 \ud83d)");
  EXPECT_EQ(FirstOf("\"\xff\""), "\xff");
  std::string escapes;
  for (int i = 0; i < 10'000; ++i) escapes += "\\t";
  EXPECT_EQ(FirstOf('"' + escapes + '"'), std::string(10'000, '\t'));
  for (const char* other : {"\"\n\"", R"("\x")", R"("\u12")", "\""}) EXPECT_EQ(FirstOf(other), "malformed");
}

TEST(JsonDocument, StopsAfterTheFirstValue) {
  JsonDocument document;
  for (const char* text : {"", " ", "1x", "truex", "{\"a\":"}) EXPECT_EQ(document.Parse(text), nullptr) << text;
  EXPECT_EQ(document.Parse(R"({"a\t": 1, "a\t": 2} x)")->Member("a\t")->text, "2");
  EXPECT_EQ(document.rest(), " x");
  EXPECT_EQ(document.Parse(" 12 x")->text, "12");
}

TEST(JsonDocument, LimitsNesting) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_NE(JsonDocument().Parse(nested(JsonDocument::kMaxDepth)), nullptr);
  EXPECT_EQ(JsonDocument().Parse(nested(JsonDocument::kMaxDepth + 1)), nullptr);
}

}  // namespace
}  // namespace millrace::functions
