#pragma once

#include <optional>
#include <vector>

#include "proto/convert.h"
#include "proto/operators/ordered.pb.h"
#include "state/tables/time_queue.h"
#include "taskmanager/operators/operator.h"

namespace millrace {

// An operator that is given the rows of each partition in order. Rows that tie keep the order of their arrival.
class OrderedOperator : public Operator {
 public:
  void Process(Port port, const ChangeBatch& batch, Output& out) final;
  Watermark AdvanceTime(Watermark watermark, Output& out) final;
  void EndOfInput(Output& out) final;

 protected:
  OrderedOperator(const pb::RowOrder& order, const OperatorContext& context);

  // Takes rows that are in order. The subclass must keep no handle into a table afterwards.
  virtual void Consume(const ChangeBatch& batch, Output& out) = 0;
  // By event time: every row up to the watermark has been consumed.
  virtual void Settle(Watermark, Output&) {}
  // By event time: a row at or before this time is late.
  virtual Watermark LateUntil() const;
  // Every row has been consumed.
  virtual void Finish(Output&) {}

  // The first key of a row, which must be a timestamp, in milliseconds. NULL lies before all time.
  int64_t TimeOf(const ChangeBatch& batch, size_t row) const;

  const pb::RowOrder::Clock clock_;
  const std::vector<uint32_t> partition_;
  const SortKeys order_;
  const OperatorContext& context_;

 private:
  void Release(int64_t until, Output& out);

  const bool keeps_late_rows_;
  std::optional<TimeQueue> waiting_;
};

// The keys of timers, for a probe.
EncodedRows KeysOf(std::span<const TimeQueue::Item> timers);

}  // namespace millrace
