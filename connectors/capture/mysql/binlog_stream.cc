#include "connectors/capture/mysql/binlog_stream.h"

#include <fmt/format.h>

#include "core/text/number_text.h"

namespace millrace::connectors::capture::mysql {
namespace {

constexpr uint8_t kDumpFromFile = 0x12;
constexpr uint8_t kDumpFromGtids = 0x1E;
constexpr uint16_t kHasGtids = 4;
constexpr uint64_t kFirstOffset = 4;
// The server sends a heartbeat every second.
constexpr Millis kLongestSilence = 60s;
constexpr std::string_view kCannotReadBinlog = "1236";
constexpr std::string_view kBadSyntax = "1064";

}  // namespace

BinlogStream::BinlogStream(const CaptureTable& options, const pb::LogPlace& from, std::string_view server,
                           TaskLease lease)
    : connection_(options.url, TaskLease([this, lease = std::move(lease)] {
                    return lease.IsHeld() && SteadyTime::Now() < waiting_since_.load() + kLongestSilence;
                  })) {
  if (!server.empty() && connection_.Query("SELECT @@server_uuid").Text(0, 0) != server) {
    throw Error(
        Fault::kEnvironment,
        fmt::format("MySQL at {} is another server than the one whose binlog the job has read", connection_.address()),
        "start the job afresh; with gtid_mode = ON, a job can go on with any server of a replication");
  }
  // The server ends the stream of a replica with the same UUID. A checksum of NONE concerns only the first event, and
  // says that the client knows of checksums. Both spellings of each name are in use.
  connection_.Query(
      "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "
      "@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, "
      "@slave_uuid = UUID(), @replica_uuid = UUID()");
  Buffer request;
  if (from.has_gtids()) {
    request.AppendFixed(kHasGtids);
    request.AppendFixed(options.server_id);
    request.AppendFixed<uint32_t>(0);  // The length of a file's name.
    request.AppendFixed(kFirstOffset);
    request.AppendFixed<uint32_t>(from.gtids().size());
    request.Append(from.gtids());
  } else {
    // The command has room for only 32 bits. The decoder passes over what has been read.
    request.AppendFixed<uint32_t>(from.offset() <= UINT32_MAX ? from.offset() : kFirstOffset);
    request.AppendFixed<uint16_t>(0);
    request.AppendFixed(options.server_id);
    request.Append(from.file());
  }
  connection_.SendCommand(from.has_gtids() ? kDumpFromGtids : kDumpFromFile, request.view());
}

std::optional<std::string_view> BinlogStream::Next() try {
  waiting_since_.store(SteadyTime::Now(), std::memory_order_relaxed);
  const std::string_view packet = connection_.NextPacket();
  if (packet[0] == 0 && packet.size() > 1) return packet.substr(1);
  throw Error(Fault::kTransient, fmt::format("MySQL at {} has ended the stream of its binlog", connection_.address()));
} catch (const Error& error) {
  if (error.details().subject != kCannotReadBinlog) throw;
  throw Error(Fault::kEnvironment,
              fmt::format("the binlog that the job needs is gone, or cannot be read: {}", error.what()),
              "start the job afresh, so that it reads the tables again, and keep the binlog longer with "
              "binlog_expire_logs_seconds");
}

// MySQL 8.2 has renamed the statement.
pb::LogPlace EndOfBinlog(jdbc::mysql::Connection& connection) {
  jdbc::TextRows status;
  try {
    status = connection.Query("SHOW BINARY LOG STATUS");
  } catch (const Error& error) {
    if (error.details().subject != kBadSyntax) throw;
    status = connection.Query("SHOW MASTER STATUS");
  }
  if (status.rows() == 0)
    throw Error(Fault::kEnvironment, fmt::format("MySQL at {} has no binlog", connection.address()));
  pb::LogPlace place;
  place.set_file(status.Text(0, 0));
  place.set_offset(ParseInteger<int64_t>(status.Text(0, 1)).value_or(0));
  return place;
}

}  // namespace millrace::connectors::capture::mysql
