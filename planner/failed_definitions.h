#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "planner/sql_session.h"

namespace millrace::planner {

// The CREATE, ALTER, DROP and USE statements of a script that have failed, for `check` to tell which later errors
// follow from them.
class FailedDefinitions {
 public:
  explicit FailedDefinitions(SqlSession& session) : session_(session) {}

  // Takes any statement that has failed, even one that does not parse. An empty catalog stands in for a refused one, so
  // that the tables which the script puts there do not land in another.
  void Add(std::string_view sql);
  // Takes any statement that has succeeded. It may make up for one that failed.
  void AddSuccess(std::string_view sql);

  // If the error in the statement follows from an earlier failure or from a catalog that is offline, that cause in
  // words.
  std::optional<std::string> CauseOf(const Error& error, std::string_view sql) const;

 private:
  std::optional<std::string> FindRefusedCatalog(const Error& error, std::string_view sql) const;

  SqlSession& session_;
  std::map<std::string, std::string> undefined_;  // Names as they are written, by their lower case.
  std::set<std::string> refused_catalogs_;
  std::set<std::string> defined_;
  std::set<std::vector<std::string>> definitions_;  // The words of each CREATE that has succeeded.
  // The objects that are not what the script takes them for, each with what could not be done to it.
  std::map<std::string, std::string_view> outdated_;
  std::optional<std::string> unused_;  // The database or catalog of the last USE, if that failed.
};

}  // namespace millrace::planner
