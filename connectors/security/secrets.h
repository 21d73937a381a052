#pragma once

#include <string>
#include <string_view>

#include "core/settings/settings.h"

// An option may hold ${secret:NAME}. That stands for the environment variable MILLRACE_SECRET_NAME, or else for the
// file NAME in the folder MILLRACE_SECRETS_DIR, of the process that connects. So a script reaches only what the
// operator has put there, and plans and checkpoints hold only the name.
namespace millrace::connectors {

bool MentionsSecret(std::string_view value);

// Throws Error for a malformed name.
void CheckSecretNames(const OptionMap& options);
// The option's value with its secrets in place. Throws kEnvironment for a secret that this process lacks.
std::string WithSecrets(std::string_view key, std::string_view value);

}  // namespace millrace::connectors
