#pragma once

#include "core/data/column.h"
#include "include/millrace/arrow.h"

// Between columns and the Arrow C Data Interface.
namespace millrace::functions {

using OwnedArray = detail::Owned<ArrowArray>;

// Throws kQuery for a type that SQL lacks.
Type ImportType(const ArrowSchema& schema);
Type ImportType(const detail::ArrowType& type);

// Shares the column's buffers, but for booleans, which Arrow packs. Requires a type that ImportType gives.
void ExportColumn(const ColumnPtr& column, ArrowArray& out);
// Appends a copy. Throws kData if the array does not have the shape of the column's type.
void ImportColumn(const ArrowArray& array, Column& out);
ColumnPtr ImportColumn(detail::ArrayBuilder& values, const Type& type);

}  // namespace millrace::functions
