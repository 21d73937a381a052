#pragma once

#include <string>
#include <vector>

#include "connectors/connector.h"
#include "functions/hosted/hosted_call.h"

namespace millrace::pb {
class ConnectorSnapshot;
}

namespace millrace::connectors {

void AppendJarTable(std::string_view identifier, const TableDefinition& table, const OptionMap& options, Buffer& out);
// A count, a byte with the kind of each row, and the columns.
void AppendJarRows(const ChangeBatch& batch, Buffer& out);
ChangeBatch ReadJarRows(ByteReader& in, std::span<const Type> types);

// A part of a connector or a format from a jar, open in a helper. It is closed when its channel is.
class JarPart {
 public:
  // The numbers of both travel to the helper.
  enum class Kind : uint8_t { kReader, kEnumerator, kLookup, kWriter, kDecoder, kEncoder };
  enum class Step : uint8_t {
    kRows,     // Give, take, look up, decode or encode some.
    kMessage,  // Between a reader and the enumerator.
    kTick,     // Do what is due.
    kSnapshot,
    kComplete,  // A checkpoint is.
    kEnd,       // Of the input.
  };

  struct Opening {
    Kind kind;
    std::string identifier;
    TableDefinition table;
    OptionMap options;  // With their secrets.
    std::vector<Field> columns;
    std::vector<Field> metadata;
    std::vector<Field> keys;  // Of a lookup.
    ConnectorState state;
    std::vector<uint32_t> target_columns;  // Of a writer.
  };

  JarPart(functions::TaskHelpers& helpers, const Opening& opening);

  Buffer& Begin(Step step) const;
  // Its errors name the connector or the format.
  ByteReader Call() const { return instance_.Call(); }
  // A snapshot's content as the engine stores it.
  std::string Store(std::string_view content) const;

 private:
  std::string identifier_;
  functions::HostedInstance instance_;
};

// Why a connector cannot go on from the snapshot, or "" if it can.
std::string JarMisfit(std::string_view identifier, const pb::ConnectorSnapshot& snapshot);

}  // namespace millrace::connectors
