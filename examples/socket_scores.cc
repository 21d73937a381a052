// Adds up scores from a socket, such as `nc -l 9999`. Usage: socket_scores HOST PORT FILE [keep]
#include <millrace/millrace.h>

#include <iostream>

#include "student_info.h"

struct TotalScore {
  std::string name;
  float sum_total_score = 0;
  MILLRACE_FIELDS(name, sum_total_score)
};

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: socket_scores HOST PORT FILE [keep]");
  const millrace::TableEnvironment env;

  const auto students = env.SocketTextStream(argv[1], std::stoi(argv[2]), '\n').FlatMap(ParseStudentInfo);
  env.CreateTemporaryView("studentInfo", students);
  const millrace::Table totals =
      env.SqlQuery("select name, sum(score) as sum_total_score from studentInfo group by name");

  const auto mode = argc > 4 ? millrace::WriteMode::kNoOverwrite : millrace::WriteMode::kOverwrite;
  env.ToRetractStream<TotalScore>(totals).WriteAsText(argv[3], mode);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
