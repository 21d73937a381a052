#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "core/error.h"
#include "planner/passes/optimizer.h"
#include "planner/sql_session.h"

namespace millrace {

// A session that has some tables, and plans statements without running them.
class Planning : public testing::Test {
 protected:
  Planning() {
    planner::VerifyEveryPlan();
    Run(R"(
      CREATE TABLE bids (item INT, bidder STRING, price BIGINT, extra ROW<url STRING, agent STRING>, ts TIMESTAMP(3),
                         WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
      WITH ('connector' = 'kafka', 'topic' = 'bids', 'properties.bootstrap.servers' = 'broker.invalid:9092',
            'scan.startup.mode' = 'earliest-offset', 'format' = 'json');
      CREATE TABLE log (k INT, n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'log', 'format' = 'csv');
      CREATE TABLE totals (k INT PRIMARY KEY NOT ENFORCED, n BIGINT)
      WITH ('connector' = 'upsert-kafka', 'topic' = 'totals', 'properties.bootstrap.servers' = 'broker.invalid:9092',
            'key.format' = 'json', 'value.format' = 'json');
      SET 'parallelism.default' = '2';)");
  }

  // Gives the result of the last statement.
  PlannedStatement Run(std::string_view script) {
    PlannedStatement last;
    for (const ScriptStatement& statement : SplitScript(script)) {
      last = session_.Execute(statement.text, statement.first_line);
    }
    return last;
  }

  std::string TextOf(std::string_view script) { return std::string(Run(script).rows.columns.at(0)->GetBytes(0)); }
  std::string Explain(const std::string& statement) { return TextOf("EXPLAIN " + statement); }

  // The message and the hint, or nothing if the script is accepted.
  std::string ErrorOf(std::string_view script, Fault fault = Fault::kQuery) {
    try {
      Run(script);
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), fault) << error.what();
      return Describe(error);
    }
    return {};
  }

  static size_t Count(std::string_view text, std::string_view part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
    return count;
  }

  static testing::AssertionResult Holds(std::string_view text, std::string_view part) {
    if (Count(text, part) > 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "'" << part << "' is not in:\n" << text.substr(0, 2000);
  }

  SqlSession session_{Settings()};
};

}  // namespace millrace
