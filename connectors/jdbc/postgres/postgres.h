#pragma once

#include "connectors/jdbc/database.h"

namespace millrace::connectors::jdbc::postgres {

// These are the members of its Dialect.
std::vector<std::string> UnusedParameters(const JdbcUrl& url);
std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const TaskLease& lease);
std::unique_ptr<Session> OpenSession(const JdbcUrl& url, const TaskLease& lease);
std::vector<std::string> ListDatabases(Session& session);
std::vector<std::string> ListTables(Session& session);
std::optional<ExternalTable> DescribeTable(Session& session, const std::string& name);

}  // namespace millrace::connectors::jdbc::postgres
