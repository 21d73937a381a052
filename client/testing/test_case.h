#pragma once

#include <string>
#include <vector>

#include "client/local_cluster.h"
#include "client/script/planned_script.h"

namespace millrace {

// Runs the script's jobs one after another on the files of a folder: TABLE.csv or TABLE.jsonl for each table that they
// read, and TABLE.expected.csv or TABLE.expected.jsonl for those to compare. Returns how the tables differ from what is
// expected, in lines for people. Throws if the case cannot be run to its end.
std::vector<std::string> RunTestCase(const PlannedScript& script, const std::string& folder, LocalCluster& cluster);

}  // namespace millrace
