// Joins a topic of Avro with a topic of CSV. Usage: kafka_join BROKERS USER_TOPIC CONTACT_TOPIC [CLUSTER_URL]
#include <millrace/millrace.h>

#include <iostream>

using millrace::Schema;

// The Avro schema follows from the columns. Schema::Of<User>() would take it from a struct, and Schema::FromAvro from
// its text.
int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: kafka_join BROKERS USER_TOPIC CONTACT_TOPIC [CLUSTER_URL]");
  const millrace::TableEnvironment env(argc > 4 ? argv[4] : "");
  env.Set("execution.checkpointing.interval", "500 ms");  // With checkpoints, a query outlives a lost worker.

  const auto topic = [&](const char* name, const char* format, const Schema& schema) {
    return millrace::TableDescriptor("kafka", schema)
        .Option("topic", name)
        .Option("properties.bootstrap.servers", argv[1])
        .Option("properties.group.id", "kafka-join")
        .Option("scan.startup.mode", "latest-offset")
        .Format(format);
  };
  env.CreateTemporaryTable(
      "user", topic(argv[2], "avro", Schema().Column("id", "INT").Column("name", "STRING").Column("age", "INT")));
  env.CreateTemporaryTable(
      "contact",
      topic(argv[3], "csv", Schema().Column("id", "INT").Column("address", "STRING").Column("phone", "STRING")));

  const millrace::TableResult result =
      env.ExecuteSql("SELECT u.id, u.name, c.address, c.phone FROM user AS u JOIN contact AS c ON u.id = c.id");
  std::cerr << "job " << result.Job().id() << " joins the records that arrive from now on\n";
  result.Print();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
