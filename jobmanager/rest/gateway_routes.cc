#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "core/settings/query_settings.h"
#include "core/version.h"
#include "functions/base64.h"
#include "io/confinement.h"
#include "io/storage.h"
#include "jobmanager/gateway/session_table.h"
#include "jobmanager/rest/router.h"
#include "jobmanager/rest/wire.h"
#include "planner/statement_effect.h"

// Flink's SQL Gateway.
namespace millrace {
namespace {

// A fetch waits this long for rows, so that a client may poll without a pause.
constexpr Millis kFetchWait = 200ms;
constexpr size_t kMaxScriptBytes = 4 << 20;
constexpr size_t kMaxScriptStatements = 10'000;

HttpResponse Answer(std::string name, std::string value) {
  return {200, ToJson({{{std::move(name), std::move(value)}}})};
}

std::shared_ptr<Session> SessionOf(SessionTable& sessions, const RestCall& call) {
  if (auto session = sessions.Find(call.values[0])) return session;
  throw RestRefusal{404,
                    {Fault::kEnvironment, fmt::format("there is no session '{}'", Sample(call.values[0])),
                     "a session ends when it has been idle for long, or when the job manager restarts"}};
}

std::shared_ptr<Operation> OperationOf(SessionTable& sessions, const RestCall& call) {
  if (auto operation = SessionOf(sessions, call)->Find(call.values[1])) return operation;
  throw RestRefusal{404, {Fault::kQuery, fmt::format("there is no operation '{}'", Sample(call.values[1]))}};
}

HttpResponse StatusOf(const Operation& operation) {
  constexpr const char* kNames[] = {"RUNNING", "FINISHED", "CANCELED", "ERROR", "TIMEOUT"};
  return Answer("status", kNames[static_cast<size_t>(operation.status())]);
}

int64_t WholeNumber(std::string_view name, std::string_view text) try {
  return ParseIntOption(name, text, 0, INT32_MAX);
} catch (const Error& error) {
  throw RestRefusal{400, error};
}

std::optional<std::string> LibraryIn(const OptionMap& extensions) {
  const auto text = extensions.find("library");
  if (text == extensions.end()) return std::nullopt;
  Buffer content;
  if (!functions::DecodeBase64(text->second, content))
    throw RestRefusal{400, {Fault::kQuery, "'library' is not Base64"}};
  return std::string(content.view());
}

std::string Required(FlatObject& request, const std::string& name) {
  if (!request.strings.contains(name))
    throw RestRefusal{400, {Fault::kQuery, fmt::format("the body has no '{}'", name)}};
  return std::move(request.strings[name]);
}

int64_t NumberOr(const OptionMap& members, std::string_view name, int64_t fallback) {
  const auto text = members.find(name);
  return text != members.end() ? WholeNumber(name, text->second) : fallback;
}

// Gives the errors of an action that a limit or a bad setting can refuse their status.
auto Admitted(const auto& action) try { return action(); } catch (const Error& error) {
  throw RestRefusal{error.fault() == Fault::kTransient ? 429 : 400, error};
}

StatementRequest StatementIn(const RestCall& call) {
  FlatObject body = FlatObjectFromJson(call.body);
  return {.sql = Required(body, "statement"),
          .first_line = static_cast<uint32_t>(NumberOr(body.maps["millrace"], "firstLine", 1)),
          .overrides = std::move(body.maps["executionConfig"]),
          .library = LibraryIn(body.maps["millrace"]),
          .time_limit = Millis(NumberOr(body.strings, "executionTimeout", 0)),
          .is_in_script = body.maps["millrace"]["inScript"] == "true",
          .code = std::move(body.maps["millraceCode"])};
}

// Returns the id of the job that the statement has started, if any.
std::string RunToStart(Session& session, StatementRequest request) {
  request.overrides[std::string(setting::kDmlSync.key)] = "false";
  const Session::Started started = Admitted([&] { return session.Execute(std::move(request)); });
  const absl::Cleanup close = [&] { session.Close(started.handle); };
  ResultPage page;
  while (page.state == ResultPage::State::kNotReady) page = started.operation->Fetch(0, kFetchWait);
  return page.header.job_id;
}

HttpResponse Configure(Session& session, StatementRequest request) {
  if (EffectOf(request.sql) != StatementEffect::kDefinition) {
    throw RestRefusal{400,
                      {Fault::kQuery, "configure-session takes only SET, RESET, USE, CREATE, ALTER and DROP",
                       "send queries and jobs to the route 'statements'"}};
  }
  RunToStart(session, std::move(request));
  return {200, "{}"};
}

HttpResponse Complete(Session& session, const RestCall& call) {
  FlatObject body = FlatObjectFromJson(call.body);
  const std::string sql = Required(body, "statement");
  const size_t position = BytesOfUtf16Units(sql, NumberOr(body.strings, "position", INT32_MAX));
  return {200, CandidatesToJson(session.Complete(sql, position))};
}

void CheckScriptSize(size_t bytes) {
  if (bytes <= kMaxScriptBytes) return;
  throw RestRefusal{413,
                    {Fault::kQuery, fmt::format("this route takes a script of up to {} MiB", kMaxScriptBytes >> 20),
                     "send its statements one by one, as `millrace submit` does"}};
}

std::vector<ScriptStatement> StatementsOf(std::string_view script) {
  CheckScriptSize(script.size());
  std::vector<ScriptStatement> statements = SplitScript(script);
  if (statements.size() <= kMaxScriptStatements) return statements;
  throw RestRefusal{413, {Fault::kQuery, fmt::format("this route takes up to {} statements", kMaxScriptStatements)}};
}

std::string ScriptAt(const std::string& uri) {
  CheckAllowed(uri, PathUse::kRead);
  const std::optional<FileInfo> file = Storage().Stat(StoragePath(uri));
  // A device or a pipe has no size.
  if (!file || file->size == 0) throw Error(Fault::kQuery, fmt::format("there is no script at {}", Sample(uri)));
  CheckScriptSize(file->size);
  return Storage().ReadAll(file->path);
}

// Flink starts a cluster for the script, and names it. Here the script gets a session, and its last job is named.
HttpResponse Deploy(SessionTable& sessions, const RestCall& call) {
  OptionMap properties = SessionOf(sessions, call)->settings();
  FlatObject body = FlatObjectFromJson(call.body);
  if (body.strings.contains("script") == body.strings.contains("scriptUri")) {
    throw RestRefusal{400, {Fault::kQuery, "the body needs either 'script' or 'scriptUri'"}};
  }
  const std::vector<ScriptStatement> statements =
      StatementsOf(body.strings.contains("script") ? body.strings["script"]
                                                   : Admitted([&] { return ScriptAt(body.strings["scriptUri"]); }));
  for (const ScriptStatement& statement : statements) {
    if (EffectOf(statement.text) != StatementEffect::kQuery) continue;
    throw RestRefusal{
        400, {Fault::kQuery, fmt::format("line {} is a query, whose rows nobody would read", statement.first_line)}};
  }
  for (const auto& [key, value] : body.maps["executionConfig"]) properties[key] = value;
  const std::string handle = Admitted([&] { return sessions.Open(properties); });
  const std::shared_ptr<Session> session = sessions.Find(handle);
  const absl::Cleanup close = [&] { sessions.Close(handle); };
  if (!session) throw Error(Fault::kTransient, "the script's session has been closed");
  std::string last_job;
  for (const ScriptStatement& statement : statements) {
    const std::string job =
        RunToStart(*session, {.sql = statement.text, .first_line = statement.first_line, .is_in_script = true});
    if (!job.empty()) last_job = job;
  }
  return Answer("clusterID", last_job);
}

HttpResponse Split(const RestCall& call) {
  constexpr size_t kWidestPadding = 1000;
  FlatObject body = FlatObjectFromJson(call.body);
  const std::string script = Required(body, "script");
  std::vector<ScriptStatement> statements = StatementsOf(script);
  for (ScriptStatement& statement : statements) {
    const size_t margin = std::min<size_t>(statement.offset, kWidestPadding);
    const std::string_view before = std::string_view(script).substr(statement.offset - margin, margin);
    statement.text.insert(0, CountUtf16Units(before.substr(before.rfind('\n') + 1)), ' ');
  }
  return {200, StatementsToJson(statements)};
}

HttpResponse Fetch(SessionTable& sessions, const RestCall& call) {
  const auto chosen = call.query.find("rowFormat");
  const std::string format = chosen != call.query.end() ? absl::AsciiStrToUpper(chosen->second) : "JSON";
  if (format != "JSON" && format != "PLAIN_TEXT" && format != "MILLRACE_TEXT" && format != kColumnarRowFormat) {
    throw RestRefusal{400,
                      {Fault::kQuery, fmt::format("unknown rowFormat '{}'", Sample(format)), "use JSON or PLAIN_TEXT"}};
  }
  const int64_t number = WholeNumber("token", call.values[2]);
  const std::shared_ptr<Operation> operation = OperationOf(sessions, call);
  ResultPage page;
  try {
    page = operation->Fetch(number, kFetchWait);
  } catch (const Error& error) {
    return {500, StatementErrorToJson(error, operation->error_range())};
  }
  const std::string next_uri = fmt::format("{}/sessions/{}/operations/{}/result/{}{}", call.version, call.values[0],
                                           call.values[1], number + (page.state != ResultPage::State::kNotReady),
                                           chosen != call.query.end() ? "?rowFormat=" + format : "");
  return {200, PageToJson(page, format, next_uri)};
}

HttpResponse Upload(Session& session, const RestCall& call) {
  if (!session.allows_libraries()) {
    throw RestRefusal{403, {Fault::kEnvironment, "this cluster does not accept jars or Python files"}};
  }
  const int64_t size = NumberOr(call.query, "size", 0);
  const int64_t offset = NumberOr(call.query, "offset", 0);
  const uint64_t received =
      Admitted([&] { return session.uploads().Receive(call.values[1], size, offset, call.body); });
  return Answer("received", std::to_string(received));
}

void AddSessionRoutes(Router& router, SessionTable& sessions) {
  router.Add("POST", "/sessions", [&](const RestCall& call) {
    return Answer("sessionHandle",
                  Admitted([&] { return sessions.Open(FlatObjectFromJson(call.body).maps["properties"]); }));
  });
  router.Add("GET", "/sessions/*", [&](const RestCall& call) {
    OptionMap properties = SessionOf(sessions, call)->settings();
    for (auto& [key, value] : properties) {
      if (IsSecretKey(key)) value = "******";
    }
    return HttpResponse{200, ToJson({.maps = {{"properties", properties}}})};
  });
  router.Add("DELETE", "/sessions/*", [&](const RestCall& call) {
    SessionOf(sessions, call);
    sessions.Close(call.values[0]);
    return Answer("status", "CLOSED");
  });
  router.Add("POST", "/sessions/*/heartbeat", [&](const RestCall& call) {
    SessionOf(sessions, call);
    return HttpResponse{200, "{}"};
  });
  router.Add("POST", "/sessions/*/configure-session",
             [&](const RestCall& call) { return Configure(*SessionOf(sessions, call), StatementIn(call)); });
  router.Add("POST", "/sessions/*/code/*",
             [&](const RestCall& call) { return Upload(*SessionOf(sessions, call), call); });
  router.Add("POST", "/sessions/*/scripts", [&](const RestCall& call) { return Deploy(sessions, call); });
  // Flink's is a GET with a body, which a browser cannot send.
  for (const char* method : {"GET", "POST"}) {
    router.Add(method, "/sessions/*/complete-statement",
               [&](const RestCall& call) { return Complete(*SessionOf(sessions, call), call); });
  }
}

void AddOperationRoutes(Router& router, SessionTable& sessions) {
  router.Add("POST", "/sessions/*/statements", [&](const RestCall& call) {
    return Answer("operationHandle",
                  Admitted([&] { return SessionOf(sessions, call)->Execute(StatementIn(call)); }).handle);
  });
  router.Add("GET", "/sessions/*/operations/*/status",
             [&](const RestCall& call) { return StatusOf(*OperationOf(sessions, call)); });
  router.Add("GET", "/sessions/*/operations/*/result/*", [&](const RestCall& call) { return Fetch(sessions, call); });
  router.Add("POST", "/sessions/*/operations/*/cancel", [&](const RestCall& call) {
    OperationOf(sessions, call)->Cancel();
    return Answer("status", "CANCELED");
  });
  router.Add("DELETE", "/sessions/*/operations/*/close", [&](const RestCall& call) {
    OperationOf(sessions, call);
    SessionOf(sessions, call)->Close(call.values[1]);
    return Answer("status", "CLOSED");
  });
}

}  // namespace

void AddGatewayRoutes(Router& router, SessionTable& sessions) {
  router.Add("GET", "/api_versions",
             [](const RestCall&) { return HttpResponse{200, R"({"versions":["V1","V2","V3","V4"]})"}; });
  router.Add("GET", "/info", [](const RestCall&) {
    return HttpResponse{200, ToJson({{{"productName", "Millrace"}, {"version", std::string(kVersion)}}})};
  });
  router.Add("POST", "/split-script", Split);
  for (const char* pattern : {"/sessions/*/materialized-tables/*/refresh", "/workflow/embedded-scheduler/*"}) {
    router.Add("POST", pattern, [](const RestCall&) -> HttpResponse {
      throw RestRefusal{501, {Fault::kUnsupported, "materialized tables are not supported", "use CREATE TABLE AS"}};
    });
  }
  AddSessionRoutes(router, sessions);
  AddOperationRoutes(router, sessions);
}

}  // namespace millrace
