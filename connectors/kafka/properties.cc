#include "connectors/kafka/properties.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/login/login_properties.h"
#include "core/error.h"
#include "core/text/number_text.h"

namespace millrace::connectors {
namespace {

constexpr std::string_view kPrefix = "properties.";

// Properties reach librdkafka by this list alone, because some of its own would let the author of a script run code.
struct Translation {
  std::string_view name;
  std::optional<Role> only;
  std::string_view renamed;
};

constexpr Translation kTranslations[] = {
    {"broker.address.family"},
    {"client.id"},
    {"client.id.prefix", {}, "client.id"},
    {"client.rack"},
    {"connections.max.idle.ms"},
    {"enable.ssl.certificate.verification"},
    {"metadata.max.age.ms"},
    {"reconnect.backoff.max.ms"},
    {"reconnect.backoff.ms"},
    {"sasl.password"},
    {"sasl.username"},
    {"security.protocol"},
    {"socket.connection.setup.timeout.ms"},
    {"ssl.ca.location"},
    {"ssl.ca.pem"},
    {"ssl.certificate.location"},
    {"ssl.key.location"},
    {"ssl.key.password"},
    {"ssl.keystore.certificate.chain", {}, "ssl.certificate.pem"},
    {"ssl.keystore.key", {}, "ssl.key.pem"},
    {"ssl.truststore.certificates", {}, "ssl.ca.pem"},
    {"check.crcs", Role::kSource},
    {"fetch.max.bytes", Role::kSource},
    {"fetch.max.wait.ms", Role::kSource, "fetch.wait.max.ms"},
    {"fetch.min.bytes", Role::kSource},
    {"isolation.level", Role::kSource},
    {"max.partition.fetch.bytes", Role::kSource},
    {"acks", Role::kSink},
    {"batch.size", Role::kSink},
    {"compression.type", Role::kSink},
    {"delivery.timeout.ms", Role::kSink},
    {"enable.idempotence", Role::kSink},
    {"linger.ms", Role::kSink},
    {"max.in.flight.requests.per.connection", Role::kSink},
    {"max.request.size", Role::kSink, "message.max.bytes"},
    {"request.timeout.ms", Role::kSink},
    {"retries", Role::kSink},
    {"retry.backoff.ms", Role::kSink},
};

// Java's client takes numbers that librdkafka refuses. The nearest one that it takes has the same effect in practice.
struct Range {
  std::string_view name;  // librdkafka's.
  int64_t least;
  int64_t most;
};

constexpr int64_t kLargestRequest = 1'000'000'000;
constexpr int64_t kLargestSocketBuffer = 100'000'000;

constexpr Range kRanges[] = {
    {"batch.size", 1, INT32_MAX},
    {"connections.max.idle.ms", 0, INT32_MAX},  // Java's -1 and the library's 0 both mean never.
    {"fetch.max.bytes", 1000, kLargestRequest},
    {"fetch.min.bytes", 1, 100'000'000},
    {"fetch.wait.max.ms", 0, 300'000},
    {"linger.ms", 0, 900'000},
    {"max.in.flight.requests.per.connection", 1, 1'000'000},
    {"max.partition.fetch.bytes", 1, kLargestRequest},
    {"message.max.bytes", 1000, kLargestRequest},
    {"metadata.max.age.ms", 1, 86'400'000},
    {"queue.buffering.max.kbytes", 1, INT32_MAX},
    {"reconnect.backoff.max.ms", 0, 3'600'000},
    {"reconnect.backoff.ms", 0, 3'600'000},
    {"request.timeout.ms", 1, 900'000},
    {"retry.backoff.ms", 1, 300'000},
    {"socket.connection.setup.timeout.ms", 1000, INT32_MAX},
    {"socket.receive.buffer.bytes", 0, kLargestSocketBuffer},
    {"socket.send.buffer.bytes", 0, kLargestSocketBuffer},
};

constexpr std::string_view kWithoutEffect[] = {"allow.auto.create.topics",
                                               "auto.commit.interval.ms",
                                               "client.dns.lookup",
                                               "default.api.timeout.ms",
                                               "enable.auto.commit",
                                               "enable.metrics.push",
                                               "exclude.internal.topics",
                                               "group.instance.id",
                                               "group.protocol",
                                               "heartbeat.interval.ms",
                                               "key.deserializer",
                                               "key.serializer",
                                               "max.block.ms",
                                               "max.poll.interval.ms",
                                               "max.poll.records",
                                               "metadata.max.idle.ms",
                                               "metric.reporters",
                                               "partition.assignment.strategy",
                                               "register.consumer.metrics",
                                               "register.producer.metrics",
                                               "retry.backoff.max.ms",
                                               "sasl.kerberos.min.time.before.relogin",
                                               "sasl.kerberos.ticket.renew.jitter",
                                               "sasl.kerberos.ticket.renew.window.factor",
                                               "session.timeout.ms",
                                               "socket.connection.setup.timeout.max.ms",
                                               "ssl.cipher.suites",
                                               "ssl.enabled.protocols",
                                               "ssl.protocol",
                                               "value.deserializer",
                                               "value.serializer",
                                               "zookeeper.connect"};

constexpr std::string_view kMayHoldSecrets[] = {"bootstrap.servers", "enable.ssl.", "sasl.", "ssl."};
constexpr std::string_view kNameFiles[] = {"ssl.ca.location", "ssl.certificate.location", "ssl.key.location",
                                           "ssl.keystore.location", "ssl.truststore.location"};

constexpr std::string_view kRefused[] = {"interceptor.classes",      "partitioner.class",   "plugin.library.paths",
                                         "sasl.kerberos.kinit.cmd",  "sasl.login.class",    "security.providers",
                                         "ssl.engine.factory.class", "ssl.engine.location", "ssl.providers",
                                         "transactional.id"};

class PropertyReader {
 public:
  PropertyReader(Options& options, OptionMap& client) : options_(options), client_(client) {}

  std::string Key(std::string_view name) {
    known_.emplace_back(name);
    return fmt::format("{}{}", kPrefix, name);
  }
  std::optional<std::string> Text(std::string_view name) { return options_.Text(Key(name)); }

  void ReadLists() {
    for (const auto& [name, only, renamed] : kTranslations) {
      const std::optional<std::string> value = Text(name);
      if (value && only.value_or(options_.role()) == options_.role()) {
        client_[std::string(renamed.empty() ? name : renamed)] = *value;
      }
    }
    for (const std::string_view name : kWithoutEffect) {
      options_.Ignore(options_.role(), Key(name), "Millrace's Kafka client has no use for it");
    }
    for (const std::string_view name : kRefused) options_.Refuse(options_.role(), Key(name));
  }

  void ReadBuffers() {
    for (const std::string_view name : {"send.buffer.bytes", "receive.buffer.bytes"}) {
      if (const std::optional<int64_t> bytes = options_.Int(Key(name), -1); bytes > 0) {
        client_[fmt::format("socket.{}", name)] = std::to_string(*bytes);
      }
    }
    if (const auto bytes = options_.Int(Key("buffer.memory"), 1024); bytes && options_.role() == Role::kSink) {
      client_["queue.buffering.max.kbytes"] = std::to_string(*bytes / 1024);
    }
  }

  void FitNumbers() {
    for (const auto& [name, least, most] : kRanges) {
      // What Java refuses too is left for the library to report.
      const std::optional<int64_t> number = Number(name);
      if (number && (*number >= 0 || name == "connections.max.idle.ms")) {
        client_[std::string(name)] = std::to_string(std::clamp(*number, least, most));
      }
    }
    // In Java a first pause with no longest one does not grow, and the longest one also bounds the first.
    if (const std::optional<int64_t> first = Number("reconnect.backoff.ms")) {
      const int64_t longest = Number("reconnect.backoff.max.ms").value_or(*first);
      client_["reconnect.backoff.max.ms"] = std::to_string(longest);
      client_["reconnect.backoff.ms"] = std::to_string(std::min(*first, longest));
    } else if (const std::optional<int64_t> longest = Number("reconnect.backoff.max.ms")) {
      client_["reconnect.backoff.ms"] = std::to_string(std::min<int64_t>(*longest, 50));
    }
  }

  TlsStores ReadStores() {
    constexpr std::string_view kCheckHost = "ssl.endpoint.identification.algorithm";
    client_[std::string(kCheckHost)] = Text(kCheckHost) == "" ? "none" : "https";
    return {.trust = ReadStore("ssl.truststore"), .key = ReadStore("ssl.keystore")};
  }

  // Java's client passes over a property that it does not know. So does this, unless it looks like a misspelling.
  void ReadRest() {
    for (const auto& [name, value] : options_.WithPrefix(kPrefix)) {
      if (std::find(known_.begin(), known_.end(), name) != known_.end()) continue;
      const auto is_near = [&](const std::string& known) {
        return known.size() <= name.size() + 2 && name.size() <= known.size() + 2 && Differences(known, name) <= 2;
      };
      if (const auto near = std::find_if(known_.begin(), known_.end(), is_near); near != known_.end()) {
        throw BadOption(fmt::format("{}{}", kPrefix, name),
                        Error(Fault::kQuery, fmt::format("unknown option '{}{}'", kPrefix, Sample(name)),
                              fmt::format("did you mean '{}{}'?", kPrefix, *near)));
      }
      options_.Warn(fmt::format("{}{}", kPrefix, name),
                    fmt::format("option '{}{}' has no effect: it is not a known property", kPrefix, Sample(name)));
    }
  }

 private:
  // The length of the stretch in which two names differ, between their common start and their common end.
  static size_t Differences(std::string_view a, std::string_view b) {
    for (; !a.empty() && b.starts_with(a.front()); b.remove_prefix(1)) a.remove_prefix(1);
    for (; !a.empty() && b.ends_with(a.back()); b.remove_suffix(1)) a.remove_suffix(1);
    return std::max(a.size(), b.size());
  }

  std::optional<int64_t> Number(std::string_view name) const {
    const auto found = client_.find(name);
    return found != client_.end() ? ParseInteger<int64_t>(TrimBlanks(found->second)) : std::nullopt;
  }

  TlsStore ReadStore(const std::string& store) {
    Text(store + ".type");  // The file's content tells it.
    return {.path = Text(store + ".location").value_or(""), .password = Text(store + ".password").value_or("")};
  }

  Options& options_;
  OptionMap& client_;
  std::vector<std::string> known_;
};

// Java also takes a listener's name in front of each address.
std::string ReadBrokers(Options& options, const std::string& key) {
  std::string brokers;
  for (const std::string& address : SplitList(options.Required(key), ',')) {
    const size_t scheme = address.find("://");
    brokers += (brokers.empty() ? "" : ",") + address.substr(scheme == std::string::npos ? 0 : scheme + 3);
  }
  return brokers;
}

}  // namespace

KafkaProperties KafkaProperties::Read(Options& options) {
  KafkaProperties properties;
  PropertyReader reader(options, properties.client);
  for (const std::string_view name : kMayHoldSecrets) options.AllowSecrets(fmt::format("{}{}", kPrefix, name));
  for (const std::string_view name : kNameFiles) options.FileToRead(reader.Key(name));
  properties.brokers = ReadBrokers(options, reader.Key("bootstrap.servers"));
  properties.client["bootstrap.servers"] = properties.brokers;
  properties.group = reader.Text("group.id").value_or("");
  properties.offset_reset = options.Choice(reader.Key("auto.offset.reset"), {"none", "earliest", "latest"});
  properties.commit_offsets = options.Bool(reader.Key("commit.offsets.on.checkpoint"), true);
  if (const auto interval = options.Int(reader.Key("partition.discovery.interval.ms"))) {
    properties.discovery_interval = std::max(Millis(*interval), 0ms);
  }
  // Transactions are short and never wait for a checkpoint, so the long timeouts that Flink needs would only keep
  // consumers waiting after a crash.
  properties.transaction_timeout =
      std::min(properties.transaction_timeout,
               Millis(options.Int(reader.Key("transaction.timeout.ms"), 1000).value_or(INT64_MAX)));
  if (const std::string key = reader.Key("partitioner.ignore.keys");
      options.Bool(key) && options.role() == Role::kSink) {
    RefuseValue(key, "true", "a message with a key goes to its key's partition; leave out 'key.format' to spread them");
  }
  reader.ReadLists();
  reader.ReadBuffers();
  reader.FitNumbers();
  for (const std::string_view name : kafka::LoginPropertyNames()) reader.Key(name);
  kafka::ReadLogin(options, properties);
  properties.stores = reader.ReadStores();
  reader.ReadRest();
  return properties;
}

}  // namespace millrace::connectors
