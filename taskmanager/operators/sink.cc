#include "connectors/table_proto.h"
#include "taskmanager/operators/factory.h"

// The operators at which rows leave a job.
namespace millrace {
namespace {

class Sink final : public Operator {
 public:
  explicit Sink(std::unique_ptr<SinkWriter> writer) : writer_(std::move(writer)) {}

  void Process(Port, const ChangeBatch& batch, Output&) override { writer_->Write(batch); }
  Watermark AdvanceTime(Watermark watermark, Output&) override {
    writer_->AdvanceTime(watermark);
    return watermark;
  }
  void Idle() override { writer_->Idle(); }
  void EndOfInput(Output&) override { writer_->EndOfInput(); }
  std::optional<std::string> Snapshot(CheckpointId id) override { return writer_->Snapshot(id); }
  void CheckpointComplete(CheckpointId id) override { writer_->CheckpointComplete(id); }
  CheckpointId PublishedThrough(CheckpointId complete) override { return writer_->PublishedThrough(complete); }
  void CloseOutput() override { writer_->CloseOutput(); }

 private:
  std::unique_ptr<SinkWriter> writer_;
};

class Collect final : public Operator {
 public:
  explicit Collect(ResultSender send) : send_(std::move(send)) {}

  void Process(Port, const ChangeBatch& batch, Output&) override { send_(batch, last_barrier_); }
  std::optional<std::string> Snapshot(CheckpointId id) override {
    last_barrier_ = id;
    return std::nullopt;
  }

 private:
  ResultSender send_;
  CheckpointId last_barrier_;
};

}  // namespace

static std::unique_ptr<Operator> MakeOperator(const pb::SinkSpec& spec, const OperatorContext& context) {
  ConnectorContext connector = context.connector;
  if (spec.keeps_index()) connector.store = &context.store;
  return std::make_unique<Sink>(OpenSink(FromProto(spec), connector, context.restored));
}

static std::unique_ptr<Operator> MakeOperator(const pb::CollectSpec&, const OperatorContext& context) {
  return std::make_unique<Collect>(context.send_results);
}

const OperatorRegistration<pb::SinkSpec> kSinkRegistration(MakeOperator);
const OperatorRegistration<pb::CollectSpec> kCollectRegistration(MakeOperator);

}  // namespace millrace
