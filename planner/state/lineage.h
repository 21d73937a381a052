#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/buffer.h"
#include "proto/expr.pb.h"

// The lineage of a value is a digest of how it is computed from the columns of the sources. It depends on no alias and
// on no position of a column, so in
//   SELECT SUM(net) FROM (SELECT price - tax AS net FROM orders)
// the sum has the lineage of SUM(price - tax), whatever the projections in between. Checkpoints hold lineage, so the
// way in which it is computed is part of the stored format.
namespace millrace::planner {

using Lineage = uint64_t;

class Digest {
 public:
  // What is digested. The numbers are stored.
  enum Tag : uint8_t {
    kSourceColumn = 1,
    kSourceMetadata = 2,
    kLiteral = 3,
    kField = 4,
    kCall = 5,
    kAggregateCall = 6,
    kUnion = 7,
    kJoinSide = 8,
    kOperator = 9,
    kOperatorOutput = 10,
    kSet = 11,
  };

  explicit Digest(Tag tag) { bytes_.AppendFixed<uint8_t>(tag); }

  Digest& Add(uint64_t number);
  Digest& Add(std::string_view text);
  Digest& Add(std::span<const Lineage> lineages);
  Lineage Finish() const;

 private:
  Buffer bytes_;
};

// `columns` are those that the expression reads. The time zone counts only for functions whose results depend on it.
Lineage LineageOf(const pb::Expr& expr, std::span<const Lineage> columns, std::string_view time_zone);
// The lineage of each operand of a condition's AND.
std::vector<Lineage> LineageOfConjuncts(const pb::Expr& condition, std::span<const Lineage> columns,
                                        std::string_view time_zone);

}  // namespace millrace::planner
