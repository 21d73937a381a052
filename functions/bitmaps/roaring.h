#pragma once

#include <optional>
#include <string_view>

#include "functions/bitmaps/ranges.h"

// The portable format of 32-bit Roaring bitmaps, which Flink, ClickHouse, Doris and the Roaring libraries exchange:
// https://github.com/RoaringBitmap/RoaringFormatSpec
//
// A column of BITMAP holds what AppendRoaring writes, so equal sets have equal bytes.
namespace millrace::functions::bitmaps {

// Gives each container its smallest form.
void AppendRoaring(const Ranges& ranges, Buffer& out);
// Takes containers in any form. Gives nothing if the bytes are not exactly one bitmap.
std::optional<Ranges> ParseRoaring(std::string_view bytes);
// For a value of a BITMAP column.
Ranges RangesOf(std::string_view bitmap);
// Writes such a value as in "{1,2,7}". A few bytes can hold billions of members, so a text of more than 512 KiB is cut
// short, and ends in ",...}".
void AppendBitmapText(std::string_view bitmap, Buffer& out);

}  // namespace millrace::functions::bitmaps
