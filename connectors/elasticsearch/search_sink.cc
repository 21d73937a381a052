#include <fmt/format.h>

#include <future>

#include "connectors/elasticsearch/bulk_sender.h"
#include "connectors/elasticsearch/index_pattern.h"
#include "connectors/formats/codec.h"
#include "connectors/registry.h"

namespace millrace::connectors {
namespace elasticsearch {
namespace {

constexpr size_t kLongestId = 512;

// At least once. With a primary key, a replay writes the same documents again, so the index ends up exact. Another
// thread sends one bulk while the next fills. No bulk is sent before the one ahead of it has been carried out in full,
// which keeps the changes of a document in order.
class SearchWriter final : public SinkWriter {
 public:
  SearchWriter(const SearchTable& table, const TableWrite& write, const ConnectorContext& context)
      : table_(table),
        has_key_(!write.table.primary_key.empty()),
        zone_(context.zone),
        // The bulk that fills, the one that is sent, and two copies of its request share the memory.
        most_bytes_(std::min(table.most_bytes, context.memory_bytes / 4)),
        index_(table.index, write.table.columns),
        encoder_(MakeEncoder(table.format)),
        bulk_(UpdateStyle::Of(table.format), table.failures.drops_bad_documents),
        sender_(table, context) {}

  void Write(const ChangeBatch& batch) override {
    EncodeDocuments(batch);
    const WallTime now = WallTime::Now();
    for (size_t row = 0, next_document = 0; row < batch.rows; ++row) {
      const RowKind kind = batch.kind(row);
      if (kind == RowKind::kUpdateBefore && table_.accepts != ChangelogMode::kRetract) continue;
      const std::string_view document = IsRetraction(kind) ? std::string_view() : documents_[next_document++];
      Add(kind, index_.IndexOf(batch, row, now, zone_), table_.ids.IdOf(batch, row), document);
      // A bulk that ended between the halves of an update would delete the document for a moment.
      ends_within_update_ = kind == RowKind::kUpdateBefore;
      if (IsFull() && !ends_within_update_) StartSending();
    }
    SendIfDue();
  }

  void Idle() override { SendIfDue(); }
  void EndOfInput() override { Flush(); }

  std::string Snapshot(CheckpointId) override {
    Flush();
    return {};
  }

 private:
  // Makes a document of each row that is no retraction.
  void EncodeDocuments(const ChangeBatch& batch) {
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (!IsRetraction(batch.kind(row))) rows.push_back(row);
    }
    documents_.Clear();
    encoder_->Encode(rows.size() == batch.rows ? batch : batch.Gather(rows), documents_);
  }

  void Add(RowKind kind, std::string index, std::string id, std::string_view document) {
    if (const std::string flaw = FlawOf(index, id); !flaw.empty()) {
      // No such document can have been stored, so there is none to delete.
      if (!IsRetraction(kind)) sender_.Reject(index, id, flaw);
      return;
    }
    if (bulk_.size() == 0) due_ = SteadyTime::Now() + table_.longest_wait;
    bulk_.Add(kind, std::move(index), std::move(id), document);
  }

  // A server would misread these names, or refuse the whole request without saying which document is at fault.
  std::string FlawOf(std::string_view index, std::string_view id) const {
    if (index.empty()) return "the name of the index is empty";
    if (const std::optional<char> forbidden = ForbiddenInIndexName(index)) {
      return fmt::format("the name of an index cannot hold '{}'", *forbidden);
    }
    if (has_key_ && id.empty()) return "its id is empty";
    if (id.size() > kLongestId) return fmt::format("its id is longer than {} bytes", kLongestId);
    return "";
  }

  bool IsFull() const { return bulk_.size() >= table_.most_actions || bulk_.bytes() >= most_bytes_; }

  void SendIfDue() {
    if (sending_.valid() && sending_.wait_for(0s) != std::future_status::ready) return;
    FinishSending();
    const bool awaits_new_row = ends_within_update_ && SteadyTime::Now() < due_ + table_.longest_wait;
    if (SteadyTime::Now() >= due_ && !awaits_new_row) StartSending();
  }

  void Flush() {
    if (bulk_.size() > 0) StartSending();
    FinishSending();
  }

  void StartSending() {
    FinishSending();
    sending_ = std::async(std::launch::async, &BulkSender::Send, &sender_, bulk_.Take());
    due_ = SteadyTime::Never();
  }

  void FinishSending() {
    if (sending_.valid()) sending_.get();
  }

  const SearchTable table_;
  const bool has_key_;
  const TimeZone zone_;
  const size_t most_bytes_;
  const IndexPattern index_;
  const std::unique_ptr<Encoder> encoder_;
  EncodedMessages documents_;
  Bulk bulk_;
  SteadyTime due_ = SteadyTime::Never();
  bool ends_within_update_ = false;  // The last change was the old row of an update.
  BulkSender sender_;
  std::future<void> sending_;  // Last, so that it ends before what it uses is destroyed.
};

class SearchSink final : public TableSink {
 public:
  SearchSink(const TableDefinition& table, Options& options) : table_(SearchTable::Read(table, options)) {}

  SinkTraits Traits() const override { return {.accepts = table_.accepts}; }

  std::string Prepare(const TableWrite&, const ConnectorContext& context) const override {
    Cluster(table_.access, 0, context.lease).Check();
    return {};
  }

  std::unique_ptr<SinkWriter> OpenWriter(const TableWrite& write, const ConnectorContext& context,
                                         ConnectorState) const override {
    return std::make_unique<SearchWriter>(table_, write, context);
  }

 private:
  const SearchTable table_;
};

// The bulk API is the same in all these servers.
Connector Named(std::string_view name) { return {.name = name, .sink = MakeSink<SearchSink>}; }

}  // namespace
}  // namespace elasticsearch

Connector Elasticsearch7Connector() { return elasticsearch::Named("elasticsearch-7"); }
Connector Elasticsearch8Connector() { return elasticsearch::Named("elasticsearch-8"); }
Connector OpensearchConnector() { return elasticsearch::Named("opensearch"); }
Connector Opensearch2Connector() { return elasticsearch::Named("opensearch-2"); }

}  // namespace millrace::connectors
