#pragma once

#include <string>

#include "client/engine.h"
#include "client/output/printer.h"

// `millrace jobs`.
namespace millrace {

void ListJobs(Engine& engine, OutputFormat format);
void ShowJob(Engine& engine, const std::string& job_id, bool shows_sql);

// Prints a table that is complete.
void PrintWhole(const ResultHeader& header, const ChangeBatch& rows, OutputFormat format);
// Returns the savepoint's path once it is complete.
std::string TakeSavepoint(Engine& engine, const std::string& job_id, SavepointRequest request);

// Prints the savepoint's path once it is complete.
void SaveJob(Engine& engine, const std::string& job_id, SavepointRequest request);
// Waits until the job runs again.
void RescaleJob(Engine& engine, const std::string& job_id, uint32_t parallelism);
// Waits until the job has stopped.
void CancelJob(Engine& engine, const std::string& job_id);

}  // namespace millrace
