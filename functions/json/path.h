#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "functions/json/document.h"

// Paths in the dialect of the Jayway library, which Flink uses, with an optional `lax` or `strict` in front.
namespace millrace::functions {

struct JsonFilter;

struct JsonStep {
  enum class Kind : uint8_t { kMember, kAll, kPositions, kSlice, kFilter, kLength };

  Kind kind = Kind::kAll;
  bool descends = false;  // After `..`, it applies at every level.
  std::string name;
  std::vector<int64_t> positions;  // A slice has its start and its end here. Negative positions count from the end.
  std::vector<JsonFilter> filter;  // One, for kFilter.

  bool PicksOne() const {
    return !descends &&
           (kind == Kind::kMember || kind == Kind::kLength || (kind == Kind::kPositions && positions.size() == 1));
  }
};

// One side of a comparison in a filter.
struct JsonOperand {
  enum class Kind : uint8_t { kLiteral, kCurrent, kRoot };

  Kind kind = Kind::kLiteral;
  JsonNode::Kind literal_kind = JsonNode::Kind::kNull;
  std::string literal;
  std::vector<JsonStep> steps;
};

struct JsonFilter {
  enum class Kind : uint8_t {
    kOr,
    kAnd,
    kNot,
    kExists,
    kEqual,
    kUnequal,
    kLessOrEqual,
    kGreaterOrEqual,
    kLess,
    kGreater
  };

  Kind kind = Kind::kExists;
  std::vector<JsonFilter> parts;
  std::vector<JsonOperand> operands;
};

struct JsonPath {
  // A malformed path is not an error here, since ON ERROR may catch it. Throws kUnsupported for a function or an
  // operator that only Jayway has.
  explicit JsonPath(std::string_view source);

  std::string text;
  bool lax = false;
  bool valid = false;
  std::vector<JsonStep> steps;
};

// What a path finds in a document. It keeps its memory from search to search.
class JsonMatches {
 public:
  // Returns false if a step that has to find one value does not. What was found lasts until the next search.
  bool Search(const std::vector<JsonStep>& steps, const JsonNode& start, const JsonNode& root);

  // Whether the path is of a kind that finds any number of values.
  bool is_list() const { return is_list_; }
  const std::vector<const JsonNode*>& nodes() const { return nodes_; }

 private:
  void Descend(const JsonStep& step, const JsonNode& node, const JsonNode& root);
  // Returns false if the step does not fit the node.
  bool Apply(const JsonStep& step, const JsonNode& node, const JsonNode& root);
  void AddLength(size_t length);

  bool is_list_ = false;
  std::vector<const JsonNode*> nodes_;
  std::vector<const JsonNode*> previous_;
  std::deque<std::pair<std::string, JsonNode>> lengths_;
};

}  // namespace millrace::functions
