#pragma once

#include "serialize.h"

// User-defined functions. This header needs no library, so it is all that a shared library of functions includes.
// docs/user-functions.md has examples.
namespace millrace::inline v1 {
namespace detail {

template <typename Returned, typename... Parameters>
struct Signature {
  using Result = std::remove_cvref_t<Returned>;
  using Arguments = std::tuple<std::remove_cvref_t<Parameters>...>;
  using Last = std::tuple_element_t<sizeof...(Parameters), std::tuple<void*, std::remove_cvref_t<Parameters>...>>;
};
template <typename R, typename... P>
Signature<R, P...> SignatureOf(R (*)(P...));
template <typename C, typename R, typename... P>
Signature<R, P...> SignatureOf(R (C::*)(P...));
template <typename C, typename R, typename... P>
Signature<R, P...> SignatureOf(R (C::*)(P...) const);
template <typename F>
auto SignatureOf(const F&) -> decltype(SignatureOf(&F::operator()));

template <typename F>
using SignatureFor = decltype(SignatureOf(std::declval<F>()));

template <typename Tuple, size_t... kIndexes>
std::tuple<std::tuple_element_t<kIndexes, Tuple>...> Pick(std::index_sequence<kIndexes...>);
template <typename Tuple>
using WithoutLast = decltype(Pick<Tuple>(std::make_index_sequence<std::tuple_size_v<Tuple> - 1>()));

// The message of the exception being handled. It lasts until this thread's next failure.
inline const char* CurrentMessage() noexcept {
  thread_local char message[1024];
  try {
    throw;
  } catch (const std::exception& exception) {
    return std::strncpy(message, exception.what(), sizeof message - 1);
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

// Gives a function the ABI's way of failing.
template <auto kFunction, typename... Parameters>
const char* Guarded(Parameters... parameters) noexcept {
  try {
    kFunction(parameters...);
    return nullptr;
  } catch (...) {
    return CurrentMessage();
  }
}
template <auto kFunction, typename... Parameters>
void Guard(const char* (*&slot)(Parameters...)) {
  slot = Guarded<kFunction, Parameters...>;
}

template <typename F>
struct Evaluated {
  using Sign = SignatureFor<F>;
  static constexpr bool kGivesRows = kIs<typename Sign::Last, Collector>;

  static auto Arguments(Cell row) {
    if constexpr (kGivesRows) {
      return Read<WithoutLast<typename Sign::Arguments>>(row);
    } else {
      return Read<typename Sign::Arguments>(row);
    }
  }
  static ArrowType ArgumentsType() { return TypeOf<decltype(Arguments(std::declval<Cell>()))>(); }
  static ArrowType ResultType() {
    if constexpr (kGivesRows) {
      return {"+l", {TypeOf<RowOf<typename Sign::Last::Value>>()}};
    } else {
      return TypeOf<typename Sign::Result>();
    }
  }

  static void Open(const MillraceFunction* function, void** instance) {
    *instance = new F(*static_cast<const F*>(function->data));
  }

  static void Evaluate(void* instance, const ArrowArray* arguments, ArrowArray* results) {
    F& function = *static_cast<F*>(instance);
    ArrayBuilder out(ResultType());
    for (int64_t row = 0; row < arguments->length; ++row) {
      auto values = Arguments({*arguments, row});
      if constexpr (kGivesRows) {
        auto write = [&](const typename Sign::Last::Value& value) { WriteRow(value, out.child(0)); };
        typename Sign::Last collector(&write);
        std::apply([&](auto&... each) { function(std::move(each)..., collector); }, values);
        out.Finish();
      } else {
        Write(std::apply(function, std::move(values)), out);
      }
    }
    out.Export(*results);
  }

  static void Fill(MillraceFunction& abi) {
    abi.kind = kGivesRows ? MILLRACE_TABLE : MILLRACE_SCALAR;
    Guard<Open>(abi.open);
    abi.close = [](void* instance) { delete static_cast<F*>(instance); };
    Guard<Evaluate>(abi.evaluate);
  }
};

template <typename A>
struct Aggregated {
  using Arguments = typename SignatureFor<decltype(&A::Accumulate)>::Arguments;
  static constexpr bool kRetracts = requires { &A::Retract; };
  static constexpr bool kSavesItself = requires { &A::Save; };

  struct Instance {
    const A& initial;
    std::string saved;
  };

  static ArrowType ArgumentsType() { return TypeOf<Arguments>(); }
  static ArrowType ResultType() {
    if constexpr (!kSavesItself) static_cast<void>(&decltype(A::MillraceFieldsAreAllMembers())::template operator()<A>);
    return TypeOf<typename SignatureFor<decltype(&A::Result)>::Result>();
  }

  static A& At(void* accumulator) { return *static_cast<A*>(accumulator); }
  static const A& At(const void* accumulator) { return *static_cast<const A*>(accumulator); }
  static Instance& Of(void* instance) { return *static_cast<Instance*>(instance); }

  static void Open(const MillraceFunction* function, void** instance) {
    *instance = new Instance{At(function->data), {}};
  }
  static void Create(void* instance, void** accumulator) { *accumulator = new A(Of(instance).initial); }
  static void Merge(void*, void* accumulator, const void* other) { At(accumulator).Merge(At(other)); }

  static void Update(void* instance, void* const* accumulators, const uint8_t* steps, const ArrowArray* arguments,
                     ArrowArray* running) {
    ArrayBuilder out(ResultType());
    for (int64_t row = 0; row < arguments->length; ++row) {
      A& accumulator = At(accumulators[row]);
      const auto apply = [&](auto method) {
        std::apply([&](auto&&... each) { (accumulator.*method)(std::move(each)...); },
                   Read<Arguments>({*arguments, row}));
      };
      if (steps[row] == MILLRACE_STEP_ACCUMULATE) apply(&A::Accumulate);
      if (steps[row] == MILLRACE_STEP_RESET) accumulator = Of(instance).initial;
      if constexpr (kRetracts) {
        if (steps[row] == MILLRACE_STEP_RETRACT) apply(&A::Retract);
      }
      if (running != nullptr) Write(accumulator.Result(), out);
    }
    if (running != nullptr) out.Export(*running);
  }

  static void Results(void*, void* const* accumulators, int64_t count, ArrowArray* results) {
    ArrayBuilder out(ResultType());
    for (int64_t i = 0; i < count; ++i) Write(At(accumulators[i]).Result(), out);
    out.Export(*results);
  }

  static void Store(void* instance, const void* accumulator, const char** bytes, size_t* size) {
    std::string& saved = Of(instance).saved;
    saved.clear();
    if constexpr (kSavesItself) {
      saved = At(accumulator).Save();
    } else {
      Save(At(accumulator), saved);
    }
    *bytes = saved.data();
    *size = saved.size();
  }

  static void Restore(void*, void* accumulator, const char* bytes, size_t size) {
    if constexpr (kSavesItself) {
      At(accumulator).Load(std::string_view(bytes, size));
    } else {
      LoadAll({bytes, size}, At(accumulator));
    }
  }

  static void Fill(MillraceFunction& abi) {
    static_assert(Struct<A> || kSavesItself, "an aggregate needs MILLRACE_FIELDS, or its own Save and Load");
    abi.kind = MILLRACE_AGGREGATE;
    abi.flags = kRetracts ? MILLRACE_RETRACTS : 0;
    Guard<Open>(abi.open);
    abi.close = [](void* instance) { delete &Of(instance); };
    Guard<Create>(abi.create);
    abi.destroy = [](void*, void* accumulator) { delete &At(accumulator); };
    abi.memory_bytes = [](void*, const void* accumulator) { return sizeof(A) + HeapBytes(At(accumulator)); };
    Guard<Update>(abi.update);
    Guard<Results>(abi.results);
    if constexpr (requires { &A::Merge; }) Guard<Merge>(abi.merge);
    Guard<Store>(abi.save);
    Guard<Restore>(abi.load);
  }
};

}  // namespace detail

// A function for SQL, whose types come from its C++ signature. What is passed decides its kind:
//
//   scalar      anything callable
//   table       anything callable whose last parameter is a Collector<T>&
//   aggregate   a struct with Accumulate and Result, and perhaps Retract and Merge. It is the accumulator.
//
// Each subtask, or each group of an aggregate, works on its own copy of it.
class Function {
 public:
  template <typename F>
  Function(std::string name, F implementation) : parts_(std::make_shared<Parts>()) {
    constexpr bool kIsAggregate = requires { &F::Accumulate; };
    using Adapter = std::conditional_t<kIsAggregate, detail::Aggregated<F>, detail::Evaluated<F>>;
    parts_->name = std::move(name);
    parts_->implementation = std::make_shared<const F>(std::move(implementation));
    Adapter::ArgumentsType().Export(parts_->arguments);
    Adapter::ResultType().Export(parts_->result);
    MillraceFunction& abi = parts_->abi;
    abi.name = parts_->name.c_str();
    abi.arguments = &parts_->arguments;
    abi.result = &parts_->result;
    abi.data = parts_->implementation.get();
    Adapter::Fill(abi);
  }

  // Says that the same arguments may give another result, so that the planner neither moves nor repeats a call.
  Function& NonDeterministic() {
    parts_->abi.flags |= MILLRACE_NONDETERMINISTIC;
    return *this;
  }

  // The descriptor lasts for as long as any copy of this object.
  const MillraceFunction& abi() const { return parts_->abi; }

 private:
  struct Parts {
    std::string name;
    std::shared_ptr<const void> implementation;
    detail::Owned<ArrowSchema> arguments;
    detail::Owned<ArrowSchema> result;
    MillraceFunction abi{};
  };

  std::shared_ptr<Parts> parts_;
};

// The functions of a shared library.
class Library {
 public:
  // The name is the one that CREATE FUNCTION gives after AS.
  template <typename F>
  Function Add(std::string name, F implementation) {
    pointers_.push_back(&functions_.emplace_back(std::move(name), std::move(implementation)).abi());
    return functions_.back();
  }

  // For MILLRACE_LIBRARY.
  const MillraceLibrary* Build(void (*define)(Library&)) {
    try {
      define(*this);
      abi_ = {MILLRACE_ABI_VERSION, static_cast<uint32_t>(pointers_.size()), pointers_.data(), nullptr};
    } catch (...) {
      abi_ = {MILLRACE_ABI_VERSION, 0, nullptr, error_.assign(detail::CurrentMessage()).c_str()};
    }
    return &abi_;
  }

 private:
  std::vector<Function> functions_;
  std::vector<const MillraceFunction*> pointers_;
  std::string error_;
  MillraceLibrary abi_{};
};

}  // namespace millrace::inline v1

// Once in a shared library: MILLRACE_LIBRARY(library) { library.Add("Average", Average()); }
#define MILLRACE_LIBRARY(name)                                                          \
  static void MillraceDefineLibrary(::millrace::Library&);                              \
  extern "C" const MillraceLibrary* millrace_library(void) {                            \
    static ::millrace::Library functions;                                               \
    static const MillraceLibrary* const built = functions.Build(MillraceDefineLibrary); \
    return built;                                                                       \
  }                                                                                     \
  static void MillraceDefineLibrary(::millrace::Library& name)
