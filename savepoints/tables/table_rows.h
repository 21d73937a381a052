#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <map>
#include <string>
#include <vector>

#include "savepoints/tables/state_table.h"

// What the tables of all operators share.
namespace millrace::savepoints {

inline const Field kCopiesField{"copies", Type::BigInt()};

std::vector<Field> FieldsAt(std::span<const Field> fields, std::span<const uint32_t> columns);
std::vector<Field> Joined(std::vector<Field> first, std::span<const Field> more);
std::vector<uint32_t> ColumnRange(size_t count);

ColumnPtr NullColumn(const Type& type, size_t rows);
EncodedRows KeysAt(const ChangeBatch& rows, std::span<const uint32_t> columns);

// Builds a table's rows a value at a time, from left to right, and emits them in batches.
class RowCollector {
 public:
  RowCollector(std::span<const Field> fields, Output& out) : columns_(MakeColumns(TypesOf(fields))), out_(out) {}

  // Each takes so many columns from the front of the bytes, which are in the key or in the value encoding.
  RowCollector& Keys(ByteReader& in, size_t count, SortOrder order = {});
  RowCollector& Keys(std::string_view bytes, size_t count, SortOrder order = {});
  RowCollector& Values(std::string_view bytes, size_t count);

  RowCollector& Number(uint64_t value);
  RowCollector& Flag(bool value);
  RowCollector& Time(int64_t millis);
  RowCollector& Text(std::string_view text);
  RowCollector& Nulls(size_t count);

  void EndRow();

  // Must follow the last row.
  void Finish();

 private:
  std::vector<Column> columns_;
  Output& out_;
  size_t next_ = 0;
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

// How many times a written row counts. NULL stands for once. Throws kData for a number that is negative or absurd.
int64_t CopiesAt(const Column& copies, size_t row);

// Gives each row as many times as `copies` says, a batch at a time.
void Repeat(const ChangeBatch& rows, const Column& copies, absl::FunctionRef<void(const ChangeBatch&)> take);

// Keys whose rows can be found only by a scan of their key group. They are gathered, so that there are few scans.
class PendingKeys {
 public:
  using Keys = absl::flat_hash_set<std::string>;

  void Add(KeyGroup group, std::string_view key);
  bool IsFull() const;

  // Gives the keys of each group, and forgets them.
  void Drain(absl::FunctionRef<void(KeyGroup, const Keys&)> take);

 private:
  std::map<KeyGroup, Keys> keys_;
  size_t bytes_ = 0;
};

// The start of `bytes` that holds values of these types in the key encoding.
std::string_view KeyPrefix(std::string_view bytes, std::span<const Type> types);

}  // namespace millrace::savepoints
