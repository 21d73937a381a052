#include "core/settings/setting_list.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "core/settings/helper_settings.h"
#include "core/settings/job_settings.h"
#include "core/settings/process_settings.h"
#include "core/settings/query_settings.h"

namespace millrace {
namespace {

std::string DefaultForManual(const ListedSetting& setting) {
  if (!setting.default_in_words.empty()) return std::string(setting.default_in_words);
  return setting.default_value.empty() ? "" : fmt::format("`{}`", setting.default_value);
}

}  // namespace

std::span<const SettingSection> SettingSections() {
  using namespace setting;
  static const SettingSection sections[] = {
      {"Queries",
       {kRuntimeMode,         kParallelism,      kMaxParallelism,   kPipelineName,   kColumnExpansionStrategy,
        kLocalTimeZone,       kResultMode,       kDmlSync,          kStateTtl,       kMiniBatchEnabled,
        kMiniBatchSize,       kMiniBatchLatency, kEarlyFireEnabled, kEarlyFireDelay, kLateFireEnabled,
        kLateFireDelay,       kAllowLateness,    kAggPhaseStrategy, kSplitDistinct,  kSortDefaultLimit,
        kLegacyCastBehaviour, kBufferTimeout}},
      {"Sources and sinks",
       {kAutoWatermarkInterval, kSourceIdleTimeout, kCdcEventsDuplicate, kNotNullEnforcer, kTypeLengthEnforcer,
        kNestedConstraintEnforcer, kSinkKeyedShuffle, kUpsertMaterialize}},
      {"Checkpoints and restarts",
       {kCheckpointInterval,
        kCheckpointMinPause,
        kCheckpointTimeout,
        kTolerableFailedCheckpoints,
        kRetainedCheckpoints,
        kCheckpointDirectory,
        kCheckpointRetention,
        kRetentionAfterCancel,
        kCheckpointMode,
        kCheckpointIncremental,
        kSavepointDirectory,
        kRecoveryPath,
        kDropState,
        kTrustEdits,
        kDryRun,
        kApply,
        kRestartStrategy,
        kInitialBackoff,
        kMaxBackoff,
        kResetBackoffThreshold,
        kAttemptsBeforeResetBackoff,
        kFixedDelayAttempts,
        kFixedDelay,
        kMaxFailuresPerInterval,
        kFailureRateInterval,
        kFailureRateDelay,
        kSlotRequestTimeout,
        kTaskOpenTimeout}},
      {"Java and Python",
       {kPipelineJars, kJarFolder, kPythonFiles, kPythonExecutable, kJobParameters, kHelperMemory, kHelperCallTimeout,
        kAsyncConcurrency, kAsyncTimeout, kAsyncRetryStrategy, kAsyncRetryDelay, kAsyncMaxAttempts}},
      {"Processes", {kDiagnosisDelay,    kMemoryBudget,       kHeartbeatInterval,
                     kHeartbeatTimeout,  kHandoverTimeout,    kSessionIdleTimeout,
                     kMaxSessions,       kFetchTimeout,       kMaxQueries,
                     kPersistentCatalog, kRestMaxConnections, kRestMaxRequestSize,
                     kTokenFile,         kRpcTokenFile,       kReadTokenFile,
                     kAllowAnonymous,    kTlsCertificate,     kTlsKey,
                     kTlsAuthorities,    kTlsServerName,      kAllowedHosts,
                     kReadablePaths,     kWritablePaths}},
      {"Standby job managers",
       {kHighAvailabilityType, kHighAvailabilityDirectory, kKubernetesClusterId, kKubernetesNamespace, kLeaseDuration,
        kLeaseRenewDeadline, kLeaseRetryPeriod, kServiceAccountDirectory}},
      {"S3", {kS3Endpoint, kS3Region, kS3PathStyleAccess, kS3AccessKey, kS3SecretKey, kS3PartSize, kS3RetryTimeout}},
      {"Kerberos",
       {kKerberosKeytab, kKerberosPrincipal, kKerberosUseTicketCache, kKerberosContexts, kKerberosConfiguration}},
  };
  return sections;
}

const ListedSetting* FindSetting(std::string_view key) {
  for (const SettingSection& section : SettingSections()) {
    for (const ListedSetting& setting : section.settings) {
      if (setting.key == key) return &setting;
    }
  }
  return nullptr;
}

std::string ManualTableOf(const SettingSection& section) {
  std::string table = "| Key | Default | Meaning |\n| --- | --- | --- |\n";
  for (const ListedSetting& setting : section.settings) {
    std::string meaning(setting.meaning);
    if (setting.form == SettingForm::kChoice) {
      meaning += fmt::format(" One of `{}`.", absl::StrReplaceAll(setting.choices, {{",", "`, `"}}));
    }
    table += fmt::format("| `{}` | {} | {} |\n", setting.key, DefaultForManual(setting), meaning);
  }
  return table;
}

}  // namespace millrace
