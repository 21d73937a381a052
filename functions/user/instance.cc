#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "functions/aggregates/adapter.h"
#include "functions/user/arrow_bridge.h"
#include "functions/user/native_function.h"

// Runs the functions behind the C ABI.
namespace millrace::functions {
namespace {

static_assert(static_cast<int>(Step::kSkip) == MILLRACE_STEP_SKIP &&
              static_cast<int>(Step::kAdd) == MILLRACE_STEP_ACCUMULATE &&
              static_cast<int>(Step::kRetract) == MILLRACE_STEP_RETRACT &&
              static_cast<int>(Step::kReset) == MILLRACE_STEP_RESET);

// An open function. Used by one thread.
class Instance final : public OpenFunction {
 public:
  Instance(const NativeFunction& function, std::string_view name)
      : function_(function.shared_from_this()), name_(name) {
    Check(abi().open(&abi(), &handle_));
  }
  Instance(const Instance&) = delete;
  ~Instance() override { abi().close(handle_); }

  void Evaluate(std::span<const ColumnPtr> args, size_t rows, Column& out) override {
    OwnedArray arguments;
    OwnedArray results;
    ExportArguments(args, rows, arguments);
    Check(abi().evaluate(handle_, &arguments, &results));
    ImportResults(results, rows, out);
  }

  const MillraceFunction& abi() const { return function_->abi(); }
  void* handle() const { return handle_; }
  bool TakesNull(size_t argument) const { return function_->signature().arguments.child(argument).nullable(); }

  void Check(const char* failure) const {
    if (failure != nullptr) ThrowBadValue(fmt::format("the function {} failed: {}", name_, Sample(failure, 1000)));
  }

  void ExportArguments(std::span<const ColumnPtr> args, size_t rows, ArrowArray& out) const {
    ExportColumn(Share(Column(function_->signature().arguments, args, rows)), out);
  }

  void ImportResults(const ArrowArray& results, size_t rows, Column& out) const {
    if (results.length != static_cast<int64_t>(rows)) Check("it did not give one result for each row");
    try {
      ImportColumn(results, out);
    } catch (const Error& error) {
      Check(error.what());
    }
  }

 private:
  std::shared_ptr<const NativeFunction> function_;
  std::string name_;
  void* handle_ = nullptr;
};

// A group's memory holds a pointer to the function's own accumulator.
class UserAggregate final : public AggregateFunction {
 public:
  UserAggregate(const NativeFunction& function, std::string_view name)
      : instance_(function, name), abi_(instance_.abi()), handle_(instance_.handle()) {}

  size_t size() const override { return sizeof(void*); }
  size_t alignment() const override { return alignof(void*); }
  bool owns_memory() const override { return true; }

  void Create(std::byte* accumulator) const override {
    Slot(accumulator) = nullptr;
    instance_.Check(abi_.create(handle_, &Slot(accumulator)));
  }
  void Destroy(std::byte* accumulator) const override {
    if (Slot(accumulator) != nullptr) abi_.destroy(handle_, Slot(accumulator));
  }
  size_t HeapBytes(const std::byte* accumulator) const override {
    return abi_.memory_bytes(handle_, Slot(accumulator));
  }

  void Update(Accumulators accumulators, std::span<const Step> steps, std::span<const ColumnPtr> args,
              Column* running) override {
    std::vector<const Column*> strict;
    for (size_t i = 0; i < args.size(); ++i) {
      if (!instance_.TakesNull(i)) strict.push_back(args[i].get());
    }
    steps = SkipNulls(steps, strict, steps_);
    if ((abi_.flags & MILLRACE_RETRACTS) == 0 && std::find(steps.begin(), steps.end(), Step::kRetract) != steps.end()) {
      instance_.Check("it has no Retract, which this query needs");
    }
    OwnedArray arguments;
    OwnedArray results;
    instance_.ExportArguments(args, accumulators.size(), arguments);
    instance_.Check(abi_.update(handle_, Pointers(accumulators), reinterpret_cast<const uint8_t*>(steps.data()),
                                &arguments, running != nullptr ? &results : nullptr));
    if (running != nullptr) instance_.ImportResults(results, accumulators.size(), *running);
  }

  void AppendResults(Accumulators accumulators, Column& out) override {
    OwnedArray results;
    instance_.Check(abi_.results(handle_, Pointers(accumulators), static_cast<int64_t>(accumulators.size()), &results));
    instance_.ImportResults(results, accumulators.size(), out);
  }

  void Save(const std::byte* accumulator, Buffer& out) const override {
    const char* bytes = nullptr;
    size_t size = 0;
    instance_.Check(abi_.save(handle_, Slot(accumulator), &bytes, &size));
    out.AppendSized({bytes, size});
  }

  void Load(ByteReader& in, std::byte* accumulator) const override {
    const std::string_view bytes = in.ReadSized();
    instance_.Check(abi_.load(handle_, Slot(accumulator), bytes.data(), bytes.size()));
  }

  void Merge(Accumulators accumulators, std::span<const Step> steps, const Column& partials) override {
    if (abi_.merge == nullptr) instance_.Check("it has no Merge, which this query needs");
    for (size_t row = 0; row < accumulators.size(); ++row) {
      if (steps[row] == Step::kSkip) continue;
      Scratch partial(*this);
      if (steps[row] == Step::kReset) {
        std::swap(Slot(accumulators[row]), partial.pointer);
        continue;
      }
      ByteReader in(partials.GetBytes(row));
      Load(in, partial.memory());
      instance_.Check(abi_.merge(handle_, Slot(accumulators[row]), partial.pointer));
    }
  }

 private:
  struct Scratch {
    explicit Scratch(const UserAggregate& aggregate) : owner(aggregate) { owner.Create(memory()); }
    Scratch(const Scratch&) = delete;
    ~Scratch() { owner.Destroy(memory()); }
    std::byte* memory() { return reinterpret_cast<std::byte*>(&pointer); }

    const UserAggregate& owner;
    void* pointer = nullptr;
  };

  static void*& Slot(std::byte* accumulator) { return *reinterpret_cast<void**>(accumulator); }
  static const void* Slot(const std::byte* accumulator) { return *reinterpret_cast<void* const*>(accumulator); }

  void* const* Pointers(Accumulators accumulators) {
    pointers_.resize(accumulators.size());
    for (size_t row = 0; row < accumulators.size(); ++row) pointers_[row] = Slot(accumulators[row]);
    return pointers_.data();
  }

  Instance instance_;
  const MillraceFunction& abi_;
  void* const handle_;
  std::vector<void*> pointers_;
  std::vector<Step> steps_;
};

}  // namespace

std::unique_ptr<OpenFunction> NativeFunction::Open(std::string_view name) const {
  return std::make_unique<Instance>(*this, name);
}

std::unique_ptr<AggregateFunction> NativeFunction::OpenAggregate(std::string_view name) const {
  return std::make_unique<UserAggregate>(*this, name);
}

}  // namespace millrace::functions
