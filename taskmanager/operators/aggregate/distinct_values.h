#pragma once

#include <span>
#include <vector>

#include "core/data/change_batch.h"
#include "functions/aggregate.h"
#include "proto/convert.h"
#include "proto/operators/aggregate.pb.h"
#include "state/tables/entry_table.h"

namespace millrace {

// Turns the step of each row that fails the condition into kSkip.
void SkipUnless(const Column& condition, std::span<Step> steps);

// The values that the DISTINCT calls on one list of arguments have seen in each group. The calls differ in their
// function or their FILTER, and share one table so that a row is looked up once.
class DistinctValues {
 public:
  DistinctValues(const Repeated<pb::AggregateCall>& calls, bool input_retracts, KeyedStore& store, Millis ttl);

  // Looks up the batch's rows, whose groups are given.
  void Probe(const ChangeBatch& batch, std::span<Entry* const> groups);
  // For rows that are hashed by these keys, each of a group and its values.
  void Probe(const EncodedRows& keys) { table_.Probe(keys, entries_); }
  // Turns the steps of one call into kSkip, but for a value's first addition and its last retraction.
  void Filter(size_t call, std::span<Step> steps);

 private:
  // For each call, how many live rows hold the value. Without retractions it counts no further than 1.
  class Counts final : public EntryCodec {
   public:
    explicit Counts(size_t calls) : calls_(calls) {}

    std::span<uint64_t> Of(std::byte* value) const { return {reinterpret_cast<uint64_t*>(value), calls_}; }
    size_t size() const override { return calls_ * sizeof(uint64_t); }
    void Create(std::byte* value) const override;
    void Save(const std::byte* value, Buffer& out) const override;
    void Load(ByteReader& in, std::byte* value) const override;

   private:
    size_t calls_;
  };

  std::vector<uint32_t> args_;
  bool counts_copies_;
  Counts counts_;
  EntryTable table_;
  EncodedRows values_;
  EncodedRows keys_;
  std::vector<Entry*> entries_;
};

}  // namespace millrace
