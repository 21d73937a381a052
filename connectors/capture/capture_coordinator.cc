#include <set>

#include "connectors/capture/capture_source.h"
#include "connectors/capture/key_ranges.h"
#include "connectors/support/stored_state.h"
#include "core/check.h"

namespace millrace::connectors::capture {
namespace {

// At the start of an attempt it takes back every chunk. A reader keeps those that it has read in its own snapshots
// until the end, since its report may come too late for the coordinator's.
class CaptureCoordinator final : public SourceCoordinator {
 public:
  CaptureCoordinator(const Dialect& dialect, Selection selection, const ConnectorContext& context,
                     pb::CaptureSourceState state, SendToReader send)
      : selection_(std::move(selection)),
        server_(dialect, selection_, context.lease),
        // Without checkpoints nothing would order one reader's rows before another's changes.
        is_parallel_(context.takes_checkpoints || !selection_.options.FollowsLog()),
        send_(std::move(send)),
        state_(std::move(state)),
        has_ended_(state_.has_place()) {
    if (has_ended_) state_.clear_read();
    state_.clear_place();
  }

  void Receive(uint32_t subtask, const std::string& message) override {
    pb::CaptureRequest request;
    const bool is_valid = request.ParseFromString(message);
    CHECK(is_valid, "a reader has sent no request");
    if (request.has_read()) {
      reported_.push_back(request.read());
      have_others_read_ |= subtask != 0;
      --handed_out_;
    }
    pb::CaptureOrder order;
    if ((is_parallel_ || subtask == 0) && NextChunk(order)) {
      ++handed_out_;
      return send_(subtask, order.SerializeAsString());
    }
    waiting_.insert(subtask);
    const bool is_all_read = state_.uncut().empty() && state_.unread().empty() && handed_out_ == 0;
    if (has_ended_ || (is_all_read && waiting_.contains(0))) End();
  }

  std::string Snapshot(CheckpointId) override { return StoreOwnState(state_); }

 private:
  bool NextChunk(pb::CaptureOrder& order) {
    if (!state_.unread().empty()) {
      *order.mutable_chunk() = *state_.unread().rbegin();
      state_.mutable_unread()->RemoveLast();
      return true;
    }
    if (state_.uncut().empty()) return false;
    pb::CaptureChunk& rest = *state_.mutable_uncut(0);
    const TableAccess& table = server_.Table(rest.table());
    server_.Get().Begin();
    const Key end = EndOfRows(server_.Get().session(), table, KeyOf(rest.lower()), {}, selection_.options.chunk_rows);
    server_.Get().Commit();
    *order.mutable_chunk() = rest;
    order.mutable_chunk()->mutable_upper()->Assign(end.begin(), end.end());
    rest.mutable_lower()->Assign(end.begin(), end.end());
    if (end.empty()) state_.mutable_uncut()->DeleteSubrange(0, 1);
    return true;
  }

  void End() {
    has_ended_ = true;
    server_.Close();
    for (const uint32_t subtask : std::exchange(waiting_, {})) {
      pb::CaptureOrder order;
      if (subtask == 0 && selection_.options.FollowsLog()) {
        order.mutable_read()->Swap(state_.mutable_read());
        order.mutable_read()->Add(reported_.begin(), reported_.end());
        order.set_awaits_checkpoint(have_others_read_);
      }
      send_(subtask, order.SerializeAsString());
    }
  }

  const Selection selection_;
  LazyServer server_;
  const bool is_parallel_;
  const SendToReader send_;
  pb::CaptureSourceState state_;
  bool has_ended_;
  std::vector<pb::CaptureChunk> reported_;
  bool have_others_read_ = false;
  int handed_out_ = 0;
  std::set<uint32_t> waiting_;  // The readers that have had no answer.
};

}  // namespace

std::unique_ptr<SourceCoordinator> CaptureSource::OpenCoordinator(const TableScan& scan,
                                                                  const ConnectorContext& context, ConnectorState state,
                                                                  const SendToReader& send) const {
  const pb::CaptureSourceState loaded = LoadCaptureState(state);
  return std::make_unique<CaptureCoordinator>(dialect_, Select(scan, context, loaded.plan()), context, loaded, send);
}

}  // namespace millrace::connectors::capture
