#pragma once

#include "connectors/jdbc/database.h"

// MySQL, MariaDB, and the databases that speak their protocol.
namespace millrace::connectors::jdbc::mysql {

// These are the members of its Dialect.
std::vector<std::string> UnusedParameters(const JdbcUrl& url);
std::unique_ptr<Database> Connect(const JdbcTable& table, const Access& access, const TaskLease& lease);
std::unique_ptr<Session> OpenSession(const JdbcUrl& url, const TaskLease& lease);
std::vector<std::string> ListDatabases(Session& session);
std::vector<std::string> ListTables(Session& session);
std::optional<ExternalTable> DescribeTable(Session& session, const std::string& name);

// The zone in which a DATETIME and an instant stand for each other, if the URL names one.
TimeZone ZoneOf(const JdbcUrl& url, const TimeZone& fallback);
TimeZone ServerZoneNamed(const std::string& name);

}  // namespace millrace::connectors::jdbc::mysql
