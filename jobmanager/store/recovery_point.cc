#include "jobmanager/store/recovery_point.h"

namespace millrace {
namespace {

// A leader that does not know of its successor yet may take the next number first, though hardly again and again.
constexpr int kMostRaces = 20;

}  // namespace

void Term::ThrowDeposed(const std::string& path) const {
  const Error error(Fault::kEnvironment, "a later job manager has taken over " + path,
                    "job managers that share their storage must share one Lease");
  if (on_deposed) on_deposed(error);
  throw Error(error);
}

void RecoveryPoint::Commit(pb::Manifest manifest) {
  manifest.mutable_execution()->set_epoch(term_.epoch);
  if (log_.Publish(manifest)) return;
  ReadNewest();
  throw Error(Fault::kTransient, "another job manager has written a checkpoint to " + directory_);
}

void RecoveryPoint::Recommit(const pb::Manifest& manifest) {
  const pb::Manifest newest = ReadNewest();
  if (newest.attempt() != manifest.attempt() || !newest.execution().outcome().empty()) {
    throw Error(Fault::kTransient, "another job manager has written a checkpoint to " + directory_);
  }
  Commit(manifest);
}

pb::Manifest RecoveryPoint::Amend(const std::function<void(pb::Manifest&)>& change) {
  for (int race = 0; race < kMostRaces; ++race) {
    pb::Manifest manifest = ReadNewest();
    change(manifest);
    manifest.mutable_execution()->set_epoch(term_.epoch);
    if (log_.Publish(manifest)) return manifest;
  }
  throw Error(Fault::kTransient, "another job manager keeps writing checkpoints to " + directory_);
}

pb::Manifest RecoveryPoint::ReadNewest() {
  std::optional<pb::Manifest> manifest = log_.ReadNewest();
  if (!manifest) throw Error(Fault::kEnvironment, "no checkpoint is left in " + directory_);
  if (manifest->execution().epoch() > term_.epoch) term_.ThrowDeposed(directory_);
  return *std::move(manifest);
}

}  // namespace millrace
