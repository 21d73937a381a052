#pragma once

#include <string>

#include "connectors/formats/format.h"
#include "connectors/support/bad_record_options.h"

namespace millrace::connectors {

struct SocketTable {
  static SocketTable Read(const TableDefinition& table, Options& options) {
    return {.hostname = options.Required("hostname"),
            .port = static_cast<uint16_t>(options.RequiredInt("port", 1, UINT16_MAX)),
            .delimiter = static_cast<char>(options.Int("byte-delimiter", INT8_MIN, UINT8_MAX).value_or('\n')),
            .format = ReadFormat(options, "format", table.columns),
            .bad_records = BadRecordOptions::Read(options)};
  }

  std::string hostname;
  uint16_t port = 0;
  char delimiter = '\n';
  Format format;
  BadRecordOptions bad_records;
};

}  // namespace millrace::connectors
