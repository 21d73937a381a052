#pragma once

#include <functional>
#include <string>

#include "core/error.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {

// One job manager's time in charge of a job store.
struct Term {
  uint64_t epoch = 0;
  std::function<void(const Error&)> on_deposed;

  // Reports that a later term has left its mark at that path.
  [[noreturn]] void ThrowDeposed(const std::string& path) const;
};

// A job's newest manifest, as one term writes it. A term begins by amending it, and from then on no earlier one can
// commit a checkpoint, start an attempt or end the job. Used by one thread.
class RecoveryPoint {
 public:
  RecoveryPoint(FileSystem& files, const std::string& directory, Term term)
      : log_(files, directory), directory_(directory), term_(std::move(term)) {}

  // Follows the last write of this object, if there was one. After an error only Recommit or Amend may follow.
  void Commit(pb::Manifest manifest);
  // For a manifest whose Commit has failed, and may have taken effect all the same.
  void Recommit(const pb::Manifest& manifest);
  // Writes the newest manifest again, with a change.
  pb::Manifest Amend(const std::function<void(pb::Manifest&)>& change);
  // The number of the manifest that was written last.
  uint64_t number() const { return log_.number(); }

 private:
  pb::Manifest ReadNewest();

  ManifestLog log_;
  std::string directory_;
  Term term_;
};

}  // namespace millrace
