#include <algorithm>

#include "state/keyed_store.h"
#include "state/tables/entry_table.h"
#include "state/tables/object_codec.h"
#include "taskmanager/operators/window/window_aggregate.h"

// Session windows. An entry lists the open sessions of a key, and the key is the partition of their items. A row's item
// is kept under a time within its session, so that sessions merge without touching their items.
namespace millrace {
namespace {

struct Session {
  int64_t start;
  int64_t end;
  int64_t timer;  // The timer stays as the session grows, and is set again when it fires.
};

struct OpenSessions {
  size_t HeapBytes() const { return in_order.capacity() * sizeof(Session); }
  void Save(Buffer& out) const {
    for (const Session& session : in_order) out.AppendFixed(session);
  }
  void Load(ByteReader& in) {
    while (!in.AtEnd()) in_order.push_back(in.ReadFixed<Session>());
  }

  std::vector<Session> in_order;
};

class SessionAggregate final : public WindowAggregate {
 public:
  SessionAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
      : WindowAggregate(spec, context),
        gap_(spec.window().size()),
        sessions_(context.store, context.store.TakeSpec(pb::TABLE_SESSIONS), codec_) {}

 private:
  void Admit(const EncodedRows& keys, std::vector<int64_t>& times, std::vector<uint32_t>& admitted) override {
    sessions_.Probe(keys, entries_);
    for (uint32_t row = 0; row < times.size(); ++row) {
      const Session* session = Extend(*entries_[row], times[row] - 1);
      if (session == nullptr) {
        NoteLate(row);
        continue;
      }
      times[row] = session->start;
      admitted.push_back(row);
      NoteDeadline(session->timer);
      sessions_.Put(*entries_[row]);
    }
  }

  // Gives the session of a row, merged with those that it touches. Gives nothing if that has ended already.
  const Session* Extend(Entry& entry, int64_t time) {
    auto& sessions = entry.As<OpenSessions>().in_order;
    const auto first = std::partition_point(sessions.begin(), sessions.end(), [&](auto& s) { return s.end < time; });
    if (first == sessions.end() || first->start > time + gap_) {
      const int64_t deadline = clock_.Deadline(time + gap_);
      if (deadline <= watermark_) return nullptr;
      timers_.Put(entry.group(), deadline, entry.key());
      return &*sessions.insert(first, {time, time + gap_, deadline});
    }
    first->start = std::min(first->start, time);
    first->end = std::max(first->end, time + gap_);
    if (const auto next = first + 1; next != sessions.end() && next->start <= first->end) {
      *first = {first->start, std::max(first->end, next->end), std::min(first->timer, next->timer)};
      return &*(sessions.erase(next) - 1);
    }
    return &*first;
  }

  void Stored(const Part&, int64_t, size_t) override {}

  void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) override {
    EncodedRows keys;
    for (const TimeQueue::Item& timer : timers) keys.Add(timer.key);
    sessions_.Probe(keys, entries_);
    for (Entry* entry : entries_) {
      auto& sessions = entry->As<OpenSessions>().in_order;
      const KeyedPartition place{entry->key(), entry->group()};
      size_t closed = 0;
      for (Session& session : sessions) {
        if (session.timer > watermark) break;
        session.timer = clock_.Deadline(session.end);
        const Bounds bounds{session.start, session.end};
        if (session.timer <= watermark) {
          Close(place, bounds, bounds, session.end, out);
          ++closed;
        } else {
          timers_.Put(place.group, session.timer, place.partition);
          CompactScattered(place, {session.start, session.end - gap_});
        }
      }
      sessions.erase(sessions.begin(), sessions.begin() + static_cast<ptrdiff_t>(closed));
      if (sessions.empty()) {
        sessions_.Erase(*entry);
      } else {
        sessions_.Put(*entry);
      }
    }
  }

  const int64_t gap_;
  ObjectCodec<OpenSessions> codec_;
  EntryTable sessions_;
  std::vector<Entry*> entries_;
};

}  // namespace

std::unique_ptr<Operator> MakeSessionAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context) {
  return std::make_unique<SessionAggregate>(spec, context);
}

}  // namespace millrace
