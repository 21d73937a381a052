#include "functions/aggregates/aggregates.h"
#include "functions/aggregates/sequence.h"
#include "functions/json/writer.h"

// Aggregates that keep their values in the order in which they came.
namespace millrace::functions {
namespace {

struct OfSequence {
  Sequence sequence;

  void Merge(const OfSequence& other) { sequence.Merge(other.sequence); }
  void Fields(auto&& visit) { visit(sequence); }
  size_t HeapBytes() const { return sequence.HeapBytes(); }
  void VisitLists(ListVisitor visit) { sequence.VisitLists(visit); }
  size_t ResultBytes() const { return sequence.ItemBytes(); }
};

template <bool kLast>
struct EndValue : OfSequence {
  void Add(Value value) { sequence.Add(Encoded(value)); }
  void Retract(Value value) { sequence.Retract(Encoded(value)); }
  void Result(const AggregateTypes&, Column& out) const {
    if (sequence.empty()) {
      out.AppendNull();
    } else {
      AppendEncoded(End(), out);
    }
  }
  size_t ResultBytes() const { return sequence.empty() ? 0 : End().size(); }
  std::string_view End() const { return sequence[kLast ? sequence.size() - 1 : 0]; }
};

// Where nothing is retracted, one value is enough. It is stored as a Sequence is.
template <bool kLast>
struct OnlyEndValue {
  std::string encoded;  // Empty if there is no value.

  void Add(Value value) {
    if (kLast || encoded.empty()) encoded = Encoded(value);
  }
  void Merge(const OnlyEndValue& other) {
    if (!other.encoded.empty() && (kLast || encoded.empty())) encoded = other.encoded;
  }
  void Result(const AggregateTypes&, Column& out) const {
    if (encoded.empty()) {
      out.AppendNull();
    } else {
      AppendEncoded(encoded, out);
    }
  }
  size_t HeapBytes() const { return encoded.capacity(); }

  void Fields(auto&& visit) { visit(*this); }
  void Save(Buffer& out) const {
    thread_local Buffer items;
    items.Clear();
    if (!encoded.empty()) items.AppendSized(encoded);
    out.AppendSized(items.view());
    out.AppendSized({});
  }
  void Load(ByteReader& in) {
    for (ByteReader items(in.ReadSized()); !items.AtEnd();) {
      const std::string_view item = items.ReadSized();
      if (kLast || encoded.empty()) encoded = item;
    }
    in.ReadSized();
  }
};

template <bool kLast>
std::unique_ptr<AggregateFunction> MakeEndValue(AggregateTypes types, bool retracts) {
  return retracts ? Adapt<EndValue<kLast>>(std::move(types)) : Adapt<OnlyEndValue<kLast>>(std::move(types));
}

std::optional<Type> SameType(std::span<const Type> args) {
  return args.size() == 1 ? std::optional(args[0]) : std::nullopt;
}

std::string_view EncodedOrNull(const std::optional<Value>& value) {
  return value ? Encoded(*value) : std::string_view("\0", 1);
}

struct SingleValue : OfSequence {
  void Add(std::optional<Value> value) { sequence.Add(EncodedOrNull(value)); }
  void Retract(std::optional<Value> value) { sequence.Retract(EncodedOrNull(value)); }
  void Result(const AggregateTypes&, Column& out) const {
    if (sequence.empty()) return out.AppendNull();
    if (sequence.size() > 1) ThrowBadValue("a subquery that stands for a single value gave more than one row");
    AppendEncoded(sequence[0], out);
  }
};

struct ArrayAgg : OfSequence {
  void Add(std::optional<Value> value, bool ignore_nulls) {
    if (value || !ignore_nulls) sequence.Add(EncodedOrNull(value));
  }
  void Retract(std::optional<Value> value, bool ignore_nulls) {
    if (value || !ignore_nulls) sequence.Retract(EncodedOrNull(value));
  }
  void Result(const AggregateTypes&, Column& out) const {
    if (sequence.empty()) return out.AppendNull();
    sequence.ForEach([&](std::string_view item) { AppendEncoded(item, out.mutable_child(0)); });
    out.FinishList();
  }
};

std::optional<Type> ArrayAggType(std::span<const Type> args) {
  if (args.size() != 2 || args[1].kind() != TypeKind::kBoolean) return std::nullopt;
  return Type::Array(args[0]).WithNullable(args[0].nullable());
}

void AppendJoined(const Sequence& sequence, std::string_view separator, Buffer& out) {
  std::string_view before;
  sequence.ForEach([&](std::string_view item) {
    out.Append(std::exchange(before, separator));
    out.Append(item);
  });
}

struct ListAgg : OfSequence {
  std::string separator;

  void Add(std::string_view text, std::string_view between) {
    separator = between;
    sequence.Add(text);
  }
  void Retract(std::string_view text, std::string_view) { sequence.Retract(text); }
  void Merge(const ListAgg& other) {
    if (!other.sequence.empty()) separator = other.separator;
    sequence.Merge(other.sequence);
  }
  void Result(const AggregateTypes&, Column& out) const {
    if (sequence.empty()) return out.AppendNull();
    AppendJoined(sequence, separator, out.mutable_data());
    out.FinishBytes();
  }
  void Fields(auto&& visit) { visit(sequence, separator); }
  size_t ResultBytes() const { return sequence.ItemBytes() + sequence.size() * separator.size(); }
};

std::optional<Type> ListAggType(std::span<const Type> args) {
  if (args.size() != 2 || !args[0].IsString() || !args[1].IsString()) return std::nullopt;
  return Type::String().WithNullable(args[0].nullable() || args[1].nullable());
}

// Takes JSON text.
template <bool kKeepsNull>
struct JsonArrayAgg : OfSequence {
  void Add(std::optional<std::string_view> json) {
    if (json || kKeepsNull) sequence.Add(json.value_or("null"));
  }
  void Retract(std::optional<std::string_view> json) {
    if (json || kKeepsNull) sequence.Retract(json.value_or("null"));
  }
  void Result(const AggregateTypes&, Column& out) const {
    out.mutable_data().Append('[');
    AppendJoined(sequence, ",", out.mutable_data());
    out.AppendBytes("]");
  }
};

template <bool kKeepsNull>
Aggregate JsonArrayAggregate(std::string_view name, std::string_view usage, std::string_view description) {
  constexpr int32_t kDeclaredLength = 2000;  // As in Flink, which does not cut a longer result either.
  return {.usage = usage,
          .description = description,
          .result =
              [](std::span<const Type> args) {
                return args.size() == 1 ? std::optional(Type::Varchar(kDeclaredLength).NotNull()) : std::nullopt;
              },
          .make = Adapt<JsonArrayAgg<kKeepsNull>>,
          .prepare =
              [](Args& args) {
                if (args.size() == 1) args[0] = AsJsonText(args[0]);
              },
          .null_when_empty = false,
          .internal_name = name};
}

}  // namespace

void RegisterSequenceAggregates(std::vector<Aggregate>& list) {
  list.push_back({"FIRST_VALUE(value)", "The first value that is not NULL.", SameType, MakeEndValue<false>});
  list.push_back({"LAST_VALUE(value)", "The last value that is not NULL.", SameType, MakeEndValue<true>});
  list.push_back(
      {"SINGLE_VALUE(value)", "The value of the only row. Fails if there are more.", SameType, Adapt<SingleValue>});
  list.push_back({"LISTAGG(text[, separator])", "The strings joined, by default with commas.", ListAggType,
                  Adapt<ListAgg>, [](Args& args) {
                    if (args.size() == 1) args.push_back(MakeString(","));
                  }});
  list.push_back(
      {"ARRAY_AGG(value [IGNORE NULLS])", "An array of the values.", ArrayAggType, Adapt<ArrayAgg>, [](Args& args) {
         if (args.size() == 1) args.push_back(MakeBoolean(false));
       }});
  list.push_back(JsonArrayAggregate<false>("JSON_ARRAYAGG_ABSENT_ON_NULL", "JSON_ARRAYAGG(value [ABSENT ON NULL])",
                                           "A JSON array of the values that are not NULL."));
  list.push_back(JsonArrayAggregate<true>("JSON_ARRAYAGG_NULL_ON_NULL", "JSON_ARRAYAGG(value NULL ON NULL)",
                                          "A JSON array of all the values."));
}

}  // namespace millrace::functions
