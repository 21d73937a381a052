#include <absl/container/flat_hash_map.h>

#include "functions/hosted/hosted_call.h"

// An aggregate function in a helper process. The engine keeps each accumulator as the bytes that the helper has saved,
// so it is cached, evicted, checkpointed and rescaled like any other. A call sends those of the groups that a batch
// touches, and gets them back.
//
// That would make each batch cost as much as a large accumulator, such as a MapView with a million keys. The helper
// therefore holds a large one between calls. It gives it back when it is to be saved, or once it has taken enough rows
// to pay for the trip, which also renews its size.
namespace millrace::functions {
namespace {

constexpr size_t kSmallestHeldAccumulator = 2 << 10;
constexpr size_t kSavedBytesPerRowHeld = 16;
// Objects take many times the memory of their saved form.
constexpr size_t kHelperMemoryPerHeldByte = 24;

class HostedAggregate final : public AggregateFunction {
 public:
  explicit HostedAggregate(HostedInstance instance) : instance_(std::move(instance)) {}

  size_t size() const override { return sizeof(State*); }
  size_t alignment() const override { return alignof(State*); }
  bool owns_memory() const override { return true; }

  void Create(std::byte* accumulator) const override { Slot(accumulator) = new State(); }
  void Destroy(std::byte* accumulator) const override {
    State* const state = Slot(accumulator);
    if (state->held_as != 0) released_.push_back(state->held_as);
    StopHolding(*state);
    delete state;
  }
  size_t HeapBytes(const std::byte* accumulator) const override {
    return sizeof(State) + Slot(accumulator)->saved.size() + Slot(accumulator)->held_bytes;
  }

  void Update(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
              Column* running) override {
    Run(running != nullptr ? Work::kUpdateWithResults : Work::kUpdate, accumulators, steps, args, running);
  }

  void UpdateForSome(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
                     RowList wanted, Column& running) override {
    Run(Work::kUpdateWithResults, accumulators, steps, args, &running, wanted);
  }

  void AppendResults(Accumulators accumulators, Column& out) override {
    const std::vector<Step> steps(accumulators.size(), Step::kSkip);
    Run(Work::kResults, accumulators, steps, {}, &out);
  }

  void Merge(Accumulators accumulators, std::span<const Step> steps, const Column& partials) override {
    Column saved(Type::Bytes());
    for (size_t row = 0; row < accumulators.size(); ++row) {
      saved.AppendBytes(steps[row] == Step::kAdd ? ByteReader(partials.GetBytes(row)).ReadSized() : "");
    }
    const ColumnPtr column = Share(std::move(saved));
    Run(Work::kMerge, accumulators, steps, {&column, 1}, nullptr);
  }

  void Save(const std::byte* accumulator, Buffer& out) const override {
    State& state = *Slot(accumulator);
    if (state.held_as != 0) {
      const Group group{&state, /*is_held_afterwards=*/false};
      BeginRequest(Work::kUpdate, {&group, 1}).AppendVarint(0);
      ByteReader reply = instance_.Call();
      TakeBack(state, reply);
    }
    out.AppendSized(state.saved);
  }

  void Load(ByteReader& in, std::byte* accumulator) const override { Slot(accumulator)->saved = in.ReadSized(); }

 private:
  // The numbers travel to the helper.
  enum class Work : uint8_t { kUpdate = 0, kUpdateWithResults = 1, kMerge = 2, kResults = 3 };

  struct State {
    std::string saved;     // Empty for a new accumulator, and while the helper holds it.
    uint64_t held_as = 0;  // The number under which the helper holds it, or 0.
    size_t held_bytes = 0;
    size_t rows_while_held = 0;
  };
  struct Group {
    State* state;
    bool is_held_afterwards = false;
  };

  static State*& Slot(std::byte* accumulator) { return *reinterpret_cast<State**>(accumulator); }
  static State* Slot(const std::byte* accumulator) { return *reinterpret_cast<State* const*>(accumulator); }

  void Run(Work work, Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
           Column* results, RowList wanted = {}) {
    absl::flat_hash_map<State*, int32_t> places;
    std::vector<Group> groups;
    std::vector<int32_t> place_of_row(accumulators.size(), -1);
    for (size_t row = 0; row < accumulators.size(); ++row) {
      if (steps[row] == Step::kSkip && results == nullptr) continue;
      State* const state = Slot(accumulators[row]);
      const auto [place, is_new] = places.try_emplace(state, groups.size());
      if (is_new) groups.push_back({state});
      place_of_row[row] = place->second;
      state->rows_while_held += steps[row] != Step::kSkip;
    }
    if (groups.empty()) return;
    size_t newly_held_bytes = 0;
    for (Group& group : groups) group.is_held_afterwards = ShouldHold(*group.state, work, newly_held_bytes);

    Buffer& request = BeginRequest(work, groups);
    request.AppendVarint(steps.size());
    request.Append({reinterpret_cast<const char*>(place_of_row.data()), place_of_row.size() * sizeof(int32_t)});
    request.Append({reinterpret_cast<const char*>(steps.data()), steps.size()});
    std::string wants_result(steps.size(), static_cast<char>(results != nullptr && wanted.empty()));
    for (const uint32_t row : wanted) {
      if (row != kNoRow) wants_result[row] = 1;
    }
    request.Append(wants_result);
    for (const ColumnPtr& arg : args) arg->Serialize(request);
    ByteReader reply = instance_.Call();
    if (results != nullptr) ReadWireColumn(reply, accumulators.size(), *results);
    for (const Group& group : groups) {
      if (!group.is_held_afterwards && work != Work::kResults) TakeBack(*group.state, reply);
    }
  }

  bool ShouldHold(const State& state, Work work, size_t& newly_held_bytes) const {
    if (state.held_as != 0) {
      return work == Work::kResults || state.rows_while_held * kSavedBytesPerRowHeld < state.held_bytes;
    }
    const JobHelpers::Helper& helper = instance_.link.helper;
    const size_t room = helper.process.setup().memory_bytes / kHelperMemoryPerHeldByte;
    if (work == Work::kResults || state.saved.size() < kSmallestHeldAccumulator) return false;
    if (helper.held_bytes + newly_held_bytes >= room) return false;
    newly_held_bytes += state.saved.size();
    return true;
  }

  Buffer& BeginRequest(Work work, std::span<const Group> groups) const {
    Buffer& request = instance_.Begin(Request::kAggregate);
    request.AppendFixed(work);
    request.AppendVarint(released_.size());
    for (const uint64_t number : std::exchange(released_, {})) request.AppendVarint(number);
    request.AppendVarint(groups.size());
    for (const auto& [state, is_held_afterwards] : groups) {
      request.AppendVarint(state->held_as);
      request.AppendSized(state->saved);
      if (is_held_afterwards && state->held_as == 0) StartHolding(*state);
      request.AppendVarint(is_held_afterwards ? state->held_as : 0);
    }
    return request;
  }

  void StartHolding(State& state) const {
    state.held_as = ++instance_.link.last_accumulator;
    state.held_bytes = state.saved.size();
    std::string().swap(state.saved);
    instance_.link.helper.held_bytes += state.held_bytes;
  }

  void StopHolding(State& state) const {
    if (state.held_as != 0) instance_.link.helper.held_bytes -= state.held_bytes;
    state.held_as = 0;
    state.held_bytes = 0;
    state.rows_while_held = 0;
  }

  void TakeBack(State& state, ByteReader& reply) const {
    state.saved = reply.ReadSized();
    StopHolding(state);
  }

  HostedInstance instance_;
  mutable std::vector<uint64_t> released_;  // Those that the helper is yet to be told to drop.
};

}  // namespace

std::unique_ptr<AggregateFunction> MakeHostedAggregate(HostedInstance instance) {
  return std::make_unique<HostedAggregate>(std::move(instance));
}

}  // namespace millrace::functions
