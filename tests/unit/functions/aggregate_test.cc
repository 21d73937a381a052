#include "functions/aggregate.h"

#include <gtest/gtest.h>

#include "functions/casts/to_text.h"
#include "functions/display.h"
#include "functions/evaluator.h"
#include "functions/typing.h"

namespace millrace {
namespace {

// One accumulator of a function whose arguments are computed from a number.
class Accumulator {
 public:
  explicit Accumulator(const AggregateSignature& signature, bool retracts = true) : signature_(signature) {
    std::vector<Type> types;
    for (const ExprPtr& arg : signature.args) types.push_back(arg->type);
    function_ = MakeAggregateFunction(signature.name, types, retracts);
    EXPECT_LE(function_->size(), sizeof memory_);
    function_->Create(memory_);
  }
  Accumulator(const Accumulator&) = delete;
  ~Accumulator() { function_->Destroy(memory_); }

  // A negative number retracts its opposite.
  Accumulator& Apply(std::initializer_list<int32_t> numbers) {
    for (const int32_t number : numbers) {
      const Step step = number < 0 ? Step::kRetract : Step::kAdd;
      const ChangeBatch row{{MakeInt(std::abs(number))->literal}, 1};
      function_->Update(One(), {&step, 1}, Evaluator(signature_.args, context_).Evaluate(row), nullptr);
    }
    return *this;
  }

  Accumulator& Merge(const Accumulator& other) {
    Column partial(Type::Bytes());
    partial.AppendBytes(other.Saved());
    const Step step = Step::kAdd;
    function_->Merge(One(), {&step, 1}, partial);
    return *this;
  }

  std::string Saved() const {
    Buffer bytes;
    function_->Save(memory_, bytes);
    return std::string(bytes.view());
  }

  std::string Result() {
    Column result(signature_.result);
    function_->AppendResults(One(), result);
    return result.IsNull(0) ? "NULL"
                            : std::string(Display(Share(std::move(result)), signature_.result, {})->GetBytes(0));
  }

 private:
  Accumulators One() const { return {{&group_, 1}}; }

  const AggregateSignature& signature_;
  EvalContext context_;
  std::unique_ptr<AggregateFunction> function_;
  alignas(16) std::byte memory_[160];
  std::byte* const group_ = memory_;
};

struct Example {
  AggregateSignature signature;
  std::string_view stored;  // After the numbers 3 and 1.
};

std::vector<Example> Examples() {
  const ExprPtr number = MakeColumnRef(0, Type::Int());
  const ExprPtr text = MakeCast(number, Type::String());
  const ExprPtr bitmap = MakeCall("BITMAP_BUILD", {MakeCall("ARRAY", {number, MakeInt(2)})});
  return {{ResolveAggregate("COUNT", {number}), "04"},
          {ResolveAggregate("SUM", {number}), "0400000004"},
          {ResolveAggregate("AVG", {number}), "0804"},
          {ResolveAggregate("VAR_POP", {number}),
           "04000000000000000000000000000000"
           "0a000000000000000000000000000000"
           "0400"},
          {ResolveAggregate("STDDEV", {MakeCast(number, Type::Double())}), "000000000000104000000000000024400400"},
          {ResolveAggregate("PERCENTILE", {number, MakeInt(1)}),
           "08000000000000f03f02000000000000f03f02000000000000084002"},
          {ResolveAggregate("FIRST_VALUE", {text}), "0602023302023100"},
          {ResolveAggregate("LAST_VALUE", {text}), "0602023302023100"},
          {ResolveAggregate("LISTAGG", {text}), "040133013100012c"},
          {ResolveAggregate("ARRAY_AGG", {text}), "0602023302023100"},
          {ResolveAggregate("COLLECT", {text}), "020202310202023302"},
          {ResolveAggregate("JSON_ARRAYAGG_NULL_ON_NULL", {number}), "040133013100"},
          {ResolveAggregate("JSON_OBJECTAGG_NULL_ON_NULL", {text, number}), "0203310031020333003302"},
          {ResolveAggregate("BITMAP_BUILD_AGG", {number}), "143a3000000100000000000100100000000100030000"},
          {ResolveAggregate("BITMAP_AND_AGG", {bitmap}), "04010201020101010104"},
          {ResolveAggregate("BITMAP_OR_AGG", {bitmap}), "04010201020101010104"},
          {ResolveAggregate("BITMAP_XOR_CARDINALITY_AGG", {bitmap}), "04010201020101010104"}};
}

TEST(Aggregates, KeepTheirStoredForms) {
  for (const auto& [signature, stored] : Examples()) {
    Buffer hex;
    functions::AppendHex(Accumulator(signature).Apply({3, 1}).Saved(), functions::HexCase::kLower, hex);
    EXPECT_EQ(hex.view(), stored) << signature.name;
  }
}

TEST(Aggregates, ForgetWhatIsRetractedHereOrInAPartial) {
  for (const auto& [signature, stored] : Examples()) {
    SCOPED_TRACE(signature.name);
    const std::string expected = Accumulator(signature, false).Apply({4, 9, 2}).Result();
    EXPECT_EQ(Accumulator(signature).Apply({7, 4, 5, 9, -7, 2, 8, -5, -8}).Result(), expected);
    EXPECT_EQ(Accumulator(signature).Apply({7, 4}).Merge(Accumulator(signature).Apply({9, -7, 2})).Result(), expected);
    EXPECT_EQ(Accumulator(signature, false).Apply({4}).Merge(Accumulator(signature, false).Apply({9, 2})).Result(),
              expected);
  }
}

}  // namespace
}  // namespace millrace
