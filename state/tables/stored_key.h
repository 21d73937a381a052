#pragma once

#include <cstdint>
#include <string_view>

#include "core/data/buffer.h"
#include "core/data/key_groups.h"
#include "core/time/clock.h"

// How the rows of all of a store's tables share one RocksDB key space (docs/storage.md):
//   key    key group (2 bytes), table (4), length of the partition key (1, or 255 and 4), partition key, sort key
//   value  a varint of the time of writing, or 0 in a table with no TTL, and then the operator's bytes
// Numbers in keys are big-endian, so partitions sort by their length and then by their bytes.
namespace millrace {

using TableId = uint32_t;

inline constexpr size_t kTablePrefixBytes = sizeof(KeyGroup) + sizeof(TableId);

inline void AppendGroupPrefix(KeyGroup group, Buffer& out) { out.AppendFixed(__builtin_bswap16(group)); }

inline void AppendTablePrefix(KeyGroup group, TableId table, Buffer& out) {
  AppendGroupPrefix(group, out);
  out.AppendFixed(__builtin_bswap32(table));
}

inline void AppendPartitionPrefix(KeyGroup group, TableId table, std::string_view partition, Buffer& out) {
  AppendTablePrefix(group, table, out);
  out.AppendFixed(static_cast<uint8_t>(partition.size() < UINT8_MAX ? partition.size() : UINT8_MAX));
  if (partition.size() >= UINT8_MAX) out.AppendFixed(__builtin_bswap32(partition.size()));
  out.Append(partition);
}

inline bool PartitionComesFirst(std::string_view left, std::string_view right) {
  return left.size() != right.size() ? left.size() < right.size() : left < right;
}

struct StoredKey {
  TableId table = 0;
  std::string_view partition;
  std::string_view sort;

  static StoredKey Parse(std::string_view key) {
    ByteReader in(key);
    in.Read(sizeof(KeyGroup));
    const TableId table = __builtin_bswap32(in.ReadFixed<TableId>());
    uint32_t length = in.ReadFixed<uint8_t>();
    if (length == UINT8_MAX) length = __builtin_bswap32(in.ReadFixed<uint32_t>());
    const std::string_view partition = in.Read(length);
    return {table, partition, in.rest()};
  }
};

struct StoredValue {
  WallTime written;
  std::string_view bytes;

  static StoredValue Parse(std::string_view value) {
    ByteReader in(value);
    const WallTime written(static_cast<int64_t>(in.ReadVarint()));
    return {written, in.rest()};
  }
};

inline bool HasExpired(WallTime written, Millis ttl, WallTime now) {
  return ttl > 0ms && written != WallTime() && written + ttl <= now;
}

}  // namespace millrace
