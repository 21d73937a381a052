#include "functions/kernel/branches.h"

#include <algorithm>

namespace millrace::functions {
namespace {

template <typename T>
void MergeFixedWidth(std::span<const Branch> branches, size_t rows, Column& out) {
  T* const results = out.Extend<T>(rows);
  std::fill_n(results, rows, T{});
  for (const Branch& branch : branches) {
    const T* const values = branch.values->values<T>();
    const size_t mask = branch.values->size() == 1 ? 0 : ~size_t{0};
    for (const size_t row : branch.rows) results[row] = values[row & mask];
    if (!branch.values->MayHaveNulls()) continue;
    for (const size_t row : branch.rows.WhereNull(*branch.values)) out.SetNull(row);
  }
}

void MergeInOrder(std::span<const Branch> branches, size_t rows, Column& out) {
  std::vector<const Column*> sources(rows);
  for (const Branch& branch : branches) {
    for (const size_t row : branch.rows) sources[row] = branch.values.get();
  }
  out.Reserve(rows);
  for (size_t row = 0; row < rows; ++row) {
    const Column* const source = sources[row];
    const size_t at = source != nullptr && source->size() == 1 ? 0 : row;
    if (source == nullptr || source->IsNull(at)) {
      out.AppendNull();
    } else if (out.layout() == Layout::kBytes) {
      out.AppendBytes(source->GetBytes(at));
    } else {
      out.AppendFrom(*source, at);
    }
  }
}

}  // namespace

ColumnPtr MergeBranches(std::span<const Branch> branches, const Type& type) {
  if (branches.size() == 1) return branches[0].values;
  const size_t rows = branches[0].rows.rows();
  Column out(type);
  if (out.layout() < Layout::kBytes) {
    VisitFixedWidth(out.layout(), [&]<typename T>(T) { MergeFixedWidth<T>(branches, rows, out); });
  } else {
    MergeInOrder(branches, rows, out);
  }
  return Share(std::move(out));
}

}  // namespace millrace::functions
