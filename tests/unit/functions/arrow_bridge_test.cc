#include "functions/user/arrow_bridge.h"

#include <gmock/gmock.h>

#include "core/data/decimal.h"
#include "core/error.h"

namespace millrace::functions {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Of ROW<flag BOOLEAN, counts MAP<STRING, BIGINT>>, with NULLs at every level and keys that are not UTF-8.
ColumnPtr NestedRows(int count) {
  Column rows(
      Type::Row({{"flag", Type(TypeKind::kBoolean)}, {"counts", Type::Map(Type::String(), Type(TypeKind::kBigInt))}}));
  for (int row = 0; row < count; ++row) {
    if (row % 7 == 3 && row < 60) {  // So the bitmap stops short.
      rows.AppendNull();
      continue;
    }
    rows.mutable_child(0).Append<uint8_t>(row % 3 == 0);
    Column& map = rows.mutable_child(1);
    for (int entry = 0; entry < row % 4; ++entry) {
      if (entry == 2) {
        map.mutable_child(0).AppendNull();
      } else {
        map.mutable_child(0).AppendBytes(std::string(entry + 1, '\xff'));
      }
      map.mutable_child(1).Append<int64_t>(row);
    }
    map.FinishList();
    rows.FinishRow();
  }
  return Share(std::move(rows));
}

TEST(ArrowBridge, AppendsAnySliceOfWhatItExports) {
  const ColumnPtr rows = NestedRows(200);
  OwnedArray array;
  ExportColumn(rows, array);
  Column copy(rows->type());
  for (const int64_t length : {5, 0, 70, 125}) {
    array.offset = static_cast<int64_t>(copy.size());
    array.length = length;
    array.null_count = -1;
    ImportColumn(array, copy);
  }
  ASSERT_EQ(copy.size(), rows->size());
  for (size_t row = 0; row < copy.size(); ++row) EXPECT_TRUE(SameValue(copy, row, *rows, row)) << row;
}

TEST(ArrowBridge, TakesAnArrayWithoutRows) {
  const ColumnPtr none = NestedRows(0);
  OwnedArray array;
  ExportColumn(none, array);
  Column copy(none->type());
  ImportColumn(array, copy);
  EXPECT_EQ(copy.size(), 0);
}

TEST(ArrowBridge, RefusesAnArrayThatIsNotOfItsType) {
  const auto import_as = [](const ArrowArray& array, const Type& type) {
    return [&array, type] {
      Column out(type);
      ImportColumn(array, out);
    };
  };
  const int32_t offsets[] = {0, 3, 1};
  const void* buffers[] = {nullptr, offsets, "abc"};
  const ArrowArray backwards{.length = 2, .n_buffers = 3, .buffers = buffers, .release = [](ArrowArray*) {}};
  EXPECT_THAT(import_as(backwards, Type::String()), ThrowsMessage<Error>(HasSubstr("not a valid STRING")));
  EXPECT_THAT(import_as(backwards, Type(TypeKind::kInt)), ThrowsMessage<Error>(HasSubstr("not a valid INT")));
  EXPECT_THAT(import_as(ArrowArray{}, Type::String()), ThrowsMessage<Error>(HasSubstr("not a valid STRING")));

  Column wide(Type::Decimal(4, 0));
  wide.Append<Int128>(1000);
  OwnedArray array;
  ExportColumn(Share(std::move(wide)), array);
  EXPECT_THAT(import_as(array, Type::Decimal(3, 0)), ThrowsMessage<Error>(HasSubstr("too many digits")));
}

}  // namespace
}  // namespace millrace::functions
