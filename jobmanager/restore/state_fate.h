#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/settings/settings.h"

// What a restore does to each part of a job's state, and whether the user has agreed to it.
namespace millrace {

struct StateFate {
  enum class Kind : uint8_t {
    kKept,
    kStartsEmpty,
    kDropped,
    kMadeWrong,  // Kept state, or a sink's output, that no longer agrees with the operators before it.
  };

  Kind kind = Kind::kKept;
  std::string owner;  // An operator's label.
  std::string part;
  std::string reason;
  // Whether it makes the job's results differ from those of its query. What is dropped always needs consent.
  bool needs_consent = false;
};

std::string_view NameOf(StateFate::Kind kind);

struct RestoreConsent {
  explicit RestoreConsent(const Settings& settings);

  bool drops_state;   // What does not fit is dropped, and what is new starts empty.
  bool trusts_edits;  // State is kept by its name though it is now computed otherwise, and what is new starts empty.
};

// Throws, with all that would be lost or made wrong, unless the user has agreed to that. Then it logs the same.
void RequireConsent(std::span<const StateFate> fates, RestoreConsent consent);

}  // namespace millrace
