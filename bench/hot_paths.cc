// Micro-benchmarks of what is done for every row. Each reports rows a second.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <numeric>
#include <random>

#include "connectors/formats/codec.h"
#include "connectors/options/options.h"
#include "core/data/change_batch.h"
#include "functions/evaluator.h"
#include "functions/typing.h"
#include "io/directories.h"
#include "state/keyed_store.h"
#include "state/tables/bytes_codec.h"
#include "state/tables/log_table.h"

namespace millrace {
namespace {

const std::vector<Field> kFields{{"auction", Type::BigInt()}, {"price", Type::BigInt()}, {"url", Type::String()}};

ChangeBatch RandomBids(std::mt19937_64& random, uint64_t auctions) {
  std::vector<Column> columns = MakeColumns(TypesOf(kFields));
  for (size_t row = 0; row < kBatchRows; ++row) {
    columns[0].Append<int64_t>(static_cast<int64_t>(random() % auctions));
    columns[1].Append<int64_t>(static_cast<int64_t>(random() % 100'000));
    columns[2].AppendBytes(fmt::format("https://example.com/{:x}/{:x}", random(), random()));
  }
  return TakeBatch(columns, kBatchRows);
}

// Times `work` on one batch, again and again.
void OnBids(benchmark::State& state, const std::function<void(const ChangeBatch&)>& work) {
  std::mt19937_64 random(1);
  const ChangeBatch bids = RandomBids(random, 1000);
  while (state.KeepRunningBatch(kBatchRows)) work(bids);
  state.SetItemsProcessed(state.iterations());
}

// Times `work` on keys that are spread evenly over so many values as the benchmark's argument says.
void OnKeys(benchmark::State& state, const std::function<void(const EncodedRows&)>& work) {
  std::mt19937_64 random(1);
  std::vector<EncodedRows> batches(1 + state.range() / kBatchRows);
  for (EncodedRows& keys : batches) {
    EncodeKeys({RandomBids(random, state.range()).columns.data(), 1}, kBatchRows, keys);
    work(keys);
  }
  for (size_t turn = 0; state.KeepRunningBatch(kBatchRows); ++turn) work(batches[turn % batches.size()]);
  state.SetItemsProcessed(state.iterations());
}

void DecodeJson(benchmark::State& state) {
  const OptionMap given{{"format", "json"}};
  connectors::Options options(given, connectors::Role::kSource);
  const auto decoder = connectors::MakeDecoder(ReadFormat(options, "format", kFields), {kFields});
  std::vector<std::string> texts;
  std::vector<connectors::Message> messages;
  OnBids(state, [&](const ChangeBatch& bids) {
    for (size_t row = texts.size(); row < bids.rows; ++row) {
      texts.push_back(fmt::format(R"({{"auction":{},"price":{},"url":"{}"}})", bids.columns[0]->Get<int64_t>(row),
                                  bids.columns[1]->Get<int64_t>(row), bids.columns[2]->GetBytes(row)));
    }
    if (messages.empty()) messages.assign(texts.begin(), texts.end());
    benchmark::DoNotOptimize(decoder->Decode(messages));
  });
}
BENCHMARK(DecodeJson);

void EvaluateCondition(benchmark::State& state) {
  const ExprPtr remainder = MakeCall("%", {MakeColumnRef(1, Type::BigInt()), MakeInt(123)});
  const EvalContext context;
  Evaluator evaluator(std::vector{MakeCall("=", {remainder, MakeInt(0)})}, context);
  OnBids(state, [&](const ChangeBatch& bids) { benchmark::DoNotOptimize(evaluator.Evaluate(bids)); });
}
BENCHMARK(EvaluateCondition);

void EncodeAndHashKeys(benchmark::State& state) {
  EncodedRows keys;
  OnBids(state, [&](const ChangeBatch& bids) {
    EncodeKeys({bids.columns.data(), 1}, bids.rows, keys);
    for (size_t row = 0; row < bids.rows; ++row) benchmark::DoNotOptimize(HashBytes(keys[row]));
  });
}
BENCHMARK(EncodeAndHashKeys);

void EncodeRows(benchmark::State& state) {
  EncodedRows rows;
  OnBids(state, [&](const ChangeBatch& bids) { EncodeValues(bids.columns, bids.rows, rows); });
}
BENCHMARK(EncodeRows);

void SendToAnotherProcess(benchmark::State& state) {
  const std::vector<Type> types = TypesOf(kFields);
  Buffer bytes;
  OnBids(state, [&](const ChangeBatch& bids) {
    bytes.Clear();
    SerializeBatch(bids, bytes);
    benchmark::DoNotOptimize(DeserializeBatch(bytes.view(), types));
  });
}
BENCHMARK(SendToAnotherProcess);

void FindGroups(benchmark::State& state) {
  const BytesCodec codec;
  EntryMap groups(codec);
  std::vector<Entry*> entries;
  OnKeys(state, [&](const EncodedRows& keys) { groups.FindOrAdd(keys, entries); });
}
BENCHMARK(FindGroups)->Arg(1000)->Arg(4'000'000);

void StoreJoinRows(benchmark::State& state) {
  MemoryBudget budget(0);
  const TemporaryDirectory folder;
  KeyedStore store(folder.path(), KeyGroups(128), {0, 1}, budget, {});
  LogTable log(store, {});
  std::vector<uint32_t> all(kBatchRows);
  std::iota(all.begin(), all.end(), 0);
  OnKeys(state, [&](const EncodedRows& keys) { log.Append(keys, keys, all); });
}
BENCHMARK(StoreJoinRows)->Arg(1000)->Arg(1'000'000);

}  // namespace
}  // namespace millrace

BENCHMARK_MAIN();
