#pragma once

#include <iosfwd>

#include "types.h"

namespace millrace::inline v1 {

// What every call of the API throws. Its message gives the cause, the place in the SQL, and what to try.
class TableException : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
class Connection;
class Page;
class RunningStatement;
}  // namespace detail

enum class ChangeKind : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };
// "+I", "-U", "+U" or "-D".
std::string_view ToString(ChangeKind kind);

// One change of a result. It may outlive the result. The rows of one result are used by one thread at a time.
class Row {
 public:
  ChangeKind kind() const;
  size_t size() const;
  bool IsNull(size_t column) const;

  // T must be able to hold the column's type, and be a std::optional if the value may be NULL.
  template <typename T>
  T Get(size_t column) const {
    return Read<T>(column);
  }
  template <typename T>
  T Get(std::string_view name) const {
    return Read<T>(Find(name));
  }

  // The whole row. A struct takes the columns that have its fields' names, and a tuple takes all in their order.
  template <typename T>
  T As() const {
    if constexpr (detail::Record<T>) {
      return Read<T>(detail::Struct<T> ? kByName : kByPosition);
    } else {
      return std::get<0>(As<std::tuple<T>>());
    }
  }

  // Such as "+I[aa, 1.5]".
  std::string ToString() const;

 private:
  friend class TableResult;
  friend class detail::Page;
  static constexpr size_t kByName = SIZE_MAX - 1, kByPosition = SIZE_MAX - 2;

  Row(std::shared_ptr<detail::Page> page, size_t index) : page_(std::move(page)), index_(index) {}

  size_t Find(std::string_view name) const;
  detail::Cell CellOf(size_t column, detail::ArrowType (*type)()) const;

  template <typename T>
  T Read(size_t column) const {
    try {
      return detail::Read<T>(CellOf(column, detail::TypeOf<T>));
    } catch (const detail::UnexpectedNull& null) {
      throw TableException(ToString().append(": ").append(null.what()));
    }
  }

  std::shared_ptr<detail::Page> page_;
  size_t index_;
};

enum class JobState : uint8_t { kRunning, kFinished, kCanceled, kFailed };

// A job that a statement has started. Safe from any thread.
class JobHandle {
 public:
  const std::string& id() const { return id_; }
  // A job that waits for slots, or restarts, counts as running.
  JobState State() const;
  // Waits for the end, and throws what a failed job failed with. A query ends only if its rows are read.
  JobState Await() const;
  // Returns once the job has ended.
  void Cancel() const;

 private:
  friend class TableResult;
  JobHandle(std::shared_ptr<detail::Connection> connection, std::string id, bool bounded)
      : connection_(std::move(connection)), id_(std::move(id)), bounded_(bounded) {}

  std::shared_ptr<detail::Connection> connection_;
  std::string id_;
  bool bounded_;
};

// What a statement gives. Its rows can be read once, by one thread. When the last copy is destroyed, a query is
// cancelled, and an INSERT goes on.
class TableResult {
 public:
  class Iterator;

  explicit TableResult(std::shared_ptr<detail::RunningStatement> statement) : statement_(std::move(statement)) {}

  std::vector<std::string> ColumnNames() const;
  // Whether a row may be any change but an insert.
  bool Updates() const;

  // Flink's tableau, as the rows arrive.
  void Print() const;
  void Print(std::ostream& out) const;

  // Waits for the next rows. There are none at the end, and after a cancellation.
  std::vector<Row> NextRows() const;
  Iterator begin() const;
  std::nullptr_t end() const { return nullptr; }

  // Throws for a statement that starts no job.
  JobHandle Job() const;
  // Waits for an INSERT, or reads and drops the rest of a query's rows.
  void Await() const;

 private:
  std::shared_ptr<detail::RunningStatement> statement_;
};

class TableResult::Iterator {
 public:
  explicit Iterator(const TableResult& result) : result_(result), rows_(result.NextRows()) {}

  const Row& operator*() const { return rows_[next_]; }
  void operator++() {
    if (++next_ < rows_.size()) return;
    rows_ = result_.NextRows();
    next_ = 0;
  }
  bool operator==(std::nullptr_t) const { return rows_.empty(); }

 private:
  TableResult result_;
  std::vector<Row> rows_;
  size_t next_ = 0;
};

inline TableResult::Iterator TableResult::begin() const { return Iterator(*this); }

}  // namespace millrace::inline v1
