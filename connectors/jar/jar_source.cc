#include "connectors/jar/jar_part.h"
#include "connectors/jar/jar_table.h"
#include "functions/evaluator.h"
#include "functions/typing.h"

// The source of a connector from a jar. Its reader runs in the helper of its task, and its enumerator in one beside the
// job manager. The engine passes their messages on unread, so it keeps them in order with the checkpoints.
namespace millrace::connectors {
namespace {

using JarStep = JarPart::Step;

// A call cannot be woken, so this is how long a barrier may wait.
constexpr Millis kLongestJarPoll = 50ms;
constexpr Millis kBetweenTicksOfBusyEnumerator = 5ms;
constexpr Millis kBetweenTicksOfEnumerator = 200ms;

std::vector<Type> TypesOfScan(const TableScan& scan) {
  std::vector<Type> types = TypesOf(scan.columns);
  for (const Field& field : scan.metadata) types.push_back(field.type);
  return types;
}

class JarReader final : public SourceReader {
 public:
  JarReader(const JarPart::Opening& opening, const TableScan& scan, const ConnectorContext& context)
      : part_(functions::TaskHelpers::OfThisThread(), opening),
        types_(TypesOfScan(scan)),
        send_(context.send_to_coordinator) {}

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    Buffer& request = part_.Begin(JarStep::kRows);
    request.AppendVarint(max_rows);
    request.AppendVarint(std::min(max_wait, kLongestJarPoll).count());
    snapshot_.reset();
    ByteReader reply = Call();
    SourceBatch batch = ReadBatch(reply);
    batch.finished = reply.ReadFixed<uint8_t>() != 0;
    return batch;
  }

  // A SourceFunction runs ahead of the engine, on a thread of its own.
  std::optional<SourceBatch> RowsBeforeBarrier(CheckpointId id) override {
    part_.Begin(JarStep::kSnapshot).AppendVarint(id.number());
    ByteReader reply = Call();
    SourceBatch batch = ReadBatch(reply);
    snapshot_ = part_.Store(reply.rest());
    return batch.changes.rows > 0 ? std::optional(std::move(batch)) : std::nullopt;
  }

  void Receive(const std::string& message) override {
    snapshot_.reset();
    part_.Begin(JarStep::kMessage).AppendSized(message);
    Call();
  }

  std::vector<SplitStatus> Splits() const override { return splits_; }
  // A restore deals the splits out anew, so each starts from the least watermark that was stored.
  SplitIdentity IdentityOf(uint32_t) const override { return {RandomId()}; }

  // If none is at hand, the input has ended or been drained, so that no more rows are wanted.
  std::string Snapshot(CheckpointId id) override {
    if (!snapshot_) RowsBeforeBarrier(id);
    return *snapshot_;
  }

  void CheckpointComplete(CheckpointId id) override {
    part_.Begin(JarStep::kComplete).AppendVarint(id.number());
    Call();
  }

 private:
  SourceBatch ReadBatch(ByteReader& reply) {
    SourceBatch batch{.changes = ReadJarRows(reply, types_)};
    batch.runs.resize(reply.ReadVarint());
    for (SplitRun& run : batch.runs) {
      run.split = static_cast<uint32_t>(reply.ReadVarint());
      run.end = static_cast<uint32_t>(reply.ReadVarint());
    }
    splits_.resize(reply.ReadVarint());
    for (uint64_t count = reply.ReadVarint(); count > 0; --count) splits_.at(reply.ReadVarint()).finished = true;
    return batch;
  }

  // Each reply has the step's result, and then the messages for the enumerator.
  ByteReader Call() {
    ByteReader reply = part_.Call();
    const ByteReader result(reply.Read(reply.ReadFixed<uint32_t>()));
    while (!reply.AtEnd()) send_(std::string(reply.ReadSized()));
    return result;
  }

  JarPart part_;
  const std::vector<Type> types_;
  const std::function<void(std::string)> send_;
  // One stands in while the reader has none, so that it holds event time back, as in Flink.
  std::vector<SplitStatus> splits_{1};
  std::optional<std::string> snapshot_;  // The last, until the reader moves on.
};

class JarEnumerator final : public SourceCoordinator {
 public:
  JarEnumerator(const JarPart::Opening& opening, const ConnectorContext& context, SendToReader send)
      : job_helpers_(context.helpers),
        helpers_(*job_helpers_, context.subtask, [lease = context.lease] { lease.Require(); }),
        part_(helpers_, opening),
        send_(std::move(send)) {}

  void Receive(uint32_t subtask, const std::string& message) override {
    Buffer& request = part_.Begin(JarStep::kMessage);
    request.AppendVarint(subtask);
    request.AppendSized(message);
    Call();
  }

  SteadyTime Tick(SteadyTime now) override {
    part_.Begin(JarStep::kTick);
    return now + (Call().ReadFixed<uint8_t>() != 0 ? kBetweenTicksOfBusyEnumerator : kBetweenTicksOfEnumerator);
  }

  std::string Snapshot(CheckpointId id) override {
    part_.Begin(JarStep::kSnapshot).AppendVarint(id.number());
    return part_.Store(Call().rest());
  }

 private:
  // Each reply has the step's result, and then the messages for the readers.
  ByteReader Call() {
    ByteReader reply = part_.Call();
    const ByteReader result(reply.Read(reply.ReadFixed<uint32_t>()));
    while (!reply.AtEnd()) {
      const auto subtask = static_cast<uint32_t>(reply.ReadVarint());
      send_(subtask, std::string(reply.ReadSized()));
    }
    return result;
  }

  std::shared_ptr<functions::JobHelpers> job_helpers_;
  functions::TaskHelpers helpers_;
  JarPart part_;
  const SendToReader send_;
};

// The keys in the types of their columns, which is how a connector takes them. A value that no such column can hold
// becomes NULL, and so matches nothing.
std::vector<ExprPtr> KeysAsColumns(const TableLookup& lookup) {
  std::vector<ExprPtr> keys;
  for (const Field& key : lookup.keys) {
    const Type column = std::ranges::find(lookup.scan.table.columns, key.name, &Field::name)->type.Nullable();
    const ExprPtr given = MakeColumnRef(keys.size(), key.type);
    const ExprPtr cast = MakeTryCast(given, column);
    const bool is_same = key.type.Nullable() == column;
    keys.push_back(is_same ? given : MakeCall("CASE", {MakeCall("=", {cast, given}), cast, MakeNull(column)}));
  }
  return keys;
}

class JarLookup final : public LookupReader {
 public:
  JarLookup(const JarPart::Opening& opening, const TableLookup& lookup, const ConnectorContext& context)
      : part_(functions::TaskHelpers::OfThisThread(), opening),
        types_(TypesOfScan(lookup.scan)),
        eval_{.zone = context.zone},
        keys_(KeysAsColumns(lookup), eval_),
        retries_misses_(lookup.retries_misses) {}

  LookupMatches Find(const ChangeBatch& keys) override {
    Buffer& request = part_.Begin(JarStep::kRows);
    request.AppendFixed(retries_misses_);
    AppendJarRows({keys_.Evaluate(keys), keys.rows}, request);
    ByteReader reply = part_.Call();
    LookupMatches matches;
    for (uint32_t begin = 0; matches.ranges.size() < keys.rows; begin = matches.ranges.back().end) {
      matches.ranges.push_back({begin, static_cast<uint32_t>(reply.ReadVarint())});
    }
    matches.found = ReadJarRows(reply, types_);
    matches.found.kinds.clear();
    return matches;
  }

 private:
  JarPart part_;
  const std::vector<Type> types_;
  const EvalContext eval_;
  Evaluator keys_;
  const bool retries_misses_;
};

class JarSource final : public TableSource {
 public:
  JarSource(const TableDefinition& table, Options& options)
      : description_(JarDescription::Parse(table.from_jars.at("connector"))), options_(ReadJarOptions(options, "")) {}

  SourceTraits Traits() const override {
    return {.changes = description_.changes,
            .bounded = description_.bounded,
            .how_to_bound = "see the options of its connector",
            .metadata = description_.metadata,
            .parallelism = description_.parallelism,
            .looks_up = description_.looks_up};
  }

  std::string Prepare(const TableScan&, const ConnectorContext&) const override {
    if (!description_.why_no_scan.empty()) throw Error(Fault::kUnsupported, description_.why_no_scan);
    return {};
  }

  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    return std::make_unique<JarReader>(OpeningOf(JarPart::Kind::kReader, scan, state), scan, context);
  }

  std::unique_ptr<SourceCoordinator> OpenCoordinator(const TableScan& scan, const ConnectorContext& context,
                                                     ConnectorState state, const SendToReader& send) const override {
    return std::make_unique<JarEnumerator>(OpeningOf(JarPart::Kind::kEnumerator, scan, state), context, send);
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const override {
    return JarMisfit(options_.at("connector"), snapshot);
  }

  std::unique_ptr<LookupReader> OpenLookup(const TableLookup& lookup, const ConnectorContext& context) const override {
    JarPart::Opening opening = OpeningOf(JarPart::Kind::kLookup, lookup.scan, {});
    opening.keys = lookup.keys;
    return std::make_unique<JarLookup>(opening, lookup, context);
  }

 private:
  JarPart::Opening OpeningOf(JarPart::Kind kind, const TableScan& scan, ConnectorState state) const {
    return {kind, options_.at("connector"), scan.table, options_, scan.columns, scan.metadata, {}, state};
  }

  const JarDescription description_;
  const OptionMap options_;
};

}  // namespace

std::unique_ptr<TableSource> MakeJarSource(const TableDefinition& table, Options& options) {
  return std::make_unique<JarSource>(table, options);
}

}  // namespace millrace::connectors
