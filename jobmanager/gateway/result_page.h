#pragma once

#include <string>
#include <vector>

#include "core/data/change_batch.h"
#include "planner/sql_session.h"

namespace millrace {

// What a statement gives. An INSERT gives one row with its job's id, and DDL one that says OK.
struct ResultHeader {
  PlannedStatement::Kind kind = PlannedStatement::Kind::kDone;
  std::vector<Field> fields;
  std::string time_zone = "UTC";
  bool is_streaming = false;  // A query whose rows are changes.
  std::string job_id;
  bool is_bounded = true;
  std::vector<std::string> warnings;
  bool updates = false;  // Whether a row may be any change but an insert.
  std::vector<ResultKey> order;
};

struct ResultPage {
  enum class State : uint8_t {
    kNotReady,  // The statement has not been planned and started yet, so there is no header.
    kRows,      // There may be none this time.
    kEnd,
  };

  State state = State::kNotReady;
  ResultHeader header;
  ChangeBatch rows;
};

}  // namespace millrace
