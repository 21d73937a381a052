#pragma once

#include "connectors/capture/changes.h"
#include "connectors/jdbc/postgres/connection.h"

namespace millrace::connectors::capture::postgres {

// As Server::Plan. It also adds the tables to the publication, and makes the slot.
pb::CapturePlan MakePlan(jdbc::postgres::Connection& connection, const Selection& selection, bool needs_old_rows);

// As Server::VerifyPlan.
void VerifyPlan(jdbc::postgres::Connection& connection, const Selection& selection, bool needs_old_rows);

// The name as SQL spells it.
std::string QuotedName(const jdbc::Session& session, std::string_view schema, std::string_view table);
// The first value of the answer, which is a number.
uint64_t NumberIn(const jdbc::TextRows& answer, size_t column = 0);

// SQL for what tells the server, and its standbys, from any other.
inline constexpr std::string_view kSystemId = "(SELECT system_identifier FROM pg_catalog.pg_control_system())";

}  // namespace millrace::connectors::capture::postgres
