#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/settings/settings.h"

namespace millrace {

// The prefix of the settings that a process takes at its start, and that no script can see or change.
inline constexpr std::string_view kSecurityPrefix = "millrace.security.";

// How a process proves itself to others, and what it asks of them (docs/security.md).
struct Security {
  // Reads the settings under kSecurityPrefix and the environment, and removes those settings.
  static Security Take(Settings& settings);

  bool UsesTls() const { return !certificate.empty(); }
  // Throws if a server with these settings must not listen on the address, or its certificate is of no use.
  // `guard` is the token that its most open port asks for.
  void CheckListening(const std::string& host, const std::string& guard) const;
  // Throws if one of a job manager's tokens would give the rights of another.
  void CheckTokensDiffer() const;

  std::string token;       // For REST. Empty if none is asked for.
  std::string read_token;  // For the REST routes that only watch. May be empty.
  std::string rpc_token;   // For gRPC. A task manager, which has no clients, may be given it as `token`.
  bool allows_anonymous = false;
  std::vector<std::string> allowed_hosts;

  // Paths of PEM files.
  std::string certificate;
  std::string key;
  std::string authorities;
  std::string server_name;

  std::vector<std::string> readable_paths;
  std::vector<std::string> writable_paths;
  std::vector<std::string> secret_files;  // The files of the tokens and of the TLS key.
};

// Whether the value of an Authorization header carries the token. The time it takes tells nothing of the token.
bool CarriesToken(std::string_view authorization, std::string_view token);

// Whether every address of the host is one of this machine's loopback addresses.
bool IsLoopback(const std::string& host);

}  // namespace millrace
