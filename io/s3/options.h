#pragma once

#include <cstdint>
#include <string>

#include "core/settings/settings.h"
#include "core/time/clock.h"

namespace millrace::s3 {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

// A role that is taken on with a token from a file, as Kubernetes gives one to a pod.
struct WebIdentity {
  std::string token_file;
  std::string role_arn;
  std::string session_name;
  std::string endpoint;  // The address of STS.
};

struct Options {
  // Settings come first, and then the variables that AWS's own tools read. An endpoint or a region that neither
  // gives is empty, and left to the SDK.
  static Options From(const Settings& settings);
  // Takes a host, with or without http:// or https://. Throws Error for anything else.
  void SetEndpoint(std::string text);

  std::string endpoint;  // SCHEME://HOST[:PORT].
  std::string region;
  bool is_path_style = false;
  uint64_t part_bytes = 0;
  Millis retry_for = 0ms;
  Credentials keys;  // Without them, the web identity counts, and then the SDK's default chain.
  WebIdentity web_identity;
};

}  // namespace millrace::s3
