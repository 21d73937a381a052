#include <fmt/format.h>

#include "core/error.h"
#include "functions/aggregates/aggregates.h"
#include "functions/aggregates/bag.h"
#include "functions/aggregates/sequence.h"
#include "functions/json/writer.h"

// Aggregates that count each distinct value.
namespace millrace::functions {
namespace {

struct OfBag {
  Bag bag;

  void Add(Value value) { bag.Add(Encoded(value), 1); }
  void Retract(Value value) { bag.Add(Encoded(value), -1); }
  void Merge(const OfBag& other) {
    other.bag.ForEach([&](std::string_view item, int64_t count) { bag.Add(item, count); });
  }
  void Fields(auto&& visit) { visit(bag); }
  size_t HeapBytes() const { return bag.list().HeapBytes(); }
  void VisitLists(ListVisitor visit) { visit(bag.list()); }
  size_t ResultBytes() const { return bag.list().item_bytes() + bag.size() * sizeof(int32_t); }
};

struct Collect : OfBag {
  void Result(const AggregateTypes&, Column& out) const {
    bag.ForEach([&](std::string_view item, int64_t count) {
      if (count < 0) return;
      AppendEncoded(item, out.mutable_child(0));
      out.mutable_child(1).Append<int32_t>(static_cast<int32_t>(count));
    });
    out.FinishList();
  }
};

struct CountDistinct : OfBag {
  int64_t Result() const { return static_cast<int64_t>(bag.size()); }
};

// An item is a key, a zero byte and a value. JSON text holds no zero byte, and it sorts the items by their keys.
template <bool kKeepsNull>
struct JsonObjectAgg : OfBag {
  using Text = std::optional<std::string_view>;

  void Add(Text key, Text json) { Take(key, json, 1); }
  void Retract(Text key, Text json) { Take(key, json, -1); }
  void Take(Text key, Text json, int64_t count) {
    if (!key) ThrowBadValue("a key of JSON_OBJECTAGG is NULL");
    thread_local std::string item;
    if (json || kKeepsNull) bag.Add(item.assign(*key).append(1, '\0').append(json.value_or("null")), count);
  }

  void Result(const AggregateTypes&, Column& out) const {
    Buffer& text = out.mutable_data();
    text.Append('{');
    std::optional<std::string> previous;
    bag.ForEach([&](std::string_view item, int64_t count) {
      if (count < 0) return;
      const std::string_view key = item.substr(0, item.rfind('\0'));
      if (count > 1 || key == previous)
        ThrowBadValue(fmt::format("JSON_OBJECTAGG got the key '{}' twice", Sample(key)));
      if (previous) text.Append(',');
      previous = key;
      AppendJsonString(key, text);
      text.Append(':');
      text.Append(item.substr(key.size() + 1));
    });
    out.AppendBytes("}");
  }
};

std::optional<Type> JsonObjectType(std::span<const Type> args) {
  return args.size() == 2 && args[0].IsString() ? std::optional(Type::String().NotNull()) : std::nullopt;
}

template <bool kKeepsNull>
Aggregate JsonObjectAggregate(std::string_view name, std::string_view usage, std::string_view description) {
  return {.usage = usage,
          .description = description,
          .result = JsonObjectType,
          .make = Adapt<JsonObjectAgg<kKeepsNull>>,
          .prepare =
              [](Args& args) {
                if (args.size() == 2) args[1] = AsJsonText(args[1]);
              },
          .null_when_empty = false,
          .internal_name = name};
}

std::optional<Type> CollectType(std::span<const Type> args) {
  return args.size() == 1 ? std::optional(Type::Multiset(args[0]).NotNull()) : std::nullopt;
}

std::optional<Type> CountDistinctType(std::span<const Type> args) {
  return args.size() == 1 ? std::optional(Type::BigInt().NotNull()) : std::nullopt;
}

}  // namespace

void RegisterBagAggregates(std::vector<Aggregate>& list) {
  list.push_back(JsonObjectAggregate<true>("JSON_OBJECTAGG_NULL_ON_NULL",
                                           "JSON_OBJECTAGG([KEY] key VALUE value [NULL ON NULL])",
                                           "A JSON object of the pairs. Fails if a key comes twice."));
  list.push_back(JsonObjectAggregate<false>("JSON_OBJECTAGG_ABSENT_ON_NULL",
                                            "JSON_OBJECTAGG([KEY] key VALUE value ABSENT ON NULL)",
                                            "The same, without the pairs whose value is NULL."));
  list.push_back({.usage = "COLLECT(value)",
                  .description = "A multiset of the values that are not NULL.",
                  .result = CollectType,
                  .make = Adapt<Collect>,
                  .null_when_empty = false});
  list.push_back({.usage = "APPROX_COUNT_DISTINCT(value)",
                  .description = "The number of distinct values, which Millrace counts exactly.",
                  .result = CountDistinctType,
                  .make = Adapt<CountDistinct>,
                  .null_when_empty = false});
}

}  // namespace millrace::functions
