#include "jobmanager/restore/state_fate.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/settings/job_settings.h"

namespace millrace {

using Kind = StateFate::Kind;

std::string_view NameOf(Kind kind) {
  constexpr std::string_view kNames[] = {"kept", "starts empty", "dropped", "made wrong"};
  return kNames[static_cast<size_t>(kind)];
}

RestoreConsent::RestoreConsent(const Settings& settings)
    : drops_state(settings.Get(setting::kDropState)), trusts_edits(settings.Get(setting::kTrustEdits)) {}

void RequireConsent(std::span<const StateFate> fates, RestoreConsent consent) {
  std::string losses;
  for (const StateFate& fate : fates) {
    if (fate.kind != Kind::kDropped && !fate.needs_consent) continue;
    losses += fmt::format("\n  {}: {}: {}", NameOf(fate.kind), fate.owner, fate.part);
    if (!fate.reason.empty()) losses += ", since " + fate.reason;
  }
  if (losses.empty()) return;
  const bool drops = std::ranges::count(fates, Kind::kDropped, &StateFate::kind) > 0;
  if (consent.drops_state || (consent.trusts_edits && !drops)) {
    log::Warning("the job is restored with these changes to its state:{}", losses);
    return;
  }
  const char* refusal = drops ? "the job would drop saved state:" : "the saved state is not all that the job needs:";
  throw Error(Fault::kQuery, refusal + losses,
              "--dry-run lists what becomes of all state; to go on as listed, add --drop-state or SET "
              "'execution.state-recovery.ignore-unclaimed-state' = 'true'; to keep state whose expression, filter or "
              "time zone has changed, add --trust-edits");
}

}  // namespace millrace
