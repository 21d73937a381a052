#pragma once

#include <string>

#include "client/engine.h"
#include "client/output/printer.h"

// `millrace jobs`.
namespace millrace {

// Takes a job's id, its name, or the start of its id. A name stands for the job that is running, or else for the
// newest. Throws kQuery if it could mean several.
std::string FindJobId(Engine& engine, const std::string& given);

void ListJobs(Engine& engine, OutputFormat format);
void ShowJob(Engine& engine, const std::string& job_id);
// Prints the savepoint's path once it is complete.
void SaveJob(Engine& engine, const std::string& job_id, SavepointRequest request);
// Waits until the job runs again.
void RescaleJob(Engine& engine, const std::string& job_id, uint32_t parallelism);
// Waits until the job has stopped.
void CancelJob(Engine& engine, const std::string& job_id);

}  // namespace millrace
