#include "connectors/jar/jar_part.h"
#include "connectors/jar/jar_table.h"

// The sink of a connector from a jar. As in Flink, each subtask commits its own output when it hears that a checkpoint
// is complete, and a restore commits again whatever the checkpoint holds.
namespace millrace::connectors {
namespace {

constexpr Millis kBetweenTicksOfJarWriter = 50ms;

class JarWriter final : public SinkWriter {
 public:
  explicit JarWriter(const JarPart::Opening& opening) : part_(functions::TaskHelpers::OfThisThread(), opening) {}

  void Write(const ChangeBatch& batch) override {
    AppendJarRows(batch, part_.Begin(JarPart::Step::kRows));
    Call();
  }

  // The writer's timers and callbacks run only within a call.
  void Idle() override {
    if (SteadyTime::Now() - last_call_ < kBetweenTicksOfJarWriter) return;
    part_.Begin(JarPart::Step::kTick);
    Call();
  }

  void EndOfInput() override {
    part_.Begin(JarPart::Step::kEnd);
    Call();
  }

  std::string Snapshot(CheckpointId id) override {
    part_.Begin(JarPart::Step::kSnapshot).AppendVarint(id.number());
    return part_.Store(Call().rest());
  }

  void CheckpointComplete(CheckpointId id) override {
    part_.Begin(JarPart::Step::kComplete).AppendVarint(id.number());
    Call();
  }

 private:
  ByteReader Call() {
    last_call_ = SteadyTime::Now();
    return part_.Call();
  }

  JarPart part_;
  SteadyTime last_call_;
};

class JarSink final : public TableSink {
 public:
  JarSink(const TableDefinition& table, Options& options)
      : description_(JarDescription::Parse(table.from_jars.at("connector"))), options_(ReadJarOptions(options, "")) {}

  SinkTraits Traits() const override {
    return {.accepts = description_.changes,
            .metadata = description_.metadata,
            .parallelism = description_.parallelism,
            .publishes_at_checkpoints = description_.commits};
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext&,
                                         ConnectorState state) const override {
    return std::make_unique<JarWriter>(JarPart::Opening{.kind = JarPart::Kind::kWriter,
                                                        .identifier = options_.at("connector"),
                                                        .table = write.table,
                                                        .options = options_,
                                                        .columns = write.table.columns,
                                                        .metadata = write.metadata,
                                                        .state = state,
                                                        .target_columns = write.target_columns});
  }

 private:
  const JarDescription description_;
  const OptionMap options_;
};

}  // namespace

std::unique_ptr<TableSink> MakeJarSink(const TableDefinition& table, Options& options) {
  return std::make_unique<JarSink>(table, options);
}

}  // namespace millrace::connectors
