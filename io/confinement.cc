#include "io/confinement.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <optional>

#include "core/error.h"
#include "io/storage.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

std::mutex mutex;

Confinement& InForce() {
  static Confinement confinement;
  return confinement;
}

// The one spelling of a place, with a slash at its end. Nothing if the place cannot be told.
std::optional<std::string> Resolve(std::string_view path) {
  if (path.empty()) return std::nullopt;
  std::string resolved;
  if (const size_t colon = path.find("://"); colon < path.find('/') && !path.starts_with("file:")) {
    resolved = StoragePath(path);
  } else {
    std::error_code code;
    const fs::path real = fs::weakly_canonical(LocalPath(path), code);
    if (code) return std::nullopt;
    // A link that is left leads nowhere yet, and a write would follow it.
    for (fs::path part = real; part.has_relative_path(); part = part.parent_path()) {
      if (fs::is_symlink(part, code)) return std::nullopt;
    }
    resolved = real;
  }
  return resolved.ends_with('/') ? resolved : resolved + "/";
}

bool IsWithin(const std::string& resolved, const std::vector<std::string>& places) {
  return std::ranges::any_of(places, [&](const std::string& place) {
    const std::optional<std::string> prefix = place == Confinement::kAllOfS3 ? place : Resolve(place);
    return prefix && resolved.starts_with(*prefix);
  });
}

bool HoldsAny(const std::string& resolved, const std::vector<std::string>& places) {
  return std::ranges::any_of(places, [&](const std::string& place) {
    const std::optional<std::string> inner = Resolve(place);
    return inner && inner->starts_with(resolved);
  });
}

}  // namespace

void Confine(Confinement confinement) {
  const std::lock_guard lock(mutex);
  InForce() = std::move(confinement);
}

Confinement CurrentConfinement() {
  const std::lock_guard lock(mutex);
  return InForce();
}

bool IsAllowed(std::string_view path_or_uri, PathUse use) {
  const Confinement confinement = CurrentConfinement();
  if (!confinement.HasLists() && confinement.withheld.empty()) return true;
  const bool climbs = fmt::format("/{}/", path_or_uri).find("/../") != std::string::npos;
  const std::optional<std::string> path = climbs && confinement.HasLists() ? std::nullopt : Resolve(path_or_uri);
  if (!path) return confinement.allows_pipes;
  if (IsWithin(*path, confinement.state)) return use == PathUse::kSaveState || use == PathUse::kRestoreState;
  if (IsWithin(*path, confinement.withheld)) return false;
  // To overwrite a folder is to remove all that it holds.
  if (use == PathUse::kWrite && (HoldsAny(*path, confinement.state) || HoldsAny(*path, confinement.withheld))) {
    return false;
  }
  if (!confinement.HasLists()) return true;
  if (IsWithin(*path, confinement.writable)) return use != PathUse::kLoadCode;
  return use != PathUse::kWrite && use != PathUse::kSaveState && IsWithin(*path, confinement.readable);
}

void CheckAllowed(std::string_view path_or_uri, PathUse use, std::string_view what) {
  if (IsAllowed(path_or_uri, use)) return;
  const bool writes = use == PathUse::kWrite || use == PathUse::kSaveState;
  const char* verb = writes ? "write" : use == PathUse::kLoadCode ? "load" : "read";
  std::string hint =
      "the cluster's own files, its secrets and /proc are out of reach, and so are folders that hold them";
  if (CurrentConfinement().HasLists()) {
    hint = fmt::format("use a path without '..' that lies, with its links followed, within millrace.security.{}{}",
                       writes ? "writable-paths" : "readable-paths",
                       use == PathUse::kLoadCode ? " and outside millrace.security.writable-paths"
                                                 : ", apart from the cluster's own files");
  }
  throw Error(Fault::kEnvironment,
              fmt::format("scripts may not {} {}", verb, what.empty() ? Sample(path_or_uri, 400) : what), hint);
}

}  // namespace millrace
