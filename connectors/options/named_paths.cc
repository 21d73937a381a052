#include "connectors/options/named_paths.h"

#include <fmt/format.h>

#include "connectors/jdbc/jdbc_table.h"
#include "connectors/security/secrets.h"
#include "io/confinement.h"

namespace millrace::connectors {

void CheckNamedPaths(const OptionMap& options, Role role) {
  for (const auto& [key, value] : options) {
    // One with a secret in it is checked where it is used, with the secret in place. So the message cannot show it.
    if (value.empty() || MentionsSecret(value)) continue;
    const std::string what = fmt::format("the file that option '{}' names", key);
    if (key == "path") CheckAllowed(value, role == Role::kSink ? PathUse::kWrite : PathUse::kRead);
    if (key.ends_with(".location") || key.ends_with("schema-file")) CheckAllowed(value, PathUse::kRead, what);
    if (key != "url" || !value.starts_with("jdbc:") || value.find('?') == std::string::npos) continue;
    for (const JdbcUrl url = JdbcUrl::Parse(value); const auto& [name, path] : url.parameters) {
      if (name == "sslrootcert" && path == "system") continue;
      if (name == "sslrootcert" || name == "sslcert" || name == "sslkey") CheckAllowed(path, PathUse::kRead, what);
    }
  }
}

}  // namespace millrace::connectors
