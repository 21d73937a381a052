#include "tests/unit/taskmanager/harness.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <atomic>

#include "connectors/formats/cdc/event_marks.h"
#include "core/check.h"
#include "core/data/batch_checks.h"
#include "functions/evaluator.h"
#include "io/directories.h"
#include "planner/sql_session.h"
#include "proto/checkpoint.pb.h"
#include "proto/convert.h"
#include "proto/job_graph.pb.h"
#include "proto/operators/table_io.pb.h"
#include "state/checkpoints/checkpoint_files.h"
#include "state/keyed_store.h"
#include "taskmanager/operators/factory.h"
#include "taskmanager/operators/join/lookup_join.h"
#include "tests/unit/taskmanager/change_text.h"

namespace millrace {
namespace {

struct TestClock final : WallClock {
  WallTime Now() const override { return now; }

  std::atomic<WallTime> now = WallTime(3'600'000);
};

// A node of the job graph. That of a source or of the result has no operator.
struct TestNode final : Output {
  void Emit(const ChangeBatch& batch) override {
    if (batch.rows == 0) return;
    CheckBatch(batch, types);
    for (const auto& read : readers) read(batch);
  }

  const pb::Node* node = nullptr;
  std::vector<Type> types;
  std::vector<std::function<void(const ChangeBatch&)>> readers;
  Watermark passed_on = kNoWatermark;

  EvalContext eval;
  NodeCounters counters;
  std::unique_ptr<KeyedStore> store;
  std::unique_ptr<OperatorContext> context;
  std::unique_ptr<Operator> op;

  std::optional<pb::KeyedSnapshot> keyed_snapshot;
  std::vector<std::string> unkeyed_snapshot;
};

bool IsResult(const pb::Node& node) { return node.spec().Is<pb::CollectSpec>() || node.spec().Is<pb::SinkSpec>(); }

// A test writes a table's physical columns, and then the metadata that the query reads.
std::vector<Field> WrittenColumns(const pb::Node& source, const pb::SourceSpec& spec) {
  std::vector<Field> written = FromProto(spec.table().columns());
  for (const Field& read : FromProto(source.output())) {
    if (std::ranges::count(written, read.name, &Field::name) == 0 && !connectors::cdc::IsMark(read.name)) {
      written.push_back(read);
    }
  }
  return written;
}

pb::JobGraph Plan(const std::string& script) {
  SqlSession session{Settings()};
  PlannedStatement last;
  for (const ScriptStatement& statement : SplitScript(Set("table.local-time-zone", "UTC") + script)) {
    last = session.Execute(statement.text, statement.first_line);
  }
  CHECK(last.job, "the script must end in a query or an INSERT");
  return *last.job;
}

std::string CreateTable(std::string_view table, std::string_view columns, std::string_view options) {
  return fmt::format(
      "CREATE TABLE {} ({}) WITH ('topic' = 't', 'properties.bootstrap.servers' = 'broker.invalid:9092', {});", table,
      columns, options);
}

}  // namespace

class Harness::Job {
 public:
  Job(const std::string& script, StateBetweenSteps state)
      : state_(state), graph_(Plan(script)), budget_(state == StateBetweenSteps::kEvicted ? 1 : 1 << 30) {
    for (const pb::Node& node : graph_.nodes()) {
      TestNode& added = nodes.emplace_back();
      added.node = &node;
      added.types = TypesOf(FromProto(node.output()));
      for (const pb::Input& input : node.inputs()) Connect(nodes[input.node()], added, input.port());
      if (!node.inputs().empty() && !IsResult(node)) Open(added);
    }
  }

  // Does what a task does around each piece of work.
  std::string Step(const std::function<void()>& work) {
    Tick();
    work();
    Tick();
    if (state_ == StateBetweenSteps::kRestored && !has_ended_) CheckpointAndRestore();
    return absl::StrJoin(std::exchange(changes_, {}), " ");
  }

  void Feed(std::string_view table, std::string_view changes) {
    size_t scans = 0;
    for (TestNode& source : nodes) {
      pb::SourceSpec spec;
      if (!source.node->spec().UnpackTo(&spec) || spec.table().name() != table) continue;
      source.Emit(ParseChanges(changes, WrittenColumns(*source.node, spec), FromProto(source.node->output())));
      ++scans;
    }
    CHECK(scans > 0, "the query does not read that table");
  }

  void AdvanceWatermark(Watermark watermark) {
    for (TestNode& node : nodes) {
      if (node.node->inputs().empty()) node.passed_on = watermark;
    }
  }

  void CheckpointAndRestore() {
    checkpoint_ = checkpoint_.Next();
    ForEachOperator([&](TestNode& node) { node.op->Flush(node); });
    ForEachOperator([&](TestNode& node) {
      node.unkeyed_snapshot.clear();
      if (const auto unkeyed = node.op->Snapshot(checkpoint_)) node.unkeyed_snapshot.push_back(*unkeyed);
      if (node.store->has_tables()) node.keyed_snapshot = node.store->Snapshot(files_)();
      Open(node);
    });
  }

  void EndInput() {
    has_ended_ = true;
    ForEachOperator([&](TestNode& node) {
      node.eval.watermark = kFinalWatermark;
      node.op->AdvanceTime(kFinalWatermark, node);
      node.op->Flush(node);
      node.op->EndOfInput(node);
    });
  }

 private:
  void Connect(TestNode& producer, TestNode& consumer, Port port) {
    if (IsResult(*consumer.node)) {
      producer.readers.emplace_back([this, &producer](const ChangeBatch& batch) { Collect(batch, producer.types); });
    } else {
      producer.readers.emplace_back(
          [&consumer, port](const ChangeBatch& batch) { consumer.op->Process(port, batch, consumer); });
    }
  }

  void Open(TestNode& node) {
    node.op.reset();
    node.store = std::make_unique<KeyedStore>(folder_.path() + "/" + RandomId(), KeyGroups(kKeyGroups), Subtask(),
                                              budget_, node.node->state().tables(), clock);
    if (node.keyed_snapshot) node.store->Restore(std::vector<const pb::KeyedSnapshot*>{&*node.keyed_snapshot}, files_);
    const std::vector<std::vector<Field>> columns = InputColumnsOf(graph_, *node.node);
    std::vector<std::vector<Type>> inputs;
    std::ranges::transform(columns, std::back_inserter(inputs), TypesOf);
    node.context = std::make_unique<OperatorContext>(OperatorContext{.inputs = inputs,
                                                                     .input_columns = columns,
                                                                     .output = FromProto(node.node->output()),
                                                                     .store = *node.store,
                                                                     .eval = node.eval,
                                                                     .clock = clock,
                                                                     .counters = node.counters,
                                                                     .restored = node.unkeyed_snapshot});
    if (pb::LookupJoinSpec lookup; node.node->spec().UnpackTo(&lookup)) {
      node.op = MakeLookupJoin(lookup, *node.context, lookup_table.Open(lookup));
    } else {
      node.op = MakeOperator(*node.node, *node.context);
    }
    node.store->FinishDeclaring();
  }

  void ForEachOperator(const std::function<void(TestNode&)>& visit) {
    for (TestNode& node : nodes) {
      if (node.op) visit(node);
    }
  }

  void Tick() {
    if (has_ended_) return;
    ForEachOperator([&](TestNode& node) {
      if (node.store->Tick(clock.Now())) {
        node.op->Flush(node);
        node.store->Shrink();
      }
    });
    ForEachOperator([&](TestNode& node) {
      MergeWatermarks(node);
      if (node.op->NextWakeUp() > clock.Now()) return;
      node.op->WakeUp(clock.Now(), node);
      node.passed_on = std::max(node.passed_on, node.op->OwnWatermark());
    });
  }

  void MergeWatermarks(TestNode& node) {
    Watermark least = kFinalWatermark;
    for (const pb::Input& input : node.node->inputs()) least = std::min(least, nodes[input.node()].passed_on);
    if (least <= node.eval.watermark) return;
    node.eval.watermark = least;
    node.passed_on = node.op->AdvanceTime(least, node);
  }

  void Collect(const ChangeBatch& batch, std::span<const Type> types) {
    const std::vector<std::string> rows = FormatRows(batch, types);
    for (size_t row = 0; row < batch.rows; ++row) {
      changes_.push_back(std::string(ShortName(batch.kind(row))) + rows[row]);
      if (!IsRetraction(batch.kind(row))) {
        result_.insert(rows[row]);
      } else if (!result_.extract(rows[row]) && !allows_absent_retractions) {
        ADD_FAILURE() << changes_.back() << " retracts a row that the result does not hold";
      }
    }
  }

  static constexpr uint32_t kKeyGroups = 4;

  const StateBetweenSteps state_;
  const pb::JobGraph graph_;
  TemporaryDirectory folder_;
  MemoryBudget budget_;
  const CheckpointFiles files_{LocalFileSystem(), folder_.path(), 1};
  CheckpointId checkpoint_;
  bool has_ended_ = false;
  std::vector<std::string> changes_;  // Of this step.
  std::multiset<std::string> result_;

 public:
  bool allows_absent_retractions = false;
  TestClock clock;
  LookupTable lookup_table;
  std::deque<TestNode> nodes;  // Last, since their stores use the rest.
};

Harness::Harness(const std::string& script, StateBetweenSteps state) : job_(std::make_unique<Job>(script, state)) {}

Harness::~Harness() = default;

std::string Harness::Start() {
  return job_->Step([] {});
}

std::string Harness::Feed(std::string_view table, std::string_view changes) {
  return job_->Step([&] { job_->Feed(table, changes); });
}

std::string Harness::AdvanceWatermark(int64_t millis) {
  return job_->Step([&] { job_->AdvanceWatermark(Watermark(millis)); });
}

std::string Harness::AdvanceClock(int64_t millis) {
  return job_->Step([&] { job_->clock.now = job_->clock.Now() + Millis(millis); });
}

std::string Harness::CheckpointAndRestore() {
  return job_->Step([&] { job_->CheckpointAndRestore(); });
}

std::string Harness::EndInput() {
  return job_->Step([&] { job_->EndInput(); });
}

LookupTable& Harness::lookup_table() { return job_->lookup_table; }

void Harness::AllowAbsentRetractions() { job_->allows_absent_retractions = true; }

bool Harness::HasOperator(std::string_view label_start) const {
  return std::ranges::any_of(job_->nodes,
                             [&](const TestNode& node) { return node.node->label().starts_with(label_start); });
}

uint64_t Harness::LateRows() const {
  uint64_t rows = 0;
  for (const TestNode& node : job_->nodes) rows += node.counters.late_rows.get();
  return rows;
}

std::string NameOfPlace(const testing::TestParamInfo<StateBetweenSteps>& test) {
  constexpr const char* kNames[] = {"Cached", "Evicted", "Restored"};
  return kNames[static_cast<int>(test.param)];
}

std::string Appends(std::string_view table, std::string_view columns) {
  return CreateTable(table, columns,
                     "'connector' = 'kafka', 'scan.startup.mode' = 'earliest-offset', 'format' = 'json'");
}

std::string Changes(std::string_view table, std::string_view columns) {
  return Set("table.exec.source.cdc-events-duplicate", "false") +
         CreateTable(table, columns,
                     "'connector' = 'kafka', 'scan.startup.mode' = 'earliest-offset', 'format' = 'debezium-json'");
}

std::string Upserts(std::string_view table, std::string_view columns) {
  return CreateTable(table, columns, "'connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'json'");
}

std::string Set(std::string_view key, std::string_view value) { return fmt::format("SET '{}' = '{}';", key, value); }

}  // namespace millrace
