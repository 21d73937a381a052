#pragma once

#include <new>
#include <utility>

#include "core/data/paged_list.h"
#include "functions/aggregate.h"
#include "functions/aggregates/field_codec.h"
#include "functions/kernel/column_access.h"

// Turns a struct into an aggregate function. The struct is the accumulator, starts empty, and has:
//
//   void Add(args...)                Types from values.h. A row with a NULL is skipped, but for a std::optional.
//   void Retract(args...)            Optional.
//   void Merge(const Struct&)        Optional.
//   R Result([const AggregateTypes&]) const, or void Result(const AggregateTypes&, Column& out) const
//   void Fields(auto&& visit)        Calls visit(members...). Their order is the stored format.
//   size_t HeapBytes() const         If it owns memory.
//   void VisitLists(ListVisitor)     If it keeps values in PagedLists. It then has `size_t ResultBytes() const` too.
namespace millrace::functions {

struct AggregateTypes {
  std::vector<Type> args;
  Type result;
};

// `steps`, or a copy in `scratch` that skips each row in which one of the columns is NULL.
std::span<const Step> SkipNulls(std::span<const Step> steps, std::span<const Column* const> columns,
                                std::vector<Step>& scratch);
[[noreturn]] void ThrowUnsupportedStep(std::string_view step);

template <typename State, typename Add = decltype(&State::Add)>
class AggregateAdapter;

template <typename State, typename Owner, typename... Args>
class AggregateAdapter<State, void (Owner::*)(Args...)> final : public AggregateFunction {
 public:
  explicit AggregateAdapter(AggregateTypes types) : types_(std::move(types)) {}

  size_t size() const override { return sizeof(State); }
  size_t alignment() const override { return alignof(State); }
  bool owns_memory() const override { return kOwnsMemory; }

  void Create(std::byte* accumulator) const override { new (accumulator) State(); }
  void Destroy(std::byte* accumulator) const override { At(accumulator).~State(); }
  size_t HeapBytes([[maybe_unused]] const std::byte* accumulator) const override {
    if constexpr (kOwnsMemory) return At(accumulator).HeapBytes();
    return 0;
  }
  bool has_lists() const override { return kHasLists; }
  void VisitLists([[maybe_unused]] std::byte* accumulator, [[maybe_unused]] ListVisitor visit) const override {
    if constexpr (kHasLists) At(accumulator).VisitLists(visit);
  }
  size_t ResultBytes(const std::byte* accumulator) const override {
    if constexpr (kHasLists) return At(accumulator).ResultBytes();
    return HeapBytes(accumulator);
  }

  void Update(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
              Column* running) override {
    constexpr bool kTakesNull[] = {kIsOptional<Args>..., false};
    strict_args_.clear();
    for (size_t i = 0; i < args.size(); ++i) {
      if (!kTakesNull[std::min(i, sizeof...(Args))]) strict_args_.push_back(args[i].get());
    }
    steps = SkipNulls(steps, strict_args_, steps_);
    [&]<size_t... kIndexes>(std::index_sequence<kIndexes...>) {
      Loop(accumulators, steps, running, Reader<Args>({args[kIndexes], &types_.args[kIndexes]})...);
    }(std::index_sequence_for<Args...>());
  }

  void AppendResults(Accumulators accumulators, Column& out) override {
    for (size_t row = 0; row < accumulators.size(); ++row) AppendResultOf(At(accumulators[row]), out);
  }

  void Save(const std::byte* accumulator, Buffer& out) const override {
    At(accumulator).Fields([&](const auto&... fields) { (SaveField(fields, out), ...); });
  }
  void Load(ByteReader& in, std::byte* accumulator) const override { LoadInto(in, At(accumulator)); }

  void Merge(Accumulators accumulators, std::span<const Step> steps, const Column& partials) override {
    if constexpr (requires(State& state) { state.Merge(state); }) {
      for (size_t row = 0; row < accumulators.size(); ++row) {
        if (steps[row] == Step::kReset) Reset(At(accumulators[row]));
        if (steps[row] != Step::kAdd) continue;
        ByteReader in(partials.GetBytes(row));
        State partial;
        LoadInto(in, partial);
        At(accumulators[row]).Merge(partial);
      }
    } else {
      ThrowUnsupportedStep("merge");
    }
  }

 private:
  static constexpr bool kOwnsMemory = !std::is_trivially_destructible_v<State>;
  static constexpr bool kHasLists = requires { &State::VisitLists; };

  // Fields serves both Save and Load, so it cannot be const.
  static State& At(const std::byte* accumulator) {
    return *std::launder(reinterpret_cast<State*>(const_cast<std::byte*>(accumulator)));
  }

  static void Reset(State& state) {
    if constexpr (kHasLists) state.VisitLists([](PagedList& list) { list.Clear(); });
    state = State();
  }

  static void LoadInto(ByteReader& in, State& state) {
    state.Fields([&](auto&... fields) { (LoadField(in, fields), ...); });
  }

  void Loop(Accumulators accumulators, std::span<const Step> steps, Column* running, Reader<Args>... args) const {
    for (size_t row = 0; row < accumulators.size(); ++row) {
      const Step step = steps[row];
      if (step == Step::kAdd) {
        At(accumulators[row]).Add(args(row)...);
      } else if (step == Step::kReset) {
        Reset(At(accumulators[row]));
      } else if (step == Step::kRetract) {
        if constexpr (requires { &State::Retract; }) {
          At(accumulators[row]).Retract(args(row)...);
        } else {
          ThrowUnsupportedStep("retract");
        }
      }
      if (running != nullptr) AppendResultOf(At(accumulators[row]), *running);
    }
  }

  void AppendResultOf(const State& state, Column& out) const {
    if constexpr (requires { state.Result(); }) {
      AppendResult(state.Result(), out);
    } else if constexpr (requires { state.Result(types_); }) {
      AppendResult(state.Result(types_), out);
    } else {
      state.Result(types_, out);
    }
  }

  AggregateTypes types_;
  std::vector<const Column*> strict_args_;
  std::vector<Step> steps_;
};

template <typename State>
std::unique_ptr<AggregateFunction> Adapt(AggregateTypes types, bool /*retracts*/ = false) {
  return std::make_unique<AggregateAdapter<State>>(std::move(types));
}

}  // namespace millrace::functions
