#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/data/change_batch.h"
#include "core/data/key_groups.h"
#include "core/data/row_encoding.h"
#include "core/error.h"

namespace millrace {
namespace {

void AppendRandom(const Type& type, std::mt19937_64& random, Column& out) {
  if (random() % 5 == 0) return out.AppendNull();
  if (out.layout() == Layout::kBytes) {
    std::string text(random() % 4, '\0');
    for (char& byte : text) byte = "\0\1a\xff"[random() % 4];
    out.AppendBytes(text);
  } else if (out.layout() == Layout::kStruct) {
    for (size_t i = 0; i < out.child_count(); ++i) AppendRandom(type.child(i), random, out.mutable_child(i));
    out.FinishRow();
  } else if (out.layout() == Layout::kList) {
    for (size_t left = random() % 3; left > 0; --left) {
      for (size_t i = 0; i < out.child_count(); ++i) AppendRandom(type.child(i), random, out.mutable_child(i));
    }
    out.FinishList();
  } else {
    const int64_t number = static_cast<int64_t>(random()) >> (random() % 64);
    VisitFixedWidth(out.layout(), [&]<typename T>(T) { out.Append<T>(static_cast<T>(number)); });
  }
}

ColumnPtr RandomColumn(const Type& type, size_t rows) {
  std::mt19937_64 random(7);
  Column column(type);
  while (column.size() < rows) AppendRandom(type, random, column);
  return Share(std::move(column));
}

std::vector<Type> EveryLayout() {
  const Type row = Type::Row({{"a", Type::Int()}, {"b", Type::Array(Type::String())}});
  return {Type::TinyInt(),      Type::SmallInt(), Type::Int(), Type::BigInt(),  Type::Float(), Type::Double(),
          Type::Decimal(38, 0), Type::Bytes(),    row,         Type::Array(row)};
}

void ExpectSame(const Column& expected, const Column& actual) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t row = 0; row < expected.size(); ++row) {
    ASSERT_TRUE(SameValue(expected, row, actual, row)) << expected.type().ToString() << ", row " << row;
  }
}

TEST(RowEncoding, GivesBackEveryValue) {
  for (const Type& type : EveryLayout()) {
    const std::vector columns{RandomColumn(type, 300)};
    EncodedRows encoded;
    EncodeValues(columns, 300, encoded);
    Column values(type);
    std::vector<ByteReader> readers = encoded.Readers();
    DecodeValueColumn(readers, values);
    ExpectSame(*columns[0], values);

    const SortOrder order{.descending = true};
    EncodeKeys(columns, 300, encoded, {&order, 1});
    Column keys(type);
    readers = encoded.Readers();
    DecodeKeyColumn(readers, keys, order);
    ExpectSame(*columns[0], keys);
  }
}

template <typename T>
void ExpectKeysInOrder(const Type& type) {
  const std::vector columns{RandomColumn(type, 100)};
  const Column& values = *columns[0];
  for (const SortOrder order : {SortOrder{}, SortOrder{true, false}, SortOrder{false, true}, SortOrder{true, true}}) {
    EncodedRows keys;
    EncodeKeys(columns, 100, keys, {&order, 1});
    for (size_t a = 0; a < 100; ++a) {
      for (size_t b = 0; b < 100; ++b) {
        bool first = order.descending ? values.Get<T>(b) < values.Get<T>(a) : values.Get<T>(a) < values.Get<T>(b);
        if (values.IsNull(a) || values.IsNull(b)) {
          first = values.IsNull(a) != values.IsNull(b) && values.IsNull(b) == order.nulls_last;
        }
        ASSERT_EQ(keys[a] < keys[b], first) << type.ToString() << ", rows " << a << " and " << b;
      }
    }
  }
}

TEST(RowEncoding, KeysCompareAsTheirValuesDo) {
  ExpectKeysInOrder<int32_t>(Type::Int());
  ExpectKeysInOrder<Int128>(Type::Decimal(38, 0));
  ExpectKeysInOrder<double>(Type::Double());
  ExpectKeysInOrder<std::string_view>(Type::Bytes());
}

TEST(RowEncoding, EqualNumbersShareAKey) {
  Column column(Type::Double());
  for (const double value : {0.0, -0.0, std::nan("1"), -std::nan("2")}) column.Append<double>(value);
  EncodedRows keys;
  EncodeKeys(std::vector{Share(std::move(column))}, 4, keys);
  EXPECT_EQ(keys[0], keys[1]);
  EXPECT_EQ(keys[2], keys[3]);
}

TEST(ChangeBatch, CrossesTheWireWholeOrNotAtAll) {
  ChangeBatch batch{.rows = 70, .kinds = std::vector(70, RowKind::kDelete)};
  for (const Type& type : EveryLayout()) batch.columns.push_back(RandomColumn(type, 70));
  Buffer bytes;
  SerializeBatch(Concatenate(std::vector{batch.Slice(0, 9), batch.Slice(9, 70)}), bytes);
  const ChangeBatch received = DeserializeBatch(bytes.view(), EveryLayout());
  EXPECT_EQ(received.kinds, batch.kinds);
  for (size_t i = 0; i < batch.columns.size(); ++i) ExpectSame(*batch.columns[i], *received.columns[i]);
  for (size_t size = 0; size < bytes.size(); size += 37) {
    EXPECT_THROW(DeserializeBatch(bytes.view().substr(0, size), EveryLayout()), Error);
  }
}

TEST(KeyGroups, EachGroupLiesInTheRangeOfItsOwner) {
  const KeyGroups groups(128);
  for (uint32_t subtasks = 1; subtasks <= 128; ++subtasks) {
    for (KeyGroup group = 0; group < 128; ++group) {
      const KeyGroupRange range = groups.RangeOf({groups.Owner(group, subtasks), subtasks});
      ASSERT_TRUE(range.begin <= group && group < range.end) << group << " among " << subtasks;
    }
  }
}

}  // namespace
}  // namespace millrace
