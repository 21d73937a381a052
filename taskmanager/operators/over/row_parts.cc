#include "taskmanager/operators/over/row_parts.h"

#include "proto/convert.h"

namespace millrace {

void RowParts::Encode(const ChangeBatch& batch, const pb::OverSpec& spec, std::span<const uint32_t> argument_columns) {
  const SortKeys order = FromProto(spec.order().keys());
  EncodeKeys(batch.Select(order.columns), batch.rows, parts_[kOrder], order.orders);
  for (const auto& [part, bound] : {std::pair{kStart, &spec.start()}, {kEnd, &spec.end()}}) {
    const size_t count = bound->has_column();
    EncodeKeys(std::span(batch.columns).subspan(bound->column(), count), batch.rows, parts_[part],
               std::span(order.orders).first(count));
  }
  EncodeValues(batch.Select(argument_columns), batch.rows, parts_[kArguments]);
  EncodeValues(batch.columns, batch.rows, parts_[kWhole]);
}

std::string_view RowParts::Join(size_t row, std::string_view last) {
  joined_.Clear();
  for (const EncodedRows& part : std::span(parts_).first(kWhole)) joined_.AppendSized(part[row]);
  joined_.AppendSized(last);
  return joined_.view();
}

}  // namespace millrace
