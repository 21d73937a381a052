#pragma once

#include "stream.h"

// The Table API. docs/cpp-api.md is its manual.
namespace millrace::inline v1 {

enum class RuntimeMode : uint8_t { kStreaming, kBatch };
enum class Boundedness : uint8_t { kBounded, kUnbounded };

namespace detail {

// One run of a user's source.
class Source {
 public:
  virtual ~Source() = default;
  virtual bool Poll(ArrayBuilder& rows) = 0;
  virtual std::optional<std::string> Snapshot() const = 0;
  virtual void Restore(std::string_view snapshot) = 0;
};

template <typename S>
class SourceAdapter final : public Source {
 public:
  using Value = CollectedBy<S>;

  explicit SourceAdapter(S source) : source_(std::move(source)) {}

  bool Poll(ArrayBuilder& rows) override {
    auto write = [&](const Value& value) { WriteRow(value, rows); };
    Collector<Value> out(&write);
    return source_(out);
  }
  std::optional<std::string> Snapshot() const override {
    std::optional<std::string> snapshot;
    if constexpr (Struct<S>) Save(source_, snapshot.emplace());
    return snapshot;
  }
  void Restore([[maybe_unused]] std::string_view snapshot) override {
    if constexpr (Struct<S>) LoadAll(snapshot, source_);
  }

 private:
  S source_;
};

}  // namespace detail

// A session: its settings, tables, views and functions. Copies share it, and it is safe from any thread. Jobs in this
// process are cancelled once it and all that was made from it have been destroyed.
//
// The name of a table or a view is plain, or has its parts between dots.
class TableEnvironment {
 public:
  // Runs jobs in this process, or on the cluster whose job manager has this REST address.
  explicit TableEnvironment(const std::string& cluster_url = {});

  // As SET does. Both take effect for every query that runs afterwards, whenever its Table was made.
  void Set(std::string_view key, std::string_view value) const;
  void SetRuntimeMode(RuntimeMode mode) const;

  // Runs one statement. Returns once a job has started, and does not wait for its end.
  TableResult ExecuteSql(std::string_view statement) const;
  Table SqlQuery(std::string_view query) const;
  std::string ExplainSql(std::string_view statement) const;
  StatementSet CreateStatementSet() const { return StatementSet(connection_); }

  Table From(std::string_view table) const;
  Table From(const TableDescriptor& descriptor) const;
  void CreateTemporaryTable(std::string_view name, const TableDescriptor& descriptor) const;
  void CreateTemporaryView(std::string_view name, const Table& table) const;
  template <typename T>
  void CreateTemporaryView(std::string_view name, const DataStream<T>& stream) const {
    CreateTemporaryView(name, stream.ToTable());
  }

  // A function of this program, as Function takes it. It cannot run on a cluster.
  template <typename F>
  void CreateTemporaryFunction(std::string name, F implementation) const {
    CreateTemporaryFunction(Function(std::move(name), std::move(implementation)));
  }
  void CreateTemporaryFunction(const Function& function) const;
  // A function of a shared library, which is sent along to a cluster.
  void CreateTemporaryFunction(std::string_view name, std::string_view symbol, std::string_view library_path) const;

  template <typename T>
  Table FromValues(const std::vector<T>& rows) const {
    const detail::ArrowType type = detail::TypeOf<detail::RowOf<T>>();
    detail::ArrayBuilder values(type);
    for (const T& row : rows) detail::WriteRow(row, values);
    return FromValues(type, values);
  }

  // Takes anything callable as bool(Collector<T>&), which collects what is at hand without waiting long, and returns
  // whether more may come. If it is a struct with MILLRACE_FIELDS, those are checkpointed as its position.
  template <typename S, typename T = detail::CollectedBy<S>>
  DataStream<T> FromSource(S source, Boundedness boundedness = Boundedness::kUnbounded) const {
    const auto open = [source = std::move(source)] { return std::make_unique<detail::SourceAdapter<S>>(source); };
    return DataStream<T>(FromSource(detail::TypeOf<detail::RowOf<T>>(), open, boundedness));
  }

  // Connects, and reads until the other side closes.
  DataStream<std::string> SocketTextStream(const std::string& host, int port, char delimiter = '\n') const;

  // For a table that only appends.
  template <typename T>
  DataStream<T> ToDataStream(const Table& table) const {
    return DataStream<T>(table);
  }
  // True for a row that is added, and false for one that is taken back.
  template <typename T>
  ResultStream<std::pair<bool, T>> ToRetractStream(const Table& table) const {
    return ToChangelogStream<T>(table).Map([](const Change<T>& change) {
      return std::pair(change.kind == ChangeKind::kInsert || change.kind == ChangeKind::kUpdateAfter, change.value);
    });
  }
  template <typename T>
  ResultStream<Change<T>> ToChangelogStream(const Table& table) const {
    return {std::make_shared<detail::LazyResult>(table, false),
            [](const Row& row, Collector<Change<T>>& out) { out.Collect({row.kind(), row.As<T>()}); }};
  }

 private:
  Table FromValues(const detail::ArrowType& type, detail::ArrayBuilder& rows) const;
  Table FromSource(const detail::ArrowType& type, std::function<std::unique_ptr<detail::Source>()> open,
                   Boundedness boundedness) const;

  std::shared_ptr<detail::Connection> connection_;
};

}  // namespace millrace::inline v1
