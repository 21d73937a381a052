#pragma once

#include <millrace/functions.h>

#include <charconv>
#include <cmath>
#include <sstream>

struct StudentInfo {
  std::string name;
  std::string sex;
  std::string course;
  float score = 0;
  MILLRACE_FIELDS(name, sex, course, score)
};

// Reads "name,sex,course,score". A blank or malformed line gives nothing.
inline void ParseStudentInfo(const std::string& line, millrace::Collector<StudentInfo>& out) {
  std::istringstream fields(line);
  StudentInfo info;
  std::string score;
  for (std::string* field : {&info.name, &info.sex, &info.course}) std::getline(fields, *field, ',');
  std::getline(fields, score);
  const auto [end, error] = std::from_chars(score.data(), score.data() + score.size(), info.score);
  if (error == std::errc() && *end == '\0' && std::isfinite(info.score)) out.Collect(info);
}
