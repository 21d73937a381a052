#pragma once

#include "connectors/jdbc/database.h"

namespace millrace::connectors::jdbc::postgres {

std::vector<std::string> UnusedParameters(const JdbcUrl& url);
std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const TaskLease& lease);

}  // namespace millrace::connectors::jdbc::postgres
