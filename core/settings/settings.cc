#include "core/settings/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <vector>

#include "core/error.h"
#include "core/settings/flink_settings.h"
#include "core/time/time_zone.h"

namespace millrace {
namespace {

enum class Form { kText, kBool, kInt, kParallelism, kDuration, kSize, kChoice, kZone };

struct Setting {
  std::string_view key;
  Form form;
  std::string_view fallback;
  std::string_view choices;  // For kChoice, between commas.
};

// docs/settings.md explains each. flink_settings.cc has the rest of Flink's.
constexpr Setting kSettings[] = {
    {"execution.checkpointing.dir", Form::kText, ""},
    {"execution.checkpointing.externalized-checkpoint-retention", Form::kChoice, "NO_EXTERNALIZED_CHECKPOINTS",
     "NO_EXTERNALIZED_CHECKPOINTS,RETAIN_ON_CANCELLATION,DELETE_ON_CANCELLATION"},
    {"execution.checkpointing.incremental", Form::kBool, "true"},
    {"execution.checkpointing.interval", Form::kDuration, "10 s"},
    {"execution.checkpointing.min-pause", Form::kDuration, "0"},
    {"execution.checkpointing.mode", Form::kChoice, "EXACTLY_ONCE", "EXACTLY_ONCE,AT_LEAST_ONCE"},
    {"execution.checkpointing.savepoint-dir", Form::kText, ""},
    {"execution.checkpointing.timeout", Form::kDuration, "10 min"},
    {"execution.runtime-mode", Form::kChoice, "streaming", "streaming,batch"},
    {"execution.state-recovery.ignore-unclaimed-state", Form::kBool, "false"},
    {"millrace.state-recovery.trust-edits", Form::kBool, "false"},
    {"execution.state-recovery.path", Form::kText, ""},
    {"heartbeat.interval", Form::kDuration, "1 s"},
    {"heartbeat.timeout", Form::kDuration, "10 s"},
    {"high-availability.kubernetes.leader-election.lease-duration", Form::kDuration, "10 s"},
    {"high-availability.kubernetes.leader-election.renew-deadline", Form::kDuration, "8 s"},
    {"high-availability.kubernetes.leader-election.retry-period", Form::kDuration, "1 s"},
    {"high-availability.storageDir", Form::kText, ""},
    {"high-availability.type", Form::kChoice, "NONE", "NONE,kubernetes"},
    {"kubernetes.cluster-id", Form::kText, "millrace"},
    {"kubernetes.namespace", Form::kText, ""},
    {"millrace.catalog.persistent", Form::kBool, "false"},
    {"millrace.checkpoint.retention-after-cancel", Form::kDuration, "24 h"},
    {"millrace.diagnosis.delay", Form::kDuration, "10 s"},
    {"millrace.dry-run", Form::kBool, "false"},
    {"millrace.gateway.fetch-timeout", Form::kDuration, "5 min"},
    {"millrace.gateway.max-queries", Form::kInt, "64"},
    {"millrace.handover.timeout", Form::kDuration, "25 s"},
    {"millrace.kubernetes.service-account-dir", Form::kText, "/var/run/secrets/kubernetes.io/serviceaccount"},
    {"millrace.memory.budget", Form::kSize, "0"},
    {"millrace.rest.max-connections", Form::kInt, "256"},
    {"millrace.rest.max-request-size", Form::kSize, "16 mb"},
    {"millrace.security.allow-anonymous", Form::kBool, "false"},
    {"millrace.security.allowed-hosts", Form::kText, ""},
    {"millrace.security.read-token-file", Form::kText, ""},
    {"millrace.security.readable-paths", Form::kText, ""},
    {"millrace.security.rpc-token-file", Form::kText, ""},
    {"millrace.security.tls.ca", Form::kText, ""},
    {"millrace.security.tls.certificate", Form::kText, ""},
    {"millrace.security.tls.key", Form::kText, ""},
    {"millrace.security.tls.server-name", Form::kText, ""},
    {"millrace.security.token-file", Form::kText, ""},
    {"millrace.security.writable-paths", Form::kText, ""},
    {"parallelism.default", Form::kParallelism, "1"},
    {"pipeline.auto-watermark-interval", Form::kDuration, "200 ms"},
    {"pipeline.max-parallelism", Form::kParallelism, "128"},
    {"pipeline.name", Form::kText, ""},
    {"restart-strategy.exponential-delay.attempts-before-reset-backoff", Form::kInt, "2147483647"},
    {"restart-strategy.exponential-delay.initial-backoff", Form::kDuration, "1 s"},
    {"restart-strategy.exponential-delay.max-backoff", Form::kDuration, "1 min"},
    {"restart-strategy.exponential-delay.reset-backoff-threshold", Form::kDuration, "1 h"},
    {"restart-strategy.fixed-delay.attempts", Form::kInt, "1"},
    {"restart-strategy.fixed-delay.delay", Form::kDuration, "1 s"},
    {"restart-strategy.failure-rate.delay", Form::kDuration, "1 s"},
    {"restart-strategy.failure-rate.failure-rate-interval", Form::kDuration, "1 min"},
    {"restart-strategy.failure-rate.max-failures-per-interval", Form::kInt, "1"},
    {"restart-strategy.type", Form::kChoice, "exponential-delay",
     "exponential-delay,exponentialdelay,fixed-delay,fixeddelay,failure-rate,failurerate,none,off,disable"},
    {"s3.access-key", Form::kText, ""},
    {"s3.endpoint", Form::kText, ""},
    {"s3.endpoint.region", Form::kText, ""},
    {"s3.path.style.access", Form::kBool, "false"},
    {"s3.retry.timeout", Form::kDuration, "20 s"},
    {"s3.secret-key", Form::kText, ""},
    {"s3.upload.min.part.size", Form::kSize, "5 mb"},
    {"security.kerberos.krb5-conf.path", Form::kText, ""},
    {"security.kerberos.login.contexts", Form::kText, ""},
    {"security.kerberos.login.keytab", Form::kText, ""},
    {"security.kerberos.login.principal", Form::kText, ""},
    {"security.kerberos.login.use-ticket-cache", Form::kBool, "true"},
    {"slot.request.timeout", Form::kDuration, "5 min"},
    {"sql-client.execution.result-mode", Form::kChoice, "table", "table,changelog,tableau"},
    {"sql-gateway.session.idle-timeout", Form::kDuration, "10 min"},
    {"sql-gateway.session.max-num", Form::kInt, "1000"},
    {"table.column-expansion-strategy", Form::kText, ""},
    {"table.dml-sync", Form::kBool, "false"},
    {"table.exec.emit.allow-lateness", Form::kDuration, ""},
    {"table.exec.emit.early-fire.delay", Form::kDuration, ""},
    {"table.exec.emit.early-fire.enabled", Form::kBool, "false"},
    {"table.exec.emit.late-fire.delay", Form::kDuration, ""},
    {"table.exec.emit.late-fire.enabled", Form::kBool, "false"},
    {"table.exec.legacy-cast-behaviour", Form::kChoice, "DISABLED", "DISABLED,ENABLED"},
    {"table.exec.mini-batch.allow-latency", Form::kDuration, "0"},
    {"table.exec.mini-batch.enabled", Form::kBool, "false"},
    {"table.exec.mini-batch.size", Form::kInt, "-1"},
    {"table.exec.sink.keyed-shuffle", Form::kChoice, "AUTO", "AUTO,NONE,FORCE"},
    {"table.exec.sink.nested-constraint-enforcer", Form::kChoice, "IGNORE", "IGNORE,ROWS,ROWS_AND_COLLECTIONS"},
    {"table.exec.sink.not-null-enforcer", Form::kChoice, "ERROR", "ERROR,DROP"},
    {"table.exec.sink.type-length-enforcer", Form::kChoice, "IGNORE", "IGNORE,TRIM_PAD,ERROR"},
    {"table.exec.sink.upsert-materialize", Form::kChoice, "AUTO", "AUTO,NONE,FORCE"},
    {"table.exec.sort.default-limit", Form::kInt, "-1"},
    {"table.exec.source.cdc-events-duplicate", Form::kBool, "false"},
    {"table.exec.source.idle-timeout", Form::kDuration, "0"},
    {"table.exec.state.ttl", Form::kDuration, "0"},
    {"table.local-time-zone", Form::kZone, "default"},
    {"table.optimizer.agg-phase-strategy", Form::kChoice, "AUTO", "AUTO,TWO_PHASE,ONE_PHASE"},
    {"table.optimizer.distinct-agg.split.enabled", Form::kBool, "false"},
};

constexpr std::pair<std::string_view, std::string_view> kOlderNames[] = {
    {"execution.savepoint.ignore-unclaimed-state", "execution.state-recovery.ignore-unclaimed-state"},
    {"execution.savepoint.path", "execution.state-recovery.path"},
    {"restart-strategy", "restart-strategy.type"},
    {"s3.access.key", "s3.access-key"},
    {"s3.path-style-access", "s3.path.style.access"},
    {"s3.region", "s3.endpoint.region"},
    {"s3.secret.key", "s3.secret-key"},
    {"savepoints.state.backend.fs.dir", "execution.checkpointing.savepoint-dir"},
    {"state.backend.fs.checkpointdir", "execution.checkpointing.dir"},
    {"state.backend.incremental", "execution.checkpointing.incremental"},
    {"state.checkpoints.dir", "execution.checkpointing.dir"},
    {"state.savepoints.dir", "execution.checkpointing.savepoint-dir"},
    {"table.exec.resource.default-parallelism", "parallelism.default"},
};

constexpr int64_t kMaxParallelism = 32768;

std::string_view CurrentName(std::string_view key) {
  for (const auto& [older, current] : kOlderNames) {
    if (key == older) return current;
  }
  return key;
}

const Setting* Find(std::string_view key) {
  for (const Setting& setting : kSettings) {
    if (setting.key == key) return &setting;
  }
  return nullptr;
}

std::string Choose(const Setting& setting, std::string_view value) {
  const std::vector<std::string> choices = absl::StrSplit(std::string(setting.choices), ',');
  for (const std::string& choice : choices) {
    if (absl::AsciiStrToLower(choice) == absl::AsciiStrToLower(std::string(value))) return choice;
  }
  throw Error(Fault::kQuery, fmt::format("'{}' is not a valid value for '{}'", Sample(value), setting.key),
              fmt::format("use one of {}", setting.choices));
}

std::string Validated(const Setting& setting, std::string_view value) {
  switch (setting.form) {
    case Form::kText:
      break;
    case Form::kBool:
      ParseBoolOption(setting.key, value);
      break;
    case Form::kInt:
      ParseIntOption(setting.key, value);
      break;
    case Form::kParallelism:
      // Flink spells "the default" as -1.
      if (value == "-1") return std::string(setting.fallback);
      ParseIntOption(setting.key, value, 1, kMaxParallelism);
      break;
    case Form::kDuration:
      // One that has no default may be left empty.
      if (!value.empty() || !setting.fallback.empty()) ParseMillisOption(setting.key, value);
      break;
    case Form::kSize:
      ParseBytesOption(setting.key, value);
      break;
    case Form::kChoice:
      return Choose(setting, value);
    case Form::kZone:
      TimeZone::Named(value);
      break;
  }
  return std::string(value);
}

std::string SuggestSetting(std::string_view key) {
  std::vector<std::string> keys;
  for (const Setting& setting : kSettings) {
    // Many of Flink's keys differ in one word, and only a slip of the fingers deserves a suggestion.
    if (setting.key.size() + 2 >= key.size() && setting.key.size() <= key.size() + 2) keys.emplace_back(setting.key);
  }
  return SuggestName(key, keys);
}

std::string NoEffectWarning(std::string_view key) {
  const std::string suggestion = SuggestSetting(key);
  return fmt::format("the setting '{}' has no effect in Millrace{}{}", Sample(key), suggestion.empty() ? "" : "; ",
                     suggestion);
}

}  // namespace

bool IsImplementedSetting(std::string_view key) { return Find(key) != nullptr; }

std::optional<std::string> Settings::Set(std::string_view key, std::string_view value) {
  key = CurrentName(key);
  if (const std::optional<Error> refusal = RefusalOfSetting(key, value)) {
    const std::string suggestion = IsFixedSetting(key) ? "" : SuggestSetting(key);
    throw Error(refusal->fault(), refusal->what(), suggestion.empty() ? refusal->details().hint : suggestion);
  }
  const Setting* setting = Find(key);
  std::string stored = setting != nullptr ? Validated(*setting, value) : std::string(value);
  const bool is_new = entries_.insert_or_assign(std::string(key), std::move(stored)).second;
  if (setting == nullptr && is_new && !IsFixedSetting(key)) return NoEffectWarning(key);
  return std::nullopt;
}

void Settings::Reset(std::string_view key) { entries_.erase(std::string(CurrentName(key))); }

std::string_view Settings::Text(std::string_view key) const {
  if (const auto entry = entries_.find(key); entry != entries_.end()) return entry->second;
  if (const Setting* setting = Find(key)) return setting->fallback;
  throw Error(Fault::kInternal, fmt::format("the setting '{}' is not listed", key));
}

}  // namespace millrace
