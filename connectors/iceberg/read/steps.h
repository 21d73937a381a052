#pragma once

#include "connectors/iceberg/iceberg.pb.h"
#include "connectors/iceberg/spec/metadata.h"
#include "connectors/options/options.h"

// Which snapshots a source reads.
namespace millrace::connectors::iceberg {

using Step = pb::IcebergSourceState::Step;
using Place = pb::IcebergSourceState::Progress;

// As Place::manifest.
inline constexpr uint64_t kStepIsRead = UINT64_MAX;

struct ReadOptions {
  static ReadOptions Read(Options& options);
  // A job that is restored with another one cannot go on.
  std::string Origin() const;

  bool is_streaming = false;
  std::string ref = "main";
  std::optional<int64_t> snapshot;
  std::optional<int64_t> as_of_millis;
  std::string strategy;
  std::optional<int64_t> start_snapshot;
  std::optional<int64_t> start_millis;
  std::optional<std::string> start_tag;
  std::optional<int64_t> end_snapshot;
  std::optional<std::string> end_tag;
  Millis monitor_interval = 0ms;
  bool skips_overwrites = false;
  bool skips_deletes = false;
  int64_t part_bytes = 0;
};

// The state in which a job starts.
pb::IcebergSourceState FirstState(const ReadOptions& options, const TableMetadata& table);

// The step after one that has been read, if there is one yet. Throws kEnvironment if the table no longer says.
std::optional<Step> NextStep(const Step& step, const ReadOptions& options, const pb::IcebergSourceState& state,
                             const TableMetadata& table);

// Whether a step that is not whole has rows to give. Throws kData if it has changes that cannot be given as rows.
bool AddsRows(const Snapshot& snapshot, const ReadOptions& options);

}  // namespace millrace::connectors::iceberg
