#pragma once

#include "core/settings/setting.h"

// The settings that a process takes when it starts.
namespace millrace::setting {

// Processes

inline constexpr DurationSetting kDiagnosisDelay{
    {.key = "millrace.diagnosis.delay",
     .default_value = "10 s",
     .meaning = "How long a job must have been quiet or slow before it gets a [diagnosis](monitoring.md#diagnosis)."}};
inline constexpr SizeSetting kMemoryBudget{
    {.key = "millrace.memory.budget",
     .default_value = "0",
     .default_in_words = "80% of the cgroup's limit, or half of the machine's memory",
     .meaning = "The memory of `run` or a task manager. State beyond its share goes to disk."}};
inline constexpr DurationSetting kHeartbeatInterval{
    {.key = "heartbeat.interval",
     .default_value = "1 s",
     .meaning =
         "How often task managers report to the job manager, metrics included. At most a quarter of the timeout."}};
inline constexpr DurationSetting kHeartbeatTimeout{
    {.key = "heartbeat.timeout",
     .default_value = "10 s",
     .meaning = "How long the job manager waits for a silent task manager. A closed connection is noticed at once."}};
inline constexpr DurationSetting kHandoverTimeout{
    {.key = "millrace.handover.timeout",
     .default_value = "25 s",
     .meaning = "How long a task manager that has had SIGTERM waits for its jobs to move."}};
inline constexpr DurationSetting kSessionIdleTimeout{
    {.key = "sql-gateway.session.idle-timeout",
     .default_value = "10 min",
     .meaning = "A session that is unused for this long is closed, and its queries are cancelled."}};
inline constexpr IntSetting kMaxSessions{{.key = "sql-gateway.session.max-num",
                                          .default_value = "1000",
                                          .meaning = "The most sessions that are open at once."}};
inline constexpr DurationSetting kFetchTimeout{
    {.key = "millrace.gateway.fetch-timeout",
     .default_value = "5 min",
     .meaning = "A query whose result nobody asks for in this time is cancelled. 0 for never."}};
inline constexpr IntSetting kMaxQueries{{.key = "millrace.gateway.max-queries",
                                         .default_value = "64",
                                         .meaning = "The most queries whose results the job manager holds at once."}};
inline constexpr BoolSetting kPersistentCatalog{
    {.key = "millrace.catalog.persistent",
     .default_value = "false",
     .meaning = "Sessions share their tables and views, which [outlive a restart](sql.md#a-catalog-that-lasts)."}};
inline constexpr IntSetting kRestMaxConnections{{.key = "millrace.rest.max-connections",
                                                 .default_value = "256",
                                                 .meaning = "The most connections to the REST port."}};
inline constexpr SizeSetting kRestMaxRequestSize{{.key = "millrace.rest.max-request-size",
                                                  .default_value = "16 mb",
                                                  .meaning = "The largest body of a REST request."}};
inline constexpr TextSetting kTokenFile{
    {.key = "millrace.security.token-file",
     .default_in_words = "`MILLRACE_TOKEN`",
     .meaning = "The file with the cluster's token. See [security](security.md) for this and the rest."}};
inline constexpr TextSetting kRpcTokenFile{
    {.key = "millrace.security.rpc-token-file",
     .default_in_words = "`MILLRACE_RPC_TOKEN`",
     .meaning =
         "The file with the token for calls between the cluster's processes, which must differ from the cluster's."}};
inline constexpr TextSetting kReadTokenFile{
    {.key = "millrace.security.read-token-file",
     .default_in_words = "`MILLRACE_READ_TOKEN`",
     .meaning = "The file with a token that can only watch, as Prometheus does."}};
inline constexpr BoolSetting kAllowAnonymous{{.key = "millrace.security.allow-anonymous",
                                              .default_value = "false",
                                              .meaning = "A server may listen beyond loopback without a token."}};
inline constexpr TextSetting kTlsCertificate{
    {.key = "millrace.security.tls.certificate",
     .meaning = "The server's certificate, in PEM. With the key, it turns on TLS for REST and gRPC."}};
inline constexpr TextSetting kTlsKey{
    {.key = "millrace.security.tls.key", .meaning = "The certificate's private key, in PEM."}};
inline constexpr TextSetting kTlsAuthorities{{.key = "millrace.security.tls.ca",
                                              .default_in_words = "`MILLRACE_CA_FILE`, or the system's",
                                              .meaning = "The authorities that this process trusts."}};
inline constexpr TextSetting kTlsServerName{{.key = "millrace.security.tls.server-name",
                                             .default_in_words = "the address called",
                                             .meaning = "The name that other processes' certificates must bear."}};
inline constexpr TextSetting kAllowedHosts{
    {.key = "millrace.security.allowed-hosts",
     .meaning = "Host names that the REST port answers to, between semicolons."}};
inline constexpr TextSetting kReadablePaths{
    {.key = "millrace.security.readable-paths",
     .default_in_words = "anything, but beyond loopback only S3",
     .meaning = "The folders and `s3://` prefixes that scripts may read, between semicolons."}};
inline constexpr TextSetting kWritablePaths{
    {.key = "millrace.security.writable-paths",
     .default_in_words = "anything, but beyond loopback only S3",
     .meaning = "The folders and `s3://` prefixes that scripts may write and read, between semicolons."}};

// Standby job managers

inline constexpr ChoiceSetting kHighAvailabilityType{
    {.key = "high-availability.type",
     .default_value = "NONE",
     .choices = "NONE,kubernetes",
     .meaning = "`kubernetes` elects a [leader](deployment.md#standby-job-managers) through a Lease."}};
inline constexpr TextSetting kHighAvailabilityDirectory{
    {.key = "high-availability.storageDir",
     .default_in_words = "`--data-dir`",
     .meaning = "The data directory that the job managers share, in place of `--data-dir`."}};
inline constexpr TextSetting kKubernetesClusterId{
    {.key = "kubernetes.cluster-id", .default_value = "millrace", .meaning = "The Lease's name."}};
inline constexpr TextSetting kKubernetesNamespace{
    {.key = "kubernetes.namespace", .default_in_words = "the pod's", .meaning = "The Lease's namespace."}};
inline constexpr DurationSetting kLeaseDuration{
    {.key = "high-availability.kubernetes.leader-election.lease-duration",
     .default_value = "10 s",
     .meaning = "A standby takes a Lease that it has seen unchanged for this long."}};
inline constexpr DurationSetting kLeaseRenewDeadline{
    {.key = "high-availability.kubernetes.leader-election.renew-deadline",
     .default_value = "8 s",
     .meaning = "A leader that has not renewed its Lease for this long exits."}};
inline constexpr DurationSetting kLeaseRetryPeriod{
    {.key = "high-availability.kubernetes.leader-election.retry-period",
     .default_value = "1 s",
     .meaning = "How often the leader renews the Lease, and a standby reads it."}};
inline constexpr TextSetting kServiceAccountDirectory{{.key = "millrace.kubernetes.service-account-dir",
                                                       .default_value = "/var/run/secrets/kubernetes.io/serviceaccount",
                                                       .default_in_words = "the pod's",
                                                       .meaning = "A folder with `token`, `ca.crt` and `namespace`."}};

// S3

inline constexpr TextSetting kS3Endpoint{
    {.key = "s3.endpoint",
     .default_in_words = "`AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, or that of AWS",
     .meaning = "The store's address, such as `http://storage:8333`."}};
inline constexpr TextSetting kS3Region{
    {.key = "s3.endpoint.region",
     .default_in_words = "`AWS_REGION`, `AWS_DEFAULT_REGION`, the profile's, or `us-east-1`",
     .meaning = "The store's region. Also spelt `s3.region`."}};
inline constexpr BoolSetting kS3PathStyleAccess{
    {.key = "s3.path.style.access",
     .default_value = "false",
     .meaning = "The bucket goes in the path, not the host. That holds anyway for an IP address, `localhost`, or a "
                "bucket with a dot."}};
inline constexpr TextSetting kS3AccessKey{
    {.key = "s3.access-key",
     .meaning = "The access key's id. For other sources of credentials, see [deployment](deployment.md#s3)."}};
inline constexpr TextSetting kS3SecretKey{{.key = "s3.secret-key", .meaning = "The access key's secret."}};
inline constexpr SizeSetting kS3PartSize{
    {.key = "s3.upload.min.part.size",
     .default_value = "5 mb",
     .meaning = "A larger file goes up in parts of this size. Each open file holds one part in memory."}};
inline constexpr DurationSetting kS3RetryTimeout{
    {.key = "s3.retry.timeout", .default_value = "20 s", .meaning = "How long a request that fails is tried again."}};

// Kerberos

inline constexpr TextSetting kKerberosKeytab{
    {.key = "security.kerberos.login.keytab",
     .meaning = "The keytab, which need not lie in the paths that scripts may use."}};
inline constexpr TextSetting kKerberosPrincipal{
    {.key = "security.kerberos.login.principal", .meaning = "The principal that logs in with the keytab."}};
inline constexpr BoolSetting kKerberosUseTicketCache{
    {.key = "security.kerberos.login.use-ticket-cache",
     .default_value = "true",
     .meaning = "Without a keytab, use the tickets that `kinit` got."}};
inline constexpr TextSetting kKerberosContexts{
    {.key = "security.kerberos.login.contexts",
     .meaning = "Accepted so that Flink scripts run unchanged. Only Kafka uses the login."}};
inline constexpr TextSetting kKerberosConfiguration{{.key = "security.kerberos.krb5-conf.path",
                                                     .default_in_words = "`KRB5_CONFIG`, or `/etc/krb5.conf`",
                                                     .meaning = "The file with Kerberos's configuration."}};

}  // namespace millrace::setting
