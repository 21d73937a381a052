#include <algorithm>
#include <bit>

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

// Whether a session's age has passed one of the marks 4, 5, 6, 7, 8, 10, 12, 14, 16, 20 and so on. If large items are
// merged only then, all merges of a session together cost a few times as much as the last.
bool HasPassedAgeMark(uint64_t age_before, uint64_t age) {
  constexpr int kLeadingBits = 3;
  const int ignored_bits = std::max<int>(std::bit_width(age), kLeadingBits) - kLeadingBits;
  return age_before >> ignored_bits != age >> ignored_bits;
}

class OpenSessions {
 public:
  size_t size() const { return in_order_.size(); }
  Session operator[](size_t position) const { return Parse(in_order_[position]); }
  size_t FirstThatEndsFrom(int64_t time) const {
    return in_order_.PartitionPoint([&](std::string_view item) { return Parse(item).end < time; });
  }

  void Insert(size_t position, const Session& session) { in_order_.Insert(position, AsItem(session)); }
  void Replace(size_t position, const Session& session) { in_order_.Replace(position, AsItem(session)); }
  void Erase(size_t begin, size_t end) { in_order_.Erase(begin, end); }

  size_t HeapBytes() const { return in_order_.HeapBytes(); }
  void VisitLists(ListVisitor visit) { visit(in_order_); }
  void Save(Buffer& out) const {
    if (in_order_.is_stored()) {
      out.AppendFixed(kStartOfPagedList);
      in_order_.Save(out);
    } else {
      in_order_.ForEach(0, size(), [&](std::string_view item, int64_t) { out.Append(item); });
    }
  }
  void Load(ByteReader& in) {
    if (ByteReader(in).ReadFixed<int64_t>() == kStartOfPagedList) {
      in.ReadFixed<int64_t>();
      in_order_.Load(in);
    }
    while (!in.AtEnd()) in_order_.PushBack(in.Read(sizeof(Session)));
  }

 private:
  static constexpr int64_t kStartOfPagedList = INT64_MIN;  // No session starts then.

  static Session Parse(std::string_view item) { return ByteReader(item).ReadFixed<Session>(); }
  static std::string_view AsItem(const Session& session) {
    return {reinterpret_cast<const char*>(&session), sizeof(session)};
  }

  PagedList in_order_;
};

class SessionAggregate final : public WindowAggregate {
 public:
  SessionAggregate(const pb::WindowAggregateSpec& spec, const OperatorContext& context)
      : WindowAggregate(spec, context),
        gap_(spec.window().size()),
        sessions_(context.store, context.store.TakeSpec(pb::TABLE_SESSIONS), codec_) {}

 private:
  // A session that has outlived its timer.
  struct GrownSession {
    KeyedPartition place;
    Bounds times;
    bool has_aged = false;
  };

  void Admit(const EncodedRows& keys, std::vector<int64_t>& times, std::vector<uint32_t>& admitted) override {
    sessions_.Probe(keys, entries_);
    for (uint32_t row = 0; row < times.size(); ++row) {
      const std::optional<Session> session = Extend(*entries_[row], times[row] - 1);
      if (!session) {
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
  std::optional<Session> Extend(Entry& entry, int64_t time) {
    auto& sessions = entry.As<OpenSessions>();
    const size_t first = sessions.FirstThatEndsFrom(time);
    if (first == sessions.size() || sessions[first].start > time + gap_) {
      const Session added{time, time + gap_, clock_.Deadline(time + gap_)};
      if (added.timer <= watermark_) return std::nullopt;
      timers_.Put(entry.group(), added.timer, entry.key());
      sessions.Insert(first, added);
      return added;
    }
    Session session = sessions[first];
    session.start = std::min(session.start, time);
    session.end = std::max(session.end, time + gap_);
    if (first + 1 < sessions.size() && sessions[first + 1].start <= session.end) {
      const Session next = sessions[first + 1];
      session = {session.start, std::max(session.end, next.end), std::min(session.timer, next.timer)};
      sessions.Erase(first + 1, first + 2);
    }
    sessions.Replace(first, session);
    return session;
  }

  void Stored(const Part&, int64_t, std::string_view) override {}

  void Fire(std::span<const TimeQueue::Item> timers, Watermark watermark, Output& out) override {
    EncodedRows keys;
    for (const TimeQueue::Item& timer : timers) keys.Add(timer.key);
    sessions_.Probe(keys, entries_);
    std::vector<GrownSession> grown;
    for (size_t i = 0; i < timers.size(); ++i) {
      Entry* entry = entries_[i];
      auto& sessions = entry->As<OpenSessions>();
      const KeyedPartition place{timers[i].key, timers[i].group};
      size_t closed = 0;
      for (size_t position = 0; position < sessions.size(); ++position) {
        Session session = sessions[position];
        // Each session has a timer, so a key with many of them closes no more at once than the timers in hand.
        if (session.timer > timers.back().time) break;
        const int64_t age_before = session.timer - clock_.Deadline(session.start);
        session.timer = clock_.Deadline(session.end);
        const Bounds bounds{session.start, session.end};
        if (session.timer <= watermark) {
          Close(place, bounds, bounds, session.end, out);
          ++closed;
        } else {
          sessions.Replace(position, session);
          timers_.Put(place.group, session.timer, place.partition);
          grown.push_back(
              {place, {session.start, session.end - gap_}, HasPassedAgeMark(age_before, session.end - session.start)});
        }
      }
      sessions.Erase(0, closed);
      if (sessions.size() == 0) {
        sessions_.Erase(*entry);
      } else {
        sessions_.Put(*entry);
      }
    }
    // A compaction may evict the entries.
    for (const auto& [place, times, has_aged] : grown) CompactScattered(place, times, has_aged);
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
