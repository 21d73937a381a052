#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "core/version.h"
#include "functions/base64.h"
#include "jobmanager/gateway/session_table.h"
#include "jobmanager/rest/router.h"
#include "jobmanager/rest/wire.h"

// Flink's SQL Gateway.
namespace millrace {
namespace {

// A fetch waits this long for rows, so that a client may poll without a pause.
constexpr Millis kFetchWait = 200;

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
  constexpr const char* kNames[] = {"RUNNING", "FINISHED", "CANCELED", "ERROR"};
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

Session::Started Execute(Session& session, const RestCall& call) {
  FlatObject request = FlatObjectFromJson(call.body);
  if (!request.strings.contains("statement")) throw RestRefusal{400, {Fault::kQuery, "the body has no 'statement'"}};
  const auto& first_line = request.maps["millrace"].try_emplace("firstLine", "1").first->second;
  return session.Execute(std::move(request.strings["statement"]), WholeNumber("firstLine", first_line),
                         std::move(request.maps["executionConfig"]), LibraryIn(request.maps["millrace"]));
}

HttpResponse Fetch(SessionTable& sessions, const RestCall& call) {
  const auto chosen = call.query.find("rowFormat");
  const std::string format = chosen != call.query.end() ? absl::AsciiStrToUpper(chosen->second) : "JSON";
  if (format != "JSON" && format != "PLAIN_TEXT" && format != kColumnarRowFormat) {
    throw RestRefusal{400,
                      {Fault::kQuery, fmt::format("unknown rowFormat '{}'", Sample(format)), "use JSON or PLAIN_TEXT"}};
  }
  const int64_t number = WholeNumber("token", call.values[2]);
  const ResultPage page = OperationOf(sessions, call)->Fetch(number, kFetchWait);
  const std::string next_uri = fmt::format("{}/sessions/{}/operations/{}/result/{}{}", call.version, call.values[0],
                                           call.values[1], number + (page.state != ResultPage::State::kNotReady),
                                           chosen != call.query.end() ? "?rowFormat=" + format : "");
  return {200, PageToJson(page, format, next_uri)};
}

void AddSessionRoutes(Router& router, SessionTable& sessions) {
  router.Add("POST", "/sessions", [&](const RestCall& call) {
    return Answer("sessionHandle", sessions.Open(FlatObjectFromJson(call.body).maps["properties"]));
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
  router.Add("POST", "/sessions/*/configure-session", [&](const RestCall& call) {
    const std::shared_ptr<Session> session = SessionOf(sessions, call);
    const Session::Started started = Execute(*session, call);
    while (started.operation->Fetch(0, kFetchWait).state == ResultPage::State::kNotReady) {
    }
    session->Close(started.handle);
    return HttpResponse{200, "{}"};
  });
}

void AddOperationRoutes(Router& router, SessionTable& sessions) {
  router.Add("POST", "/sessions/*/statements", [&](const RestCall& call) {
    return Answer("operationHandle", Execute(*SessionOf(sessions, call), call).handle);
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
  router.Add("GET", "/api_versions", [](const RestCall&) { return HttpResponse{200, R"({"versions":["V1","V2"]})"}; });
  router.Add("GET", "/info", [](const RestCall&) {
    return HttpResponse{200, ToJson({{{"productName", "Millrace"}, {"version", std::string(kVersion)}}})};
  });
  AddSessionRoutes(router, sessions);
  AddOperationRoutes(router, sessions);
}

}  // namespace millrace
