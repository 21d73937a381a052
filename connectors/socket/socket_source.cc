#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "connectors/formats/cdc/event_marks.h"
#include "connectors/formats/codec.h"
#include "connectors/registry.h"
#include "connectors/socket/socket_table.h"
#include "connectors/support/bad_records.h"
#include "connectors/support/stored_state.h"
#include "core/log.h"

namespace millrace::connectors {
namespace {

constexpr Millis kConnectTimeout = 4s;
constexpr size_t kChunk = 256 << 10;

class Socket {
 public:
  Socket(const SocketTable& table, Fault fault) : address_(fmt::format("{}:{}", table.hostname, table.port)) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int code = getaddrinfo(table.hostname.c_str(), std::to_string(table.port).c_str(), &hints, &found)) {
      throw Error(fault, fmt::format("cannot find the host {}: {}", table.hostname, gai_strerror(code)));
    }
    int code = ENOTCONN;
    for (const addrinfo* entry = found; entry != nullptr && code != 0; entry = entry->ai_next) code = Connect(*entry);
    freeaddrinfo(found);
    if (code != 0) {
      throw Error(fault, fmt::format("cannot connect to {}: {}", address_, std::generic_category().message(code)),
                  fmt::format("start a server first, for example with `nc -l {}`", table.port));
    }
  }
  Socket(const Socket&) = delete;
  ~Socket() { close(fd_); }

  const std::string& address() const { return address_; }

  // Appends what arrives within the time. Returns false once the other side has closed the connection.
  bool Receive(Millis max_wait, Buffer& out) {
    if (!Await(POLLIN, max_wait)) return true;
    out.Reserve(out.size() + kChunk);
    const ssize_t count = recv(fd_, out.data() + out.size(), kChunk, 0);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      throw Error(Fault::kTransient,
                  fmt::format("cannot read from {}: {}", address_, std::generic_category().message(errno)));
    }
    out.Resize(out.size() + std::max<ssize_t>(count, 0));
    return count != 0;
  }

 private:
  // Returns 0, or the reason for failure.
  int Connect(const addrinfo& entry) {
    fd_ = socket(entry.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd_ < 0) return errno;
    const int on = 1;
    setsockopt(fd_, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
    int code = connect(fd_, entry.ai_addr, entry.ai_addrlen) == 0 ? 0 : errno;
    if (code == EINPROGRESS) {
      code = ETIMEDOUT;
      socklen_t size = sizeof(code);
      if (Await(POLLOUT, kConnectTimeout)) getsockopt(fd_, SOL_SOCKET, SO_ERROR, &code, &size);
    }
    if (code != 0) close(fd_);
    return code;
  }

  bool Await(short event, Millis max_wait) const {
    pollfd watched{.fd = fd_, .events = event};
    return poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(max_wait.count(), 0, INT32_MAX))) > 0;
  }

  std::string address_;
  int fd_ = -1;
};

class SocketSource final : public SourceReader {
 public:
  SocketSource(const SocketTable& table, const TableScan& scan, const ConnectorContext& context, bool restarted,
               bool finished)
      : delimiter_(table.delimiter),
        max_record_bytes_(context.max_record_bytes),
        decoder_(MakeDecoder(table.format, {.columns = scan.columns,
                                            .metadata = scan.metadata,
                                            .max_record_bytes = context.max_record_bytes,
                                            .stops_when_full = true})),
        bad_records_(table.bad_records, context),
        closed_(finished) {
    origin_.set_hostname(table.hostname);
    origin_.set_port(table.port);
    if (finished) return;
    socket_.emplace(table, restarted ? Fault::kTransient : Fault::kEnvironment);
    if (restarted) {
      log::Warning("the socket {} cannot replay: lines that it sent since the last checkpoint may be lost",
                   socket_->address());
    }
  }

  SourceBatch Poll(size_t max_rows, Millis max_wait) override {
    messages_.clear();
    TakeMessages(max_rows);
    if (messages_.empty() && !closed_) {
      ReadSocket(max_wait);
      TakeMessages(max_rows);
    }
    Decoded decoded = decoder_->Decode(messages_);
    for (const auto& [index, error] : decoded.rejected) {
      bad_records_.Handle({.source = socket_->address(),
                           .unit = "message",
                           .position = earlier_messages_ + index + 1,
                           .value = messages_[index]},
                          error);
    }
    earlier_messages_ += decoded.ends.size();
    if (decoded.ends.size() < messages_.size()) {
      taken_ = messages_[decoded.ends.size()].data() - received_.data();
      searched_ = taken_;
    }
    return {.changes = std::move(decoded.changes), .bad_records = decoded.BadRecords(), .finished = Finished()};
  }

  std::vector<SplitStatus> Splits() const override { return {{.finished = Finished()}}; }

  std::string Snapshot(CheckpointId) override {
    bad_records_.Flush();
    pb::ConnectorSnapshot snapshot;
    *snapshot.mutable_socket_source()->mutable_origin() = origin_;
    snapshot.mutable_socket_source()->set_is_finished(Finished());
    return StoreSnapshot(std::move(snapshot));
  }

 private:
  bool Finished() const { return closed_ && taken_ == received_.size(); }

  void ReadSocket(Millis max_wait) {
    const size_t kept = received_.size() - taken_;
    if (kept > max_record_bytes_) {
      throw Error(
          Fault::kData,
          fmt::format("{} sent more than {} MiB without a delimiter", socket_->address(), max_record_bytes_ >> 20),
          fmt::format("set 'byte-delimiter' to the byte that ends a message{}", HowToRaise(max_record_bytes_)));
    }
    if (taken_ > 0) std::memmove(received_.data(), received_.data() + taken_, kept);
    received_.Resize(kept);
    searched_ -= std::exchange(taken_, 0);
    closed_ = !socket_->Receive(max_wait, received_);
  }

  void TakeMessages(size_t most) {
    while (messages_.size() < most && taken_ < received_.size()) {
      const size_t end = searched_ = std::min(received_.view().find(delimiter_, searched_), received_.size());
      if (end == received_.size() && !closed_) return;
      Message message = received_.view().substr(taken_, end - taken_);
      if (delimiter_ == '\n' && message.ends_with('\r')) message.remove_suffix(1);
      messages_.push_back(message);
      searched_ = std::min(end + 1, received_.size());
      taken_ = searched_;
    }
  }

  pb::SocketSourceState::Origin origin_;
  const char delimiter_;
  const size_t max_record_bytes_;
  std::unique_ptr<Decoder> decoder_;
  BadRecords bad_records_;
  std::optional<Socket> socket_;
  bool closed_;
  Buffer received_;
  size_t taken_ = 0;
  size_t searched_ = 0;  // No delimiter lies between `taken_` and here.
  std::vector<Message> messages_;
  uint64_t earlier_messages_ = 0;
};

class SocketTableSource final : public TableSource {
 public:
  SocketTableSource(const TableDefinition& table, Options& options) : table_(SocketTable::Read(table, options)) {}

  SourceTraits Traits() const override {
    SourceTraits traits;
    traits.changes = table_.format.changes;
    for (const Field& key : table_.format.metadata) {
      if (cdc::IsMark(key.name)) traits.metadata.push_back(key);
    }
    traits.how_to_bound = "a socket has no known end: save its data to a file, and read that";
    traits.parallelism = 1;
    traits.watermark_on_event = true;
    return traits;
  }

  // The reader connects, and reads until the other side closes the connection. There is no Prepare, because a server
  // such as `nc -l` takes only one connection.
  std::unique_ptr<SourceReader> OpenReader(const TableScan& scan, const ConnectorContext& context,
                                           ConnectorState state) const override {
    const bool restored = !state.empty() && !state.front().empty();
    const bool finished =
        restored && LoadSnapshot(state.front(), pb::ConnectorSnapshot::kSocketSource).socket_source().is_finished();
    return std::make_unique<SocketSource>(table_, scan, context, restored || context.attempt > 1, finished);
  }

  std::string Misfit(const TableScan&, const pb::ConnectorSnapshot& snapshot) const override {
    if (!snapshot.has_socket_source()) return OfAnotherConnector(snapshot);
    if (!snapshot.socket_source().has_origin()) return {};
    const pb::SocketSourceState::Origin& origin = snapshot.socket_source().origin();
    if (origin.hostname() == table_.hostname && origin.port() == table_.port) return {};
    return fmt::format("it is in what {}:{} sent", origin.hostname(), origin.port());
  }

 private:
  const SocketTable table_;
};

}  // namespace

Connector SocketConnector() { return {.name = "socket", .source = MakeSource<SocketTableSource>}; }

}  // namespace millrace::connectors
