#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/settings/settings.h"
#include "core/version.h"
#include "jobmanager/gateway/result_page.h"
#include "jobmanager/gateway/text_position.h"
#include "jobmanager/job_manager.h"

// The JSON bodies of the REST routes (docs/rest.md), for the server and the client. Each has the members that Flink's
// has. What Millrace adds is under "millrace".
namespace millrace {

std::string ErrorToJson(const Error& error);
std::string WithoutExtensions(const std::string& body);
Error ErrorFromJson(int status, std::string_view body);

// An object whose members are strings or objects of strings. The reader throws RestRefusal for anything else.
struct FlatObject {
  OptionMap strings;
  std::map<std::string, OptionMap> maps;
};
std::string ToJson(const FlatObject& object);
FlatObject FlatObjectFromJson(std::string_view body);

// Millrace's own row format, which keeps every type exact: a batch's buffers in base64.
inline constexpr std::string_view kColumnarRowFormat = "COLUMNAR_1";
// `row_format` is that, JSON or PLAIN_TEXT.
std::string PageToJson(const ResultPage& page, std::string_view row_format, const std::string& next_uri);
ResultPage PageFromJson(std::string_view body);
std::string StatementErrorToJson(const Error& error, const std::optional<TextRange>& range);
std::string StatementsToJson(const std::vector<ScriptStatement>& statements);
std::string CandidatesToJson(const std::vector<std::string>& candidates);
std::vector<std::string> CandidatesFromJson(std::string_view body);

std::string JobToJson(const JobInfo& job);
JobInfo JobFromJson(std::string_view body);
std::string JobOverviewToJson(const std::vector<JobInfo>& jobs);
std::vector<JobInfo> JobOverviewFromJson(std::string_view body);
std::string JobIdsToJson(const std::vector<JobInfo>& jobs);
std::string SavepointToJson(const JobInfo::SavepointInfo& savepoint);
std::string ExceptionsToJson(const JobInfo& job);
std::string WorkersToJson(const std::vector<WorkerInfo>& workers);
std::string ClusterOverviewToJson(const std::vector<WorkerInfo>& workers, const std::vector<JobInfo>& jobs);

}  // namespace millrace
