#include <gmock/gmock.h>

#include "connectors/jdbc/lookup_cache.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/source/pacer.h"
#include "core/error_codes.h"
#include "tests/unit/connectors/samples.h"

namespace millrace::connectors {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

KafkaTable KafkaWith(OptionMap options, const TaskLease* lease = nullptr) {
  options.insert({{"connector", "kafka"}, {"topic", "t"}, {"format", "json"}, {"properties.bootstrap.servers", "b:1"}});
  const TableDefinition table{"t", {{"n", Type::Int()}}, {}, {}, options};
  DescribeSink(table);
  Options reader(options, Role::kSink, lease != nullptr ? std::optional(*lease) : std::nullopt);
  return KafkaTable::Read(table, reader);
}

std::string ErrorFor(const OptionMap& options) {
  return ErrorOf([&] { KafkaWith(options); });
}

TEST(Options, AnErrorNamesItsTableAndOption) {
  const auto error_of = [](const OptionMap& options) -> std::tuple<std::string, ErrorCode, std::string> {
    try {
      DescribeSource({"t", {{"n", Type::Int()}}, {}, {}, options});
    } catch (const Error& error) {
      return {error.details().table, error.details().code, error.details().subject};
    }
    return {};
  };
  using testing::FieldsAre;
  EXPECT_THAT(error_of({}), FieldsAre("t", ErrorCode::kMissingOption, "connector"));
  EXPECT_THAT(error_of({{"connector", "kafak"}}), FieldsAre("t", ErrorCode::kBadOption, "connector"));
  EXPECT_THAT(error_of({{"connector", "print"}}), FieldsAre("t", ErrorCode::kTableIsWriteOnly, ""));
  EXPECT_THAT(error_of({{"connector", "datagen"}, {"rows", "1"}}), FieldsAre("t", ErrorCode::kBadOption, "rows"));
  EXPECT_THAT(error_of({{"connector", "datagen"}, {"number-of-rows", "x"}}),
              FieldsAre("t", ErrorCode::kBadOption, "number-of-rows"));
  EXPECT_THAT(error_of({{"connector", "filesystem"}, {"path", "/t"}, {"format", "jsno"}}),
              FieldsAre("t", ErrorCode::kBadOption, "format"));
}

TEST(KafkaProperties, JavasNamesAreTranslated) {
  const OptionMap client =
      KafkaWith({{"properties.max.request.size", "9000"}, {"properties.buffer.memory", "4096"}}).properties.client;
  EXPECT_EQ(client.at("message.max.bytes"), "9000");
  EXPECT_EQ(client.at("queue.buffering.max.kbytes"), "4");
}

TEST(KafkaProperties, ThoseThatRunCodeAreRefusedAndUnknownOnesNeverReachTheLibrary) {
  EXPECT_THAT(ErrorFor({{"properties.plugin.library.paths", "x"}}), HasSubstr("is not supported"));
  EXPECT_THAT(ErrorFor({{"properties.sasl.kerberos.kinit.cmd", "x"}}), HasSubstr("is not supported"));
  EXPECT_THAT(ErrorFor({{"properties.sasl.login.callback.handler.class", "my.Own"}}), HasSubstr("no Java classes"));
  EXPECT_THAT(ErrorFor({{"properties.linger.sm", "1"}}), HasSubstr("did you mean 'properties.linger.ms'"));
  EXPECT_FALSE(KafkaWith({{"properties.debug", "all"}}).properties.client.contains("debug"));
}

OptionMap SaslWith(const std::string& mechanism, const std::string& jaas) {
  return {{"properties.security.protocol", "SASL_SSL"},
          {"properties.sasl.mechanism", mechanism},
          {"properties.sasl.jaas.config", jaas}};
}

TEST(KafkaLogin, MsksRegionIsInTheNamesOfItsBrokers) {
  const auto region_of = [](const std::string& brokers) {
    OptionMap options = SaslWith("AWS_MSK_IAM", "software.amazon.msk.auth.iam.IAMLoginModule required;");
    options["properties.bootstrap.servers"] = brokers;
    return std::get<kafka::MskLogin>(KafkaWith(options).properties.login).region;
  };
  EXPECT_EQ(region_of("b-1.kafka.abc123.c2.kafka.eu-west-1.amazonaws.com:9098,b-2"), "eu-west-1");
  EXPECT_EQ(region_of("boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com:9098"), "us-east-2");
  EXPECT_EQ(region_of("b-1.orders.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098"), "cn-north-1");
  EXPECT_EQ(region_of("kafka.example.com:9098"), "");
}

TEST(KafkaLogin, OneThatIsIncompleteSaysWhatItLacks) {
  EXPECT_THAT(ErrorFor(SaslWith("GSSAPI", "a.PlainLoginModule required username=u;")), HasSubstr("Krb5LoginModule"));
  EXPECT_THAT(ErrorFor(SaslWith("GSSAPI", "a.Krb5LoginModule required keyTab=k;")), HasSubstr("and a principal"));
  EXPECT_THAT(ErrorFor(SaslWith("SCRAM-SHA-256", "a.B required tokenauth=true;")), HasSubstr("delegation tokens"));
  OptionMap oauth = SaslWith("OAUTHBEARER", "a.OAuthBearerLoginModule required clientId=a;");
  EXPECT_THAT(ErrorFor(oauth), HasSubstr("token.endpoint.url"));
  oauth["properties.sasl.oauthbearer.token.endpoint.url"] = "login.example.com";
  EXPECT_THAT(ErrorFor(oauth), HasSubstr("must be an https://"));
  oauth["properties.sasl.oauthbearer.token.endpoint.url"] = "https://login.example.com";
  EXPECT_THAT(ErrorFor(oauth), HasSubstr("clientSecret"));
}

TEST(Secrets, AreLookedUpOnlyForUseAndKeepTheirQuotes) {
  const OptionMap login{{"properties.security.protocol", "SASL_SSL"},
                        {"properties.sasl.mechanism", "PLAIN"},
                        {"properties.sasl.jaas.config", R"(x required username="u" password="${secret:a.b}";)"}};
  const TaskLease lease;
  setenv("MILLRACE_SECRET_A_B", R"(p"\' username="v)", 1);
  EXPECT_FALSE(KafkaWith(login).properties.client.contains("sasl.password"));
  EXPECT_EQ(KafkaWith(login, &lease).properties.client.at("sasl.password"), R"(p"\' username="v)");
  EXPECT_EQ(KafkaWith(login, &lease).properties.client.at("sasl.username"), "u");
  unsetenv("MILLRACE_SECRET_A_B");
}

TEST(Secrets, HaveNoPathsAndStandOnlyWhereTheyAreNotShown) {
  EXPECT_THAT(ErrorFor({{"properties.sasl.password", "${secret:../x}"}}), HasSubstr("malformed"));
  EXPECT_THAT(ErrorFor({{"topic", "${secret:x}"}}), HasSubstr("cannot hold a secret"));
}

TEST(JdbcUrl, HasServersADatabaseAndParameters) {
  const JdbcUrl url = JdbcUrl::Parse("jdbc:postgresql://a:1,[::1]/my%20db?password=p%26w&ssl");
  EXPECT_EQ(url.ToString(), "a:1,::1/my db");
  EXPECT_EQ(url.parameters, (OptionMap{{"password", "p&w"}, {"ssl", ""}}));
  EXPECT_EQ(JdbcUrl::Parse("jdbc:postgresql:db?ssl%6Dode=a+b&password=5% #{+").parameters,
            (OptionMap{{"sslmode", "a b"}, {"password", "5% #{ "}}));
  EXPECT_EQ(JdbcUrl::Parse("jdbc:postgresql:db").ToString(), "localhost/db");
  EXPECT_THAT(ErrorOf([] { JdbcUrl::Parse("jdbc:postgresql://%2Ftmp/db"); }), HasSubstr("is not a JDBC URL"));
}

TEST(LookupCache, DropsWhatIsOldOrWasUsedLeastRecently) {
  LookupCache cache({.most_rows = 3, .after_write = 100ms, .after_access = 60ms}, 1 << 20);
  cache.Add("a", {2, "rows"}, SteadyTime(0));
  cache.Add("missing", {}, SteadyTime(0));
  EXPECT_EQ(cache.Find("a", SteadyTime(50))->bytes, "rows");
  cache.Add("b", {1, "row"}, SteadyTime(50));
  EXPECT_EQ(cache.Find("missing", SteadyTime(50)), nullptr);
  EXPECT_NE(cache.Find("a", SteadyTime(99)), nullptr);
  EXPECT_EQ(cache.Find("a", SteadyTime(100)), nullptr);
  EXPECT_EQ(cache.Find("b", SteadyTime(110)), nullptr);
}

TEST(Pacer, HoldsAPartitionBackOnlyForOneWithABacklog) {
  kafka::Pacer pacer(10);
  pacer.Resize(2);
  bool has_backlog = true;
  const auto update = [&](int64_t fast, int64_t slow) {
    return pacer.Update(std::vector{Watermark(fast), Watermark(slow)}, [&](uint32_t) { return has_backlog; });
  };
  pacer.Count(0, 10);
  EXPECT_THAT(update(100, 1), IsEmpty());
  pacer.Count(0, 10);
  EXPECT_THAT(update(200, 2), ElementsAre(0));
  EXPECT_THAT(update(200, 99), IsEmpty());
  EXPECT_TRUE(pacer.IsHeld(0));
  EXPECT_THAT(update(200, 100), ElementsAre(0));
  pacer.Count(0, 10);
  EXPECT_THAT(update(300, 101), ElementsAre(0));
  has_backlog = false;
  EXPECT_THAT(update(300, 101), ElementsAre(0));
  EXPECT_FALSE(pacer.IsHeld(0));
}

}  // namespace
}  // namespace millrace::connectors
