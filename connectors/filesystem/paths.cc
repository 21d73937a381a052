#include "connectors/filesystem/paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "io/confinement.h"
#include "io/url.h"

namespace millrace::connectors {
namespace {

constexpr int kMaxFolderDepth = 32;

void Collect(FileSystem& files, const FileInfo& entry, int depth, const std::function<bool(const std::string&)>& enters,
             std::vector<FileInfo>& found) {
  CheckAllowed(entry.path, PathUse::kRead);  // The entry may be a link that leads elsewhere.
  if (!entry.is_directory) return found.push_back(entry);
  if (depth > kMaxFolderDepth) {
    throw Error(Fault::kEnvironment, fmt::format("{} lies more than {} folders deep", entry.path, kMaxFolderDepth),
                "look for a link that leads back to a folder above it");
  }
  std::vector<FileInfo> children = files.List(entry.path);
  std::ranges::sort(children, IsReadBefore, &FileInfo::path);
  for (const FileInfo& child : children) {
    // A partition's column may begin with an underscore.
    const std::string_view name = FileName(child.path);
    const bool is_partition = child.is_directory && name.starts_with('_') && name.find('=') != std::string_view::npos;
    if (IsHidden(name) && !is_partition) continue;
    if (child.is_directory && enters && !enters(child.path)) continue;
    Collect(files, child, depth + 1, enters, found);
  }
}

}  // namespace

bool IsHidden(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

std::string DraftPath(std::string_view path) {
  return fmt::format("{}/.{}{}", FolderOf(path), FileName(path), kDraftSuffix);
}

bool IsReadBefore(const std::string& path, const std::string& other) {
  return strverscmp(path.c_str(), other.c_str()) < 0;
}

std::vector<FileInfo> ListDataFiles(FileSystem& files, const FileInfo& root,
                                    const std::function<bool(const std::string&)>& enters) {
  std::vector<FileInfo> found;
  Collect(files, root, 0, enters, found);
  return found;
}

std::string EscapePartitionText(std::string_view text) {
  constexpr std::string_view kSpecial = "\"#%'*/:=?\\\x7F{}[]^";
  std::string escaped;
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ' || kSpecial.find(c) != std::string_view::npos) {
      escaped += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::optional<std::string> FindPartitionText(std::string_view path, std::string_view column) {
  const std::string marker = fmt::format("/{}=", EscapePartitionText(column));
  const size_t found = FolderOf(path).rfind(marker);
  if (found == std::string_view::npos) return std::nullopt;
  path.remove_prefix(found + marker.size());
  return PercentDecoded(path.substr(0, path.find('/')));
}

}  // namespace millrace::connectors
