#include "connectors/kafka/client.h"

#include <fmt/format.h>
#include <sasl/sasl.h>

#include <algorithm>
#include <future>
#include <span>
#include <thread>

#include "connectors/kafka/login/credentials.h"
#include "core/log.h"
#include "core/process/installation.h"

namespace millrace::connectors::kafka {
namespace {

constexpr Millis kBetweenOutageWarnings = 30s;

Fault FaultOf(rd_kafka_resp_err_t code, Fault otherwise) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
      return Fault::kData;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return Fault::kEnvironment;
    default:
      return otherwise;
  }
}

// The library has one code for a handshake that was refused and one that was cut short. Only its text tells them apart,
// in which "Local: " begins the name of a failure that no broker reported.
bool WasCutShort(std::string_view reason) {
  constexpr std::string_view kSigns[] = {"Local: ",          "Disconnected",   "Connection reset",      "Broken pipe",
                                         "Connection timed", "unexpected eof", "Cannot contact any KDC"};
  return std::ranges::any_of(kSigns,
                             [&](std::string_view sign) { return reason.find(sign) != std::string_view::npos; });
}

void Log(const rd_kafka_t*, int, const char* facility, const char* text) { log::Debug("kafka {}: {}", facility, text); }

// Must precede the first client, which loads SASL's plugins. The folder compiled into SASL exists only where it was
// built.
void NameSaslPluginFolder() {
  static std::once_flag once;
  std::call_once(once, [] { sasl_set_path(SASL_PATH_TYPE_PLUGIN, (PrivateLibraryFolder() + "/sasl2").data()); });
}

void AddTlsStores(const TlsStores& stores, OptionMap& settings) {
  if (!Lowercase(settings["security.protocol"]).ends_with("ssl")) return;
  if (stores.trust.path.empty()) {
    const bool names_none = !settings.contains("ssl.ca.location") && !settings.contains("ssl.ca.pem");
    if (names_none && !SystemAuthoritiesFile().empty()) settings["ssl.ca.location"] = SystemAuthoritiesFile();
  } else if (IsPkcs12(stores.trust)) {
    settings["ssl.ca.pem"] = CertificatesIn(stores.trust);
  } else {
    settings["ssl.ca.location"] = stores.trust.path;
  }
  if (stores.key.path.empty()) return;
  if (IsPkcs12(stores.key)) {
    CheckKeyStore(stores.key);
    settings["ssl.keystore.location"] = stores.key.path;
    settings["ssl.keystore.password"] = stores.key.password;
  } else {
    settings["ssl.certificate.location"] = stores.key.path;
    settings["ssl.key.location"] = stores.key.path;
  }
}

}  // namespace

// What the library's callbacks write to. All but OnTokenNeeded run inside Serve, on the caller's thread.
struct Client::Reports {
  explicit Reports(const KafkaProperties& properties) : brokers(properties.brokers), credentials(properties.login) {}

  static rd_kafka_resp_err_t OnNew(rd_kafka_t* client, const rd_kafka_conf_t*, void* reports, char*, size_t) {
    return rd_kafka_interceptor_add_on_response_received(client, "millrace", OnResponse, reports);
  }

  // Called on the library's threads.
  static rd_kafka_resp_err_t OnResponse(rd_kafka_t*, int, const char*, int32_t, int16_t api, int16_t, int32_t,
                                        size_t bytes, int64_t, rd_kafka_resp_err_t, void* reports) {
    constexpr int16_t kFetchApi = 1;
    if (api == kFetchApi) static_cast<Reports*>(reports)->fetched_bytes += bytes;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  static void OnError(rd_kafka_t* handle, int number, const char* reason, void* opaque) {
    Reports& self = *static_cast<Reports*>(opaque);
    const auto code = static_cast<rd_kafka_resp_err_t>(number);
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
      char text[512];
      const rd_kafka_resp_err_t cause = rd_kafka_fatal_error(handle, text, sizeof(text));
      self.Fail(Error(FaultOf(cause, Fault::kTransient), fmt::format("the Kafka client has failed: {}", text)));
    } else if ((code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL) && WasCutShort(reason)) {
      self.last_reason = reason;
    } else if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
      self.OnLoginFailed(reason);
    } else if (code == RD_KAFKA_RESP_ERR__SSL && !self.has_connected) {
      self.Fail(Error(Fault::kEnvironment, fmt::format("cannot set up TLS with Kafka: {}", reason),
                      "check 'properties.ssl.truststore.location', and that the port expects TLS"));
    } else if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      self.last_reason = reason;
    } else if (self.has_connected) {
      self.next_check = std::min(self.next_check, SteadyTime::Now());
      if (SteadyTime::Now() < self.next_warning) return;
      log::Warning("lost the connection to Kafka at {}, and trying again: {}", self.brokers, self.last_reason);
      self.next_warning = SteadyTime::Now() + kBetweenOutageWarnings;
    }
  }

  static void OnDelivery(rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    Reports& self = *static_cast<Reports*>(opaque);
    self.Fail(Error(FaultOf(message->err, Fault::kTransient),
                    fmt::format("Kafka at {} did not take a message for topic {}: {}", self.brokers,
                                rd_kafka_topic_name(message->rkt), rd_kafka_err2str(message->err))));
  }

  static void OnTokenNeeded(rd_kafka_t* handle, const char*, void* opaque) {
    static_cast<Reports*>(opaque)->credentials.GiveToken(handle);
  }

  void OnLoginFailed(std::string_view reason) {
    const std::optional<Error> not_renewed = credentials.failure();
    if (not_renewed && not_renewed->fault() != Fault::kTransient) {
      Fail(*not_renewed);
    } else if (not_renewed || reason.starts_with("Failed to acquire SASL OAUTHBEARER token")) {
      last_reason = not_renewed ? not_renewed->what() : reason;  // The library tries again.
    } else {
      // What worked before may only have expired. A restart gets new credentials, and finds out.
      Fail(Error(has_connected && credentials.expire() ? Fault::kTransient : Fault::kEnvironment,
                 fmt::format("Kafka refused the login: {}", reason),
                 "check 'properties.sasl.jaas.config' and 'properties.sasl.mechanism'"));
    }
  }

  void Fail(Error error) {
    if (!failure) failure = std::move(error);
  }

  std::string brokers;
  Credentials credentials;
  bool has_connected = false;
  SteadyTime next_warning;
  std::atomic<size_t> fetched_bytes = 0;
  SteadyTime next_check = SteadyTime::Never();  // When to check a lost connection again.
  std::string last_reason;
  std::optional<Error> failure;
};

bool IsPassing(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE || code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION ||
         code == RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
         code == RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS || code == RD_KAFKA_RESP_ERR_NOT_COORDINATOR ||
         code == RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE || code == RD_KAFKA_RESP_ERR__TRANSPORT;
}

std::string Partition::ToString() const { return fmt::format("topic {}, partition {}", topic, index); }

int RequestDeadline::Left() const { return static_cast<int>(std::max(time - SteadyTime::Now(), 1ms).count()); }

Client::Client(rd_kafka_type_t type, const KafkaProperties& properties, OptionMap defaults)
    : reports_(std::make_shared<Reports>(properties)) {
  OptionMap settings = properties.client;
  settings.merge(defaults);
  settings.insert({{"client.id", "millrace"},
                   {"security.protocol", "plaintext"},
                   {"socket.keepalive.enable", "true"},
                   {"log.connection.close", "false"},
                   {"reconnect.backoff.max.ms", "1000"}});
  AddTlsStores(properties.stores, settings);
  NameSaslPluginFolder();

  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  char problem[512];
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem, sizeof(problem)) != RD_KAFKA_CONF_OK) {
      throw Error(Fault::kQuery, fmt::format("the Kafka property '{}' is not valid: {}", name,
                                             IsSecretKey(name) ? "its value is refused" : problem));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), reports_.get());
  rd_kafka_conf_set_log_cb(conf.get(), Log);
  rd_kafka_conf_set_error_cb(conf.get(), Reports::OnError);
  if (type == RD_KAFKA_CONSUMER)
    rd_kafka_conf_interceptor_add_on_new(conf.get(), "millrace", Reports::OnNew, reports_.get());
  if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf.get(), Reports::OnDelivery);
  reports_->credentials.ShareTickets(conf.get());
  const bool uses_tokens = reports_->credentials.uses_tokens();
  if (uses_tokens) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.get(), Reports::OnTokenNeeded);
    rd_kafka_conf_enable_sasl_queue(conf.get(), 1);
  }
  handle_ = rd_kafka_new(type, conf.get(), problem, sizeof(problem));
  if (handle_ == nullptr) throw Error(Fault::kEnvironment, fmt::format("cannot set up the Kafka client: {}", problem));
  static_cast<void>(conf.release());
  if (!uses_tokens) return;
  if (const ErrorPtr error{rd_kafka_sasl_background_callbacks_enable(handle_)}) {
    rd_kafka_destroy(handle_);
    throw Error(Fault::kEnvironment,
                fmt::format("cannot set up the Kafka client: {}", rd_kafka_error_string(error.get())));
  }
}

// Destroying a client can hang: after its topic is deleted, or while it looks up a name. Such a one is left behind.
Client::~Client() {
  std::promise<void> destroyed;
  const std::future<void> done = destroyed.get_future();
  std::thread destroyer([handle = handle_, reports = reports_, destroyed = std::move(destroyed)]() mutable {
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    destroyed.set_value();
  });
  if (done.wait_for(1s) == std::future_status::ready) {
    destroyer.join();
  } else {
    destroyer.detach();
  }
}

const std::string& Client::brokers() const { return reports_->brokers; }

size_t Client::TakeFetchedBytes() { return reports_->fetched_bytes.exchange(0); }

bool Client::is_cut_off() const { return reports_->next_check != SteadyTime::Never(); }

void Client::CheckConnection() {
  constexpr int kLongestWait = 500;
  constexpr Millis kBetweenChecks = 2s;
  if (!is_cut_off() || SteadyTime::Now() < reports_->next_check) return;
  const rd_kafka_metadata_t* answer = nullptr;
  const bool is_back = rd_kafka_metadata(handle_, 0, nullptr, &answer, kLongestWait) == RD_KAFKA_RESP_ERR_NO_ERROR;
  if (is_back) rd_kafka_metadata_destroy(answer);
  reports_->next_check = is_back ? SteadyTime::Never() : SteadyTime::Now() + kBetweenChecks;
}

void Client::Serve(Millis max_wait) {
  rd_kafka_poll(handle_, static_cast<int>(max_wait.count()));
  if (reports_->failure) throw *reports_->failure;
}

TopicInfo Client::DescribeTopic(const std::string& topic, const RequestDeadline& deadline) {
  const TopicPtr handle(rd_kafka_topic_new(handle_, topic.c_str(), nullptr));
  if (handle == nullptr) throw Failure(rd_kafka_last_error(), fmt::format("use topic {}", Sample(topic)), Fault::kData);
  const std::vector<TopicInfo> found = Describe(handle.get(), deadline);
  return found.empty() ? TopicInfo{.name = topic, .error = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART} : found.front();
}

std::vector<TopicInfo> Client::DescribeAllTopics(const RequestDeadline& deadline) {
  return Describe(nullptr, deadline);
}

std::vector<TopicInfo> Client::Describe(rd_kafka_topic_t* topic, const RequestDeadline& deadline) {
  const rd_kafka_metadata_t* answer = nullptr;
  // Short tries at first, so that a refused login is reported at once.
  for (int wait = 1000; rd_kafka_metadata(handle_, topic == nullptr, topic, &answer, std::min(wait, deadline.Left())) !=
                        RD_KAFKA_RESP_ERR_NO_ERROR;
       wait = std::min(2 * wait, 4000)) {
    Serve(std::min(20ms, Millis(deadline.Left())));
    if (SteadyTime::Now() >= deadline.time) throw Unreachable(deadline.fault);
  }
  const std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>> metadata(answer);
  Serve();
  reports_->has_connected = true;
  advertised_.clear();
  if (metadata->broker_cnt > 0) broker_ids_.clear();
  for (const rd_kafka_metadata_broker_t& broker : std::span(metadata->brokers, metadata->broker_cnt)) {
    advertised_ += fmt::format("{}{}:{}", advertised_.empty() ? "" : ",", broker.host, broker.port);
    broker_ids_.push_back(broker.id);
  }
  std::vector<TopicInfo> topics;
  for (const rd_kafka_metadata_topic_t& entry : std::span(metadata->topics, metadata->topic_cnt)) {
    topics.push_back({entry.topic, entry.partition_cnt, entry.err});
  }
  return topics;
}

std::vector<int64_t> Client::AskOffsets(decltype(rd_kafka_committed)* request, std::span<const Partition> partitions,
                                        int64_t argument, std::string_view action, const RequestDeadline& deadline) {
  while (true) {
    const PartitionListPtr list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
    for (const Partition& partition : partitions) {
      rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index)->offset = argument;
    }
    rd_kafka_resp_err_t code = request(handle_, list.get(), deadline.Left());
    std::vector<int64_t> offsets;
    for (const Partition& partition : partitions) {
      const auto* answer = rd_kafka_topic_partition_list_find(list.get(), partition.topic.c_str(), partition.index);
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) code = answer->err;  // A request can succeed while a part fails.
      offsets.push_back(answer->offset);
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return offsets;
    if (!IsPassing(code) || SteadyTime::Now() >= deadline.time) throw Failure(code, action, deadline.fault);
    Serve(kRetryPause);
  }
}

OptionMap Client::AskTopicConfiguration(const std::string& topic, const RequestDeadline& deadline) {
  const QueuePtr answers(rd_kafka_queue_new(handle_));
  rd_kafka_ConfigResource_t* asked = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
  rd_kafka_DescribeConfigs(handle_, &asked, 1, nullptr, answers.get());
  rd_kafka_ConfigResource_destroy(asked);
  const std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>> answer(
      rd_kafka_queue_poll(answers.get(), deadline.Left()));
  if (answer == nullptr || rd_kafka_event_error(answer.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  size_t count = 0;
  const auto** topics =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
  const auto** settings = count > 0 ? rd_kafka_ConfigResource_configs(topics[0], &count) : nullptr;
  OptionMap configuration;
  for (const rd_kafka_ConfigEntry_t* setting : std::span(settings, count)) {
    const char* value = rd_kafka_ConfigEntry_value(setting);
    if (value != nullptr) configuration[rd_kafka_ConfigEntry_name(setting)] = value;
  }
  return configuration;
}

Error Client::Unreachable(Fault fault) const {
  const std::string cause = reports_->last_reason.empty() ? "no answer" : reports_->last_reason;
  if (advertised_.empty() || advertised_ == brokers()) {
    return Error(
        fault, fmt::format("cannot reach Kafka at {}: {}", brokers(), cause),
        "check that a broker runs there, and 'properties.bootstrap.servers' and 'properties.security.protocol'");
  }
  return Error(fault,
               fmt::format("Kafka at {} answered, but its brokers do not answer at the addresses that it advertises, "
                           "{}: {}",
                           brokers(), advertised_, cause),
               "set the brokers' advertised.listeners to addresses that this machine can reach");
}

Error Client::Failure(rd_kafka_resp_err_t code, std::string_view action, Fault otherwise) {
  rd_kafka_poll(handle_, 0);
  if (reports_->failure) return *reports_->failure;
  const bool unanswered = code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
                          code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
  if (unanswered && !reports_->last_reason.empty()) return Unreachable(otherwise);
  return Error(FaultOf(code, otherwise),
               fmt::format("cannot {} in Kafka at {}: {}", action, brokers(), rd_kafka_err2str(code)));
}

}  // namespace millrace::connectors::kafka
