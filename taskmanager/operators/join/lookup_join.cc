#include "taskmanager/operators/join/lookup_join.h"

#include "connectors/table_proto.h"
#include "core/data/batch_size.h"
#include "functions/evaluator.h"
#include "proto/convert.h"
#include "state/keyed_store.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/entry_table.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/join/retrying_lookup.h"
#include "taskmanager/operators/stored_rows.h"

namespace millrace {
namespace {

ChangeBatch Joined(const ChangeBatch& left, RowList left_rows, const ChangeBatch& right, RowList right_rows) {
  ChangeBatch joined = left.Gather(left_rows);
  for (const ColumnPtr& column : right.columns) joined.columns.push_back(Gather(*column, right_rows));
  return joined;
}

// A narrow row may find wide ones, or many. `look_up` takes a piece of the batch, and returns the bytes that it needed.
void LookUpInPieces(const ChangeBatch& batch, BatchSizer& sizer,
                    absl::FunctionRef<size_t(const ChangeBatch&)> look_up) {
  for (size_t begin = 0; begin < batch.rows;) {
    const size_t end = EndOfPieceByRows(batch, begin, sizer.rows());
    sizer.Observe(end - begin, end - begin == batch.rows ? look_up(batch) : look_up(batch.Slice(begin, end)));
    begin = end;
  }
}

// Pairs the rows of a batch with what a connector finds for them.
class Matcher {
 public:
  // Each pair is a row of the batch and one of `right`, or kNoRow for padding. They come in the order of the batch.
  using TakePairs = std::function<void(RowList left_rows, const ChangeBatch& right, RowList right_rows)>;

  Matcher(const pb::LookupJoinSpec& spec, const OperatorContext& context, std::unique_ptr<LookupReader> reader)
      : reader_(
            RetryMisses(std::move(reader), spec.retries(), Millis(spec.retry_delay_millis()), context.connector.lease)),
        keys_(FromProto(spec.keys()), context.eval),
        values_(FromProto(spec.values()), context.eval),
        pads_(spec.pads()),
        counters_(context.counters) {
    if (spec.has_condition()) condition_.emplace(std::vector{FromProto(spec.condition())}, context.eval);
  }

  // Returns the size of what the connector has found.
  size_t Match(const ChangeBatch& batch, const TakePairs& take) {
    const LookupMatches matches = reader_->Find({keys_.Evaluate(batch), batch.rows});
    const ChangeBatch right{values_.Evaluate(matches.found), matches.found.rows};
    counters_.join_probes += batch.rows;
    next_unmatched_ = 0;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      const size_t left_bytes = BytesOfRow(batch.columns, row);
      for (uint32_t found = matches.ranges[row].begin; found < matches.ranges[row].end; ++found) {
        if (candidates_.left.size() == kBatchRows || candidate_bytes_ >= kBatchBytes) {
          FinishPiece(batch, right, row, take);
        }
        candidates_.Add(row, found);
        candidate_bytes_ += left_bytes + BytesOfRow(right.columns, found);
      }
    }
    FinishPiece(batch, right, batch.rows, take);
    return matches.found.ByteSize();
  }

 private:
  struct Pairs {
    void Add(uint32_t left_row, uint32_t right_row) {
      left.push_back(left_row);
      right.push_back(right_row);
    }

    std::vector<uint32_t> left;
    std::vector<uint32_t> right;
  };

  // The rows before `open_row` have no further candidates.
  void FinishPiece(const ChangeBatch& batch, const ChangeBatch& right, size_t open_row, const TakePairs& take) {
    Pairs pairs;
    const auto pad_before = [&](size_t row) {
      for (; pads_ && next_unmatched_ < row; ++next_unmatched_) pairs.Add(next_unmatched_, kNoRow);
    };
    size_t matched = 0;
    const auto keep = [&](size_t candidate) {
      ++matched;
      pad_before(candidates_.left[candidate]);
      pairs.Add(candidates_.left[candidate], candidates_.right[candidate]);
      next_unmatched_ = candidates_.left[candidate] + 1;
    };
    if (condition_ && !candidates_.left.empty()) {
      const ChangeBatch joined = Joined(batch, candidates_.left, right, candidates_.right);
      for (const uint32_t candidate : TrueRows(*condition_->Evaluate(joined)[0])) keep(candidate);
    } else {
      for (size_t candidate = 0; candidate < candidates_.left.size(); ++candidate) keep(candidate);
    }
    counters_.CountJoinPairs(candidates_.left.size(), matched);
    pad_before(open_row);
    candidates_ = {};
    candidate_bytes_ = 0;
    take(pairs.left, right, pairs.right);
  }

  std::unique_ptr<LookupReader> reader_;
  Evaluator keys_;
  Evaluator values_;
  std::optional<Evaluator> condition_;
  const bool pads_;
  NodeCounters& counters_;
  Pairs candidates_;
  size_t candidate_bytes_ = 0;
  uint32_t next_unmatched_ = 0;
};

class LookupJoin final : public Operator {
 public:
  LookupJoin(const pb::LookupJoinSpec& spec, const OperatorContext& context, std::unique_ptr<LookupReader> reader)
      : matcher_(spec, context, std::move(reader)) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    LookUpInPieces(batch, sizer_, [&](const ChangeBatch& piece) {
      return matcher_.Match(piece, [&](RowList left_rows, const ChangeBatch& right, RowList right_rows) {
        out.Emit(Joined(piece, left_rows, right, right_rows));
      });
    });
  }

 private:
  Matcher matcher_;
  BatchSizer sizer_;
};

// For an input that updates: a retraction takes back the very rows that were emitted. A key's entry is a queue with
// the output of each of its live rows, in which equal neighbours are counted.
class RememberingLookupJoin final : public Operator {
 public:
  RememberingLookupJoin(const pb::LookupJoinSpec& spec, const OperatorContext& context,
                        std::unique_ptr<LookupReader> reader)
      : matcher_(spec, context, std::move(reader)),
        key_columns_(FromProto(spec.memory().keys())),
        types_(TypesOf(context.output)),
        store_(context.store),
        joined_(context.store, context.store.TakeSpec(pb::TABLE_ROWS), codec_) {}

  void Process(Port, const ChangeBatch& batch, Output& out) override {
    LookUpInPieces(batch, sizer_, [&](const ChangeBatch& piece) {
      store_.YieldIfDue();
      const std::vector<Buffer> outputs = OutputsOfAdditions(piece);
      Apply(piece, outputs, out);
      size_t bytes = 0;
      for (const Buffer& output : outputs) bytes += output.size();
      return bytes;
    });
  }

 private:
  void Apply(const ChangeBatch& batch, std::span<const Buffer> outputs, Output& out) {
    EncodeKeys(batch.Select(key_columns_), batch.rows, keys_);
    joined_.Probe(keys_, entries_);
    RowEmitter emitter(types_, out);
    const auto emit = [&](size_t row, std::string_view output) {
      for (ByteReader in(output); !in.AtEnd();) emitter.Add(batch.kind(row), in.ReadSized());
    };
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry& entry = *entries_[row];
      auto& queue = entry.As<std::string>();
      if (!IsRetraction(batch.kind(row))) {
        emit(row, outputs[row].view());
        Push(outputs[row].view(), queue);
      } else if (!queue.empty()) {
        emit(row, Pop(queue));
      }
      if (queue.empty()) {
        joined_.Erase(entry);
      } else {
        joined_.Put(entry);
      }
    }
    emitter.Finish();
  }

  // For each row, its encoded output rows.
  std::vector<Buffer> OutputsOfAdditions(const ChangeBatch& batch) {
    std::vector<uint32_t> added;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (!IsRetraction(batch.kind(row))) added.push_back(row);
    }
    std::vector<Buffer> outputs(batch.rows);
    const ChangeBatch additions = batch.Gather(added);
    matcher_.Match(additions, [&](RowList left_rows, const ChangeBatch& right, RowList right_rows) {
      EncodeValues(Joined(additions, left_rows, right, right_rows).columns, left_rows.size(), values_);
      for (size_t i = 0; i < left_rows.size(); ++i) outputs[added[left_rows[i]]].AppendSized(values_[i]);
    });
    return outputs;
  }

  static void Push(std::string_view output, std::string& queue) {
    uint64_t copies = 1;
    for (ByteReader in(queue); !in.AtEnd();) {
      const size_t begin = queue.size() - in.rest().size();
      const uint64_t count = in.ReadVarint();
      if (in.ReadSized() != output || !in.AtEnd()) continue;
      copies += count;
      queue.resize(begin);
    }
    queue += Run(copies, output).view();
  }

  static std::string Pop(std::string& queue) {
    ByteReader in(queue);
    const uint64_t copies = in.ReadVarint();
    std::string output(in.ReadSized());
    queue.replace(0, queue.size() - in.rest().size(), copies > 1 ? Run(copies - 1, output).view() : "");
    return output;
  }

  static Buffer Run(uint64_t copies, std::string_view output) {
    Buffer run;
    run.AppendVarint(copies);
    run.AppendSized(output);
    return run;
  }

  Matcher matcher_;
  const std::vector<uint32_t> key_columns_;
  const std::vector<Type> types_;
  KeyedStore& store_;
  BytesCodec codec_;
  EntryTable joined_;
  BatchSizer sizer_;
  EncodedRows keys_;
  EncodedRows values_;
  std::vector<Entry*> entries_;
};

}  // namespace

std::unique_ptr<Operator> MakeLookupJoin(const pb::LookupJoinSpec& spec, const OperatorContext& context,
                                         std::unique_ptr<LookupReader> reader) {
  if (spec.has_memory()) return std::make_unique<RememberingLookupJoin>(spec, context, std::move(reader));
  return std::make_unique<LookupJoin>(spec, context, std::move(reader));
}

static std::unique_ptr<Operator> MakeOperator(const pb::LookupJoinSpec& spec, const OperatorContext& context) {
  const TableLookup lookup{FromProto(spec.table()), FromProto(spec.key_columns()), spec.retries() > 0};
  return MakeLookupJoin(spec, context, OpenLookup(lookup, context.connector));
}

const OperatorRegistration<pb::LookupJoinSpec> kLookupJoinRegistration(MakeOperator);

}  // namespace millrace
