#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The paths that a script may name. Like a chroot, it holds for the whole process. Safe from any thread.
namespace millrace {

// Each list holds folders, files and s3:// prefixes. While `readable` and `writable` are empty, everything is allowed
// that the other two do not name.
struct Confinement {
  // In a list, it stands for every bucket.
  static constexpr std::string_view kAllOfS3 = "s3://";

  std::vector<std::string> readable;
  std::vector<std::string> writable;  // Writable paths can be read too.
  std::vector<std::string> state;     // The operator's folders for checkpoints and savepoints, and for nothing else.
  std::vector<std::string> withheld;  // The process's own data and secrets, even within an allowed folder.

  bool HasLists() const { return !readable.empty() || !writable.empty(); }
  // Whether the lists are the operator's, rather than the default of a server beyond loopback.
  bool has_own_lists = false;
  // Whether a path is allowed although its links lead to no file, as /dev/stdin leads to a pipe.
  bool allows_pipes = false;
};

enum class PathUse : uint8_t {
  kRead,
  kWrite,
  kLoadCode,  // Only from where no script can write.
  kSaveState,
  kRestoreState,
};

void Confine(Confinement confinement);
Confinement CurrentConfinement();

// Follows symbolic links as they are now. A path with a ".." in it is never allowed if there are lists.
bool IsAllowed(std::string_view path_or_uri, PathUse use);
// Throws kEnvironment unless it is. `what` stands in the message for a path that might hold a secret.
void CheckAllowed(std::string_view path_or_uri, PathUse use, std::string_view what = {});

}  // namespace millrace
