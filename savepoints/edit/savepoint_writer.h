#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <set>
#include <string>

#include "io/directories.h"
#include "jobmanager/job/savepoints.h"
#include "savepoints/tables/state_table.h"

namespace millrace::savepoints {

// Throws unless a savepoint can be made there: the folder must be empty, or not exist.
void RequireNewFolder(const std::string& folder);

// Makes a new savepoint of another, or of a manifest that has no keyed state yet. Unless it is committed, it leaves
// nothing behind.
class SavepointWriter {
 public:
  SavepointWriter(SavedState base, std::string folder, size_t memory_bytes);
  SavepointWriter(const SavepointWriter&) = delete;
  ~SavepointWriter();

  // Its operators must not be changed.
  pb::Manifest& manifest() { return base_.manifest; }

  // Opens the operator's state, with all its key groups together, and stores what `change` leaves. It gets a writer
  // unless the operator has none. An operator that has no state yet is given `watermark`.
  void Change(const pb::SavedOperator& saved, absl::FunctionRef<void(OpenState&, StateWriter*)> change,
              Watermark watermark = kNoWatermark);

  void Commit();

 private:
  SavedState base_;
  const std::string folder_;
  MemoryBudget budget_;
  const ScratchDirectory scratch_;
  std::set<std::string> changed_;  // The operators whose files are in the new folder already.
  bool is_committed_ = false;
};

// The manifest of a job that has read nothing: its operators, and no state.
pb::Manifest EmptyManifestOf(const pb::JobGraph& graph);

// A savepoint of that manifest, in which the sources stand where the job would start now.
void WriteEmptySavepoint(const pb::JobGraph& graph, const std::string& folder);

struct SavepointEdit {
  std::string source;
  std::string target;
  std::string written_rows;  // The folder of written_batches.h.
  std::optional<Watermark> watermark;
  size_t memory_bytes = 0;
};

// Returns what it has changed, in words.
std::vector<std::string> EditSavepoint(const SavepointEdit& edit);

}  // namespace millrace::savepoints
