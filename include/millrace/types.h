#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <type_traits>

#include "arrow.h"

// Inside a struct, after its members: makes it a ROW with these fields, which must be all its members.
#define MILLRACE_FIELDS(...)                                                                  \
  static constexpr const char* MillraceFieldNames() { return #__VA_ARGS__; }                  \
  auto MillraceFields() { return std::tie(__VA_ARGS__); }                                     \
  auto MillraceFields() const { return std::tie(__VA_ARGS__); }                               \
  static auto MillraceFieldsAreAllMembers() {                                                 \
    return [](auto& millrace_self) { [[maybe_unused]] auto& [__VA_ARGS__] = millrace_self; }; \
  }

// The C++ types that stand for SQL types. The others are bool, the signed integers, float, double, std::string,
// std::vector, std::map, std::tuple, std::pair, and std::optional of any of them for a value that may be NULL.
namespace millrace::inline v1 {

using Bytes = std::vector<uint8_t>;
using LocalDate = std::chrono::local_days;                                 // DATE.
using LocalDateTime = std::chrono::local_time<std::chrono::microseconds>;  // TIMESTAMP(6).
using Instant = std::chrono::sys_time<std::chrono::microseconds>;          // TIMESTAMP_LTZ(6).

template <int kDigits, int kPlaces>
struct Decimal {
  static_assert(kDigits >= 1 && kDigits <= 38 && kPlaces >= 0 && kPlaces <= kDigits);
  static constexpr int kPrecision = kDigits;
  static constexpr int kScale = kPlaces;

  __extension__ __int128 unscaled = 0;  // The digits without the point.

  auto operator<=>(const Decimal&) const = default;
};

// Takes the values that a function or a source gives. It lasts only for the call that it is passed to.
template <typename T>
class Collector {
 public:
  using Value = T;

  template <typename Take>
  explicit Collector(Take* take)
      : target_(take), call_([](void* target, const T& value) { (*static_cast<Take*>(target))(value); }) {}

  void Collect(const T& value) { call_(target_, value); }

 private:
  void* target_;
  void (*call_)(void*, const T&);
};

namespace detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Parameters>
inline constexpr bool kIs<Template<Parameters...>, Template> = true;

template <typename T, typename... Candidates>
concept OneOf = (std::is_same_v<T, Candidates> || ...);
template <typename T>
concept Struct = requires { T::MillraceFieldNames(); };
template <typename T>
concept Record = Struct<T> || kIs<T, std::tuple> || kIs<T, std::pair>;
template <typename T>
concept Text = OneOf<T, std::string, std::string_view, const char*>;
template <typename T>
concept IsDecimal = std::is_same_v<T, Decimal<T::kPrecision, T::kScale>>;
template <typename T>
concept Container = kIs<T, std::vector> || kIs<T, std::map>;

// What a container's elements are built as.
template <typename T>
struct ElementOf {
  using Type = typename T::value_type;
};
template <typename Key, typename Value>
struct ElementOf<std::map<Key, Value>> {
  using Type = std::pair<Key, Value>;
};

// As a row of a table, any other value is the row's one field.
template <typename T>
using RowOf = std::conditional_t<Record<T>, T, std::tuple<T>>;

template <typename T, typename Visit>
void ForEachField(T& record, Visit visit) {
  const auto visit_all = [&](auto&... fields) {
    [[maybe_unused]] size_t index = 0;
    (visit(index++, fields), ...);
  };
  if constexpr (Struct<std::remove_const_t<T>>) {
    std::apply(visit_all, record.MillraceFields());
  } else {
    std::apply(visit_all, record);
  }
}

// `names` has commas between them. Without, the fields are f0, f1 and so on.
inline ArrowType RowType(std::vector<ArrowType> fields, std::string_view names) {
  for (size_t i = 0; i < fields.size(); ++i) {
    while (names.starts_with(',') || names.starts_with(' ')) names.remove_prefix(1);
    const std::string_view name = names.substr(0, names.find_first_of(", "));
    names.remove_prefix(name.size());
    fields[i].name = name.empty() ? std::string("f").append(std::to_string(i)) : std::string(name);
  }
  return {"+s", std::move(fields)};
}

template <typename T>
ArrowType TypeOf();

template <template <typename...> typename Tuple, typename... Fields>
ArrowType TypeOfFields(const Tuple<Fields...>*, std::string_view names) {
  return RowType({TypeOf<std::remove_cvref_t<Fields>>()...}, names);
}

template <typename T>
ArrowType TypeOf() {
  if constexpr (kIs<T, std::optional>) {
    ArrowType type = TypeOf<typename T::value_type>();
    type.nullable = true;
    return type;
  } else if constexpr (Struct<T>) {
    static_cast<void>(&decltype(T::MillraceFieldsAreAllMembers())::template operator()<T>);
    return TypeOfFields(static_cast<decltype(std::declval<T&>().MillraceFields())*>(nullptr), T::MillraceFieldNames());
  } else if constexpr (Record<T>) {
    return TypeOfFields(static_cast<T*>(nullptr), "");
  } else if constexpr (Text<T> || OneOf<T, Bytes, bool, float, double>) {
    return {Text<T> ? "u" : OneOf<T, Bytes> ? "z" : OneOf<T, bool> ? "b" : OneOf<T, float> ? "f" : "g"};
  } else if constexpr (Container<T>) {
    return {kIs<T, std::map> ? "+m" : "+l", {TypeOf<typename ElementOf<T>::Type>()}};
  } else if constexpr (IsDecimal<T>) {
    return {std::string("d:").append(std::to_string(T::kPrecision)).append(",").append(std::to_string(T::kScale))};
  } else if constexpr (OneOf<T, LocalDate, LocalDateTime, Instant>) {
    return {OneOf<T, LocalDate> ? "tdD" : OneOf<T, Instant> ? "tsu:UTC" : "tsu:"};
  } else {
    static_assert(OneOf<T, signed char, short, int, long, long long>,
                  "this type stands for no SQL type: a struct needs MILLRACE_FIELDS, and an integer must be signed");
    return {sizeof(T) == 1 ? "c" : sizeof(T) == 2 ? "s" : sizeof(T) == 4 ? "i" : "l"};
  }
}

struct UnexpectedNull : std::runtime_error {
  UnexpectedNull() : std::runtime_error("a value is NULL, and its C++ type is not a std::optional") {}
};

// A std::string_view refers to the array.
template <typename T>
T Read(Cell cell) {
  if constexpr (kIs<T, std::optional>) {
    return cell.IsNull() ? T() : T(Read<typename T::value_type>(cell));
  } else if (cell.IsNull()) {
    throw UnexpectedNull();
  } else if constexpr (Record<T>) {
    T record{};
    ForEachField(record, [&]<typename Field>(size_t index, Field& field) { field = Read<Field>(cell.Field(index)); });
    return record;
  } else if constexpr (Text<T>) {
    return T(cell.Text());
  } else if constexpr (OneOf<T, Bytes>) {
    return T(cell.Text().begin(), cell.Text().end());
  } else if constexpr (Container<T>) {
    T container;
    for (int64_t i = 0; i < cell.size(); ++i) {
      container.insert(container.end(), Read<typename ElementOf<T>::Type>(cell.Element(i)));
    }
    return container;
  } else if constexpr (OneOf<T, bool>) {
    return cell.Bit(1);
  } else if constexpr (OneOf<T, LocalDate>) {
    return T(std::chrono::days(cell.Fixed<int32_t>()));
  } else {
    return cell.Fixed<T>();
  }
}

template <typename T>
void Write(const T& value, ArrayBuilder& out) {
  if constexpr (kIs<T, std::optional>) {
    return value ? Write(*value, out) : out.AppendNull();
  } else if constexpr (Record<T>) {
    ForEachField(value, [&](size_t index, const auto& field) { Write(field, out.child(index)); });
  } else if constexpr (OneOf<T, const char*>) {
    out.AddBytes(value, std::strlen(value));
  } else if constexpr (Text<T> || OneOf<T, Bytes>) {
    out.AddBytes(value.data(), value.size());
  } else if constexpr (Container<T>) {
    for (const typename T::value_type& element : value) Write(element, out.child(0));
  } else if constexpr (OneOf<T, bool>) {
    out.AddBit(value);
  } else if constexpr (OneOf<T, LocalDate>) {
    return Write(static_cast<int32_t>(value.time_since_epoch().count()), out);
  } else {
    out.AddBytes(&value, sizeof value);
  }
  out.Finish();
}

template <typename T>
void WriteRow(const T& value, ArrayBuilder& out) {
  if constexpr (Record<T>) {
    Write(value, out);
  } else {
    Write(std::tie(value), out);
  }
}

}  // namespace detail
}  // namespace millrace::inline v1
