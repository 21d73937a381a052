#pragma once

#include <string>
#include <vector>

#include "core/settings/settings.h"

// `millrace state`.
namespace millrace {

struct StateArguments {
  std::string owner;  // A job or a savepoint.
  std::string target;
  std::string watermark;
  std::vector<std::string> flink_folders;
};

// Whether what the user has named is a savepoint, and not a job.
bool NamesSavepoint(const std::string& owner);

// The statements that make the tables of that state the session's own. With `edits` they can be written.
std::string OpenStateScript(const std::string& option, const std::string& owner, const std::string& edits = {});

// Runs the scripts on the savepoint's tables, and writes the result as a new savepoint. Returns the exit status.
int EditState(const StateArguments& arguments, const std::vector<std::string>& scripts, Settings settings);

void WriteNewState(const StateArguments& arguments, const std::vector<std::string>& scripts, const Settings& settings);

void TakeOverFromFlink(const StateArguments& arguments, const std::vector<std::string>& scripts,
                       const Settings& settings);

}  // namespace millrace
