#include <fmt/format.h>

#include <thread>

#include "client/engine.h"
#include "functions/base64.h"
#include "io/http.h"
#include "io/security.h"
#include "jobmanager/rest/wire.h"

namespace millrace {
namespace {

constexpr Millis kCallTimeout = 30s;
constexpr Millis kLongestFailover = 45s;
constexpr int kNoLeader = 502;  // From a standby.
constexpr Millis kPollInterval = 100ms;
constexpr size_t kUploadPieceBytes = 1 << 20;

class RestClient {
 public:
  RestClient(std::string url, const Security& security) : http_(std::move(url), {.authorities = security.authorities}) {
    if (!security.token.empty()) headers_.emplace_back("Authorization", "Bearer " + security.token);
  }

  std::string Call(const std::string& method, const std::string& target, std::string body = {}) {
    HttpResponse response;
    last_status_ = 0;
    try {
      response = CallLeader({method, target, std::move(body), headers_});
    } catch (const Error& error) {
      has_lost_a_call_ = true;
      throw Error(error.fault(), error.what(),
                  error.fault() == Fault::kEnvironment
                      ? "name the authority of its certificate with --ca-file or MILLRACE_CA_FILE"
                      : "start `millrace jobmanager`, or name its REST address with --jobmanager or "
                        "MILLRACE_JOBMANAGER; one with TLS begins with https://");
    }
    last_status_ = response.status;
    if (response.status >= 300 || !response.body.starts_with('{')) throw ErrorFromJson(response.status, response.body);
    return std::move(response.body);
  }

  int last_status() const { return last_status_; }
  bool has_answered() const { return has_answered_; }
  bool has_lost_a_call() const { return has_lost_a_call_; }

  std::string Create(const std::string& target, const FlatObject& request, const std::string& handle_name) {
    return FlatObjectFromJson(Call("POST", target, ToJson(request))).strings[handle_name];
  }

  // The job manager drops what an idle client has left, so a failure needs no remedy.
  void Release(const std::string& target) noexcept try { Call("DELETE", target); } catch (...) {
  }

 private:
  // Waits out a change of leader, for a call that does no harm twice and needs no session of the old one.
  HttpResponse CallLeader(const HttpRequest& request) {
    const bool is_about_jobs = request.target.starts_with("/jobs") && request.method != "POST";
    const SteadyTime deadline =
        SteadyTime::Now() + (is_about_jobs || request.target == "/v2/sessions" ? kLongestFailover : 0ms);
    for (;; std::this_thread::sleep_for(kPollInterval)) {
      try {
        HttpResponse response = http_.Call(request, kCallTimeout);
        has_answered_ = true;
        if (response.status != kNoLeader || SteadyTime::Now() >= deadline) return response;
      } catch (const Error& error) {
        if (!has_answered_ || error.fault() != Fault::kTransient || SteadyTime::Now() >= deadline) throw;
      }
    }
  }

  bool has_answered_ = false;  // Until then, a wrong address is the likelier cause of silence.
  bool has_lost_a_call_ = false;
  HttpClient http_;
  HttpHeaders headers_;
  int last_status_ = 0;
};

class ClusterStatement final : public Statement {
 public:
  ClusterStatement(RestClient& rest, std::string path) : rest_(rest), path_(std::move(path)) {}
  ~ClusterStatement() override { rest_.Release(path_ + "/close"); }

  ResultPage Next() override {
    ResultPage page =
        PageFromJson(rest_.Call("GET", fmt::format("{}/result/{}?rowFormat={}", path_, number_, kColumnarRowFormat)));
    number_ += page.state != ResultPage::State::kNotReady;
    return page;
  }

 private:
  RestClient& rest_;
  std::string path_;
  uint64_t number_ = 0;
};

class ClusterEngine final : public Engine {
 public:
  ClusterEngine(std::string url, OptionMap properties, const Security& security)
      : rest_(std::move(url), security), properties_(std::move(properties)) {}
  ~ClusterEngine() override {
    if (!session_.empty()) rest_.Release(session_);
  }

  std::unique_ptr<Statement> Execute(const std::string& sql, uint32_t first_line) override {
    FlatObject request{{{"statement", sql}}, {{"millrace", {{"firstLine", std::to_string(first_line)}}}}};
    if (is_in_script_) request.maps["millrace"]["inScript"] = "true";
    if (const std::optional<std::string> library = ReadLibraryOf(sql, first_line)) {
      request.maps["millrace"]["library"] = functions::Base64Of(*library);
    }
    std::vector<std::string> paths = CodePathsOfStatement(sql);
    if (!has_sent_code_of_properties_) {
      for (const auto& [key, value] : properties_) {
        std::ranges::move(CodePathsOfSetting(key, value), std::back_inserter(paths));
      }
    }
    for (const std::string& path : paths) {
      if (std::optional<std::string> listing = Upload(path)) request.maps["millraceCode"][path] = *std::move(listing);
    }
    const std::string operation = FlatObjectFromJson(CallSession("/statements", request)).strings["operationHandle"];
    has_sent_code_of_properties_ = true;
    return std::make_unique<ClusterStatement>(rest_, session_ + "/operations/" + operation);
  }

  void BeginScript() override { is_in_script_ = true; }

  std::vector<std::string> Complete(const std::string& sql, size_t position) override {
    const std::string units = std::to_string(CountUtf16Units(std::string_view(sql).substr(0, position)));
    return CandidatesFromJson(CallSession("/complete-statement", {{{"statement", sql}, {"position", units}}}));
  }

  // A job outlives its session, and the next statement reports a session that is gone.
  void KeepAlive() override try {
    if (!session_.empty()) rest_.Call("POST", session_ + "/heartbeat", "{}");
  } catch (const Error&) {
  }

  JobInfo AwaitJob(const std::string& job_id) override {
    if (std::exchange(last_awaited_, job_id) == job_id) std::this_thread::sleep_for(kPollInterval);
    // A script that waits for a long job needs its session afterwards.
    KeepAlive();
    return JobFromJson(rest_.Call("GET", PathOf(job_id)));
  }

  void CancelJob(const std::string& job_id, Millis) override { rest_.Call("PATCH", PathOf(job_id) + "?mode=cancel"); }
  void DismissJob(const std::string& job_id) override { rest_.Call("DELETE", PathOf(job_id)); }

  Contact contact() override {
    if (!rest_.has_answered()) return Contact::kNone;
    try {
      if (!session_.empty()) rest_.Call("POST", session_ + "/heartbeat", "{}");
    } catch (const Error&) {
      return Contact::kLost;
    }
    const bool is_absent = rest_.last_status() == 0 || rest_.last_status() == kNoLeader;
    return rest_.has_lost_a_call() || is_absent || has_lost_session_ ? Contact::kLost : Contact::kKept;
  }

  std::string StartSavepoint(const std::string& job_id, const SavepointRequest& request) override {
    if (!request.stops)
      return rest_.Create(PathOf(job_id) + "/savepoints", {{{"target-directory", request.directory}}}, "request-id");
    const FlatObject body{{{"targetDirectory", request.directory}, {"drain", request.drains ? "true" : "false"}}};
    return rest_.Create(PathOf(job_id) + "/stop", body, "request-id");
  }

  void RescaleJob(const std::string& job_id, uint32_t parallelism) override {
    const std::string path = PathOf(job_id) + "/rescaling";
    const std::string accepted = rest_.Call("PATCH", fmt::format("{}?parallelism={}", path, parallelism));
    const std::string request = path + "/" + FlatObjectFromJson(accepted).strings["request-id"];
    while (FlatObjectFromJson(rest_.Call("GET", request)).maps["status"]["id"] != "COMPLETED") {
      std::this_thread::sleep_for(kPollInterval);
    }
  }

  std::vector<JobInfo> ListJobs() override { return JobOverviewFromJson(rest_.Call("GET", "/jobs/overview")); }

 private:
  static std::string PathOf(const std::string& job_id) {
    if (job_id.size() != 32 || job_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw Error(Fault::kQuery, fmt::format("'{}' is not a job's id, which is 32 hexadecimal digits", Sample(job_id)),
                  "`millrace jobs list` shows the ids");
    }
    return "/jobs/" + job_id;
  }

  // Returns the listing that a statement names the files by. Nothing if the path is not on this machine, and so may be
  // on the job manager's, or if the cluster takes no code, which it says when a function is defined.
  std::optional<std::string> Upload(const std::string& path) {
    const bool is_local = !path.empty() && (path.starts_with("file:") || path.find("://") == std::string::npos);
    if (!is_local || !LocalFileSystem().Stat(LocalPath(path))) return std::nullopt;
    std::string listing;
    try {
      for (const auto& [name, content] : ReadCodeAt(path)) {
        UploadContent(*content);
        listing += fmt::format("{} {}\n", content->digest(), name);
      }
    } catch (const Error& error) {
      if (rest_.last_status() == 403) return std::nullopt;
      throw error.Within(fmt::format("'{}'", Sample(path, 400)));
    }
    return listing;
  }

  void UploadContent(const StoredCode& content) {
    std::string piece;
    for (uint64_t offset = 0;; piece = LocalFileSystem().ReadAt(content.path(), offset, kUploadPieceBytes)) {
      const std::string route = fmt::format("/code/{}?size={}&offset={}", content.digest(), content.size(), offset);
      offset = ParseIntOption("received", FlatObjectFromJson(PostToSession(route, piece)).strings["received"], 0);
      if (offset >= content.size()) return;
    }
  }

  std::string CallSession(const std::string& route, const FlatObject& request) {
    return PostToSession(route, ToJson(request));
  }

  // The loss of a session is reported once. The call after that opens another.
  std::string PostToSession(const std::string& route, std::string body) {
    if (session_.empty()) {
      session_ =
          "/v2/sessions/" + rest_.Create("/v2/sessions", {.maps = {{"properties", properties_}}}, "sessionHandle");
    }
    try {
      return rest_.Call("POST", session_ + route, std::move(body));
    } catch (const Error&) {
      if (rest_.last_status() != 404) throw;
      session_.clear();
      has_lost_session_ = true;
      has_sent_code_of_properties_ = false;
      throw Error(Fault::kEnvironment, "the session has ended, and its settings and temporary tables with it",
                  "that happens when it has been idle for long, or when the job manager restarts");
    }
  }

  RestClient rest_;
  OptionMap properties_;
  std::string session_;
  std::string last_awaited_;
  bool is_in_script_ = false;
  bool has_lost_session_ = false;
  bool has_sent_code_of_properties_ = false;
};

}  // namespace

std::unique_ptr<Engine> ConnectToCluster(std::string url, const Settings& settings, const Security& security) {
  if (url.find("://") == std::string::npos) url = (security.authorities.empty() ? "http://" : "https://") + url;
  while (url.ends_with('/')) url.pop_back();
  return std::make_unique<ClusterEngine>(std::move(url), settings.entries(), security);
}

std::unique_ptr<Engine> ConnectToCluster(std::string url) {
  Settings none;
  return ConnectToCluster(std::move(url), {}, Security::Take(none));
}

}  // namespace millrace
