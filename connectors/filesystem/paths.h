#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

// The names of a table's files and folders.
namespace millrace::connectors {

// Readers pass over names that begin with a dot or an underscore.
bool IsHidden(std::string_view name);

inline bool IsInObjectStore(std::string_view path) { return !path.starts_with('/'); }

inline constexpr std::string_view kDraftSuffix = ".inprogress";
// The hidden path under which a part file is written, until a checkpoint publishes it.
std::string DraftPath(std::string_view path);

// The order in which files are read: by name, with numbers in order, so that part-9 comes before part-10.
bool IsReadBefore(const std::string& path, const std::string& other);

// The files at or below a path that are not hidden, in that order.
// `enters`, if given, is asked about each folder below the root.
std::vector<FileInfo> ListDataFiles(FileSystem& files, const FileInfo& root,
                                    const std::function<bool(const std::string&)>& enters = {});

// As Hive writes it in the name of a folder, with %XX for any character that means something in a path.
std::string EscapePartitionText(std::string_view text);
// The text that a folder named `column=text` in the path gives, unescaped.
std::optional<std::string> FindPartitionText(std::string_view path, std::string_view column);

}  // namespace millrace::connectors
