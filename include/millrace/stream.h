#pragma once

#include <functional>
#include <sstream>

#include "table.h"

namespace millrace::inline v1 {

enum class WriteMode : uint8_t { kNoOverwrite, kOverwrite };

template <typename T>
struct Change {
  ChangeKind kind;
  T value;
};

namespace detail {

// As CAST to STRING writes the array's one value.
std::string ScalarText(const ArrowType& type, ArrayBuilder& value);

template <typename T>
void AppendText(const T& value, std::string& out) {
  if constexpr (Text<T>) {
    out += value;
  } else if constexpr (OneOf<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    out += std::to_string(value);
  } else if constexpr (kIs<T, std::optional>) {
    if (value) {
      AppendText(*value, out);
    } else {
      AppendText(std::string_view("null"), out);
    }
  } else if constexpr (kIs<T, Change>) {
    out += ToString(value.kind);
    AppendText(value.value, out);
  } else if constexpr (Container<T> || std::is_floating_point_v<T> || IsDecimal<T> ||
                       OneOf<T, LocalDate, LocalDateTime, Instant>) {
    const ArrowType type = TypeOf<T>();
    ArrayBuilder builder(type);
    Write(value, builder);
    out += ScalarText(type, builder);
  } else if constexpr (requires(std::ostream& stream) { stream << value; }) {
    std::ostringstream text;
    text << value;
    out += text.str();
  } else {
    ForEachField(value, [&](size_t index, const auto& field) {
      out += index == 0 ? '(' : ',';
      AppendText(field, out);
    });
    out += ')';
  }
}

// A query that starts when its rows or its job are first asked for.
class LazyResult {
 public:
  LazyResult(Table table, bool append_only) : table_(std::move(table)), append_only_(append_only) {}

  const TableResult& Start();
  // To standard output if there is no path. `format` appends the lines for one row.
  void WriteLines(const std::optional<std::string>& path, WriteMode mode,
                  const std::function<void(const Row&, std::string&)>& format);

 private:
  Table table_;
  bool append_only_;
  std::optional<TableResult> result_;
};

// Map and Filter, in terms of a stream's FlatMap.
template <typename T, typename F>
auto Mapping(F map) {
  using Mapped = std::remove_cvref_t<std::invoke_result_t<F&, const T&>>;
  return [map = std::move(map)](const T& value, Collector<Mapped>& out) mutable { out.Collect(map(value)); };
}
template <typename T, typename F>
auto Filtering(F keep) {
  return [keep = std::move(keep)](const T& value, Collector<T>& out) mutable {
    if (keep(value)) out.Collect(value);
  };
}
template <typename F>
using CollectedBy = typename SignatureFor<F>::Last::Value;

}  // namespace detail

// The result of a query as values of any C++ type. Its functions run on the thread that reads it, so it works with a
// cluster too. It and the streams made from it can be read once between them.
template <typename T>
class ResultStream {
 public:
  using Convert = std::function<void(const Row&, Collector<T>&)>;

  ResultStream(std::shared_ptr<detail::LazyResult> result, Convert convert)
      : result_(std::move(result)), convert_(std::move(convert)) {}

  // Takes (const T&, Collector<U>&).
  template <typename F, typename U = detail::CollectedBy<F>>
  ResultStream<U> FlatMap(F function) const {
    return {result_, [convert = convert_, function = std::move(function)](const Row& row, Collector<U>& out) mutable {
              auto pass_on = [&](const T& value) { function(value, out); };
              Collector<T> values(&pass_on);
              convert(row, values);
            }};
  }
  template <typename F>
  auto Map(F function) const {
    return FlatMap(detail::Mapping<T>(std::move(function)));
  }
  template <typename F>
  ResultStream Filter(F keep) const {
    return FlatMap(detail::Filtering<T>(std::move(keep)));
  }

  // Starts the query, unless it has started. The calls below do so too, and return when it ends.
  JobHandle Job() const { return result_->Start().Job(); }

  template <typename F>
  void ForEach(F function) const {
    Collector<T> values(&function);
    for (const Row& row : result_->Start()) convert_(row, values);
  }

  // With a limit, the job is cancelled once it has given that many.
  std::vector<T> Collect(size_t limit = SIZE_MAX) const {
    std::vector<T> values;
    if (limit == 0) return values;
    ForEach([&](const T& value) {
      if (values.size() == limit) return;
      values.push_back(value);
      if (values.size() == limit) Job().Cancel();
    });
    return values;
  }

  // A line for each value, as soon as it arrives: by its operator<<, or else as (field,field).
  void Print() const { WriteLines(std::nullopt, WriteMode::kOverwrite); }
  void WriteAsText(const std::string& path, WriteMode mode = WriteMode::kNoOverwrite) const { WriteLines(path, mode); }

 private:
  void WriteLines(const std::optional<std::string>& path, WriteMode mode) const {
    result_->WriteLines(path, mode, [&](const Row& row, std::string& out) {
      auto append = [&](const T& value) {
        detail::AppendText(value, out);
        out += '\n';
      };
      Collector<T> values(&append);
      convert_(row, values);
    });
  }

  std::shared_ptr<detail::LazyResult> result_;
  Convert convert_;
};

// A table whose rows are values of a type in types.h. Its functions run inside the job, each subtask with its own
// copy, so it can go back into SQL.
template <typename T>
class DataStream {
 public:
  explicit DataStream(const Table& table)
      : table_(table.Shaped(detail::TypeOf<detail::RowOf<T>>(), detail::Struct<T>)) {}

  // Takes (const T&, Collector<U>&).
  template <typename F, typename U = detail::CollectedBy<F>>
  DataStream<U> FlatMap(F function) const {
    return Apply<U>("FlatMap", std::move(function));
  }
  template <typename F>
  auto Map(F function) const {
    auto mapping = detail::Mapping<T>(std::move(function));
    return Apply<detail::CollectedBy<decltype(mapping)>>("Map", std::move(mapping));
  }
  template <typename F>
  DataStream Filter(F keep) const {
    return Apply<T>("Filter", detail::Filtering<T>(std::move(keep)));
  }

  // The table's columns are a struct's fields, or else f0, f1 and so on.
  const Table& ToTable() const { return table_; }

  // Each call gives a run of its own, which is refused if the table updates.
  ResultStream<T> Results() const {
    return {std::make_shared<detail::LazyResult>(table_, true),
            [](const Row& row, Collector<T>& out) { out.Collect(row.As<T>()); }};
  }
  std::vector<T> Collect(size_t limit = SIZE_MAX) const { return Results().Collect(limit); }
  void Print() const { Results().Print(); }
  void WriteAsText(const std::string& path, WriteMode mode = WriteMode::kNoOverwrite) const {
    Results().WriteAsText(path, mode);
  }

 private:
  template <typename U, typename F>
  DataStream<U> Apply(const char* name, F function) const {
    auto of_row = [function = std::move(function)](const detail::RowOf<T>& row, Collector<U>& out) mutable {
      if constexpr (detail::Record<T>) {
        function(row, out);
      } else {
        function(std::get<0>(row), out);
      }
    };
    return DataStream<U>(table_.FlatMapped(Function(name, std::move(of_row))));
  }

  Table table_;
};

}  // namespace millrace::inline v1
