// What a job costs with no engine: it fetches a topic to its end with librdkafka, and produces the beginnings of its
// messages, as many and as long as the job's results. Two threads share the partitions, as two subtasks would.
//
//   kafka_floor BROKERS INPUT PARTITIONS OUTPUT RESULTS_PER_MESSAGE RESULT_BYTES KEYED

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr int kThreads = 2;
constexpr size_t kMessagesAtOnce = 256;

struct Work {
  const char* brokers;
  const char* input;
  int partitions;
  const char* output;
  double results_per_message;
  size_t result_bytes;
  bool is_keyed;
};

void Require(bool condition, const char* problem) {
  if (condition) return;
  std::fprintf(stderr, "kafka_floor: %s\n", problem);
  std::_Exit(1);
}

rd_kafka_t* Connect(rd_kafka_type_t type, std::initializer_list<std::pair<const char*, const char*>> settings) {
  char problem[256] = "";
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) {
    Require(rd_kafka_conf_set(conf, name, value, problem, sizeof(problem)) == RD_KAFKA_CONF_OK, problem);
  }
  rd_kafka_t* client = rd_kafka_new(type, conf, problem, sizeof(problem));
  Require(client != nullptr, problem);
  return client;
}

// Returns how many partitions the thread has.
int Assign(rd_kafka_t* consumer, const Work& work, int thread) {
  rd_kafka_topic_partition_list_t* list = rd_kafka_topic_partition_list_new(work.partitions);
  for (int partition = thread; partition < work.partitions; partition += kThreads) {
    rd_kafka_topic_partition_list_add(list, work.input, partition)->offset = RD_KAFKA_OFFSET_BEGINNING;
  }
  Require(rd_kafka_assign(consumer, list) == RD_KAFKA_RESP_ERR_NO_ERROR, "cannot assign the partitions");
  const int count = list->cnt;
  rd_kafka_topic_partition_list_destroy(list);
  return count;
}

void Send(rd_kafka_t* producer, rd_kafka_topic_t* topic, std::span<rd_kafka_message_t> results) {
  while (!results.empty()) {
    results = results.subspan(rd_kafka_produce_batch(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, results.data(),
                                                     static_cast<int>(results.size())));
    if (results.empty()) return;
    Require(results[0].err == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(results[0].err));
    rd_kafka_poll(producer, 2);
  }
}

// The clients' settings are those that the Kafka connector gives them. They last until the process ends.
void Copy(const Work& work, int thread) {
  rd_kafka_t* consumer = Connect(RD_KAFKA_CONSUMER, {{"bootstrap.servers", work.brokers},
                                                     {"group.id", "floor"},
                                                     {"enable.auto.commit", "false"},
                                                     {"enable.partition.eof", "true"},
                                                     {"check.crcs", "true"},
                                                     {"queued.max.messages.kbytes", "2048"},
                                                     {"queued.min.messages", "8192"},
                                                     {"fetch.max.bytes", "2097152"},
                                                     {"max.partition.fetch.bytes", "262144"},
                                                     {"fetch.queue.backoff.ms", "1"}});
  rd_kafka_t* producer = Connect(RD_KAFKA_PRODUCER, {{"bootstrap.servers", work.brokers},
                                                     {"enable.idempotence", "true"},
                                                     {"partitioner", "murmur2_random"},
                                                     {"compression.type", "lz4"}});
  rd_kafka_topic_t* topic = rd_kafka_topic_new(producer, work.output, nullptr);
  rd_kafka_queue_t* queue = rd_kafka_queue_get_consumer(consumer);
  std::vector<rd_kafka_message_t*> fetched(kMessagesAtOnce);
  std::vector<rd_kafka_message_t> results;
  double owed_results = 0;
  for (int unfinished = Assign(consumer, work, thread); unfinished > 0;) {
    const ssize_t count = rd_kafka_consume_batch_queue(queue, 20, fetched.data(), fetched.size());
    Require(count >= 0, "cannot fetch");
    const auto messages = std::span(fetched).first(count);
    results.clear();
    for (const rd_kafka_message_t* message : messages) {
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        --unfinished;
        continue;
      }
      Require(message->err == RD_KAFKA_RESP_ERR_NO_ERROR, rd_kafka_err2str(message->err));
      for (owed_results += work.results_per_message; owed_results >= 1; --owed_results) {
        results.push_back({.payload = message->payload,
                           .len = std::min(message->len, work.result_bytes),
                           .key = work.is_keyed ? message->key : nullptr,
                           .key_len = work.is_keyed ? message->key_len : 0});
      }
    }
    Send(producer, topic, results);
    std::ranges::for_each(messages, rd_kafka_message_destroy);
  }
  Require(rd_kafka_flush(producer, 60'000) == RD_KAFKA_RESP_ERR_NO_ERROR, "the broker has not taken all results");
}

}  // namespace

int main(int argc, char** argv) {
  Require(argc == 8, "it takes BROKERS INPUT PARTITIONS OUTPUT RESULTS_PER_MESSAGE RESULT_BYTES KEYED");
  const Work work{argv[1],
                  argv[2],
                  std::stoi(argv[3]),
                  argv[4],
                  std::stod(argv[5]),
                  std::stoul(argv[6]),
                  argv[7] == std::string_view("true")};
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(Copy, work, thread);
  }
  std::_Exit(0);  // The library's threads are still running.
}
