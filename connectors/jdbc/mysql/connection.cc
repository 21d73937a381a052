#include "connectors/jdbc/mysql/connection.h"

#include <errmsg.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <mysql.h>
#include <re2/re2.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "connectors/jdbc/mysql/mysql.h"
#include "core/error_codes.h"
#include "core/process/installation.h"
#include "core/text/number_text.h"

namespace millrace::connectors::jdbc::mysql {
namespace {

// A server may ask for any plugin by name, and one of them sends the password as it is.
constexpr const char* kLoginPlugins = "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519";

// Those of the JDBC drivers' parameters that count, or that ask for what is always so.
constexpr std::string_view kKnownParameters[] = {"user",
                                                 "password",
                                                 "sslMode",
                                                 "useSSL",
                                                 "useSsl",
                                                 "requireSSL",
                                                 "verifyServerCertificate",
                                                 "serverSslCert",
                                                 "connectTimeout",
                                                 "serverTimezone",
                                                 "connectionTimeZone",
                                                 "useUnicode",
                                                 "characterEncoding",
                                                 "autoReconnect",
                                                 "rewriteBatchedStatements",
                                                 "allowPublicKeyRetrieval"};
// These would change the server, its trust, or what statements mean.
constexpr std::string_view kRefusedParameters[] = {"socketFactory", "localSocket", "sessionVariables",
                                                   "trustCertificateKeyStoreUrl", "clientCertificateKeyStoreUrl"};

std::string Parameter(const JdbcUrl& url, std::string_view name) {
  const auto found = url.parameters.find(name);
  return found != url.parameters.end() ? found->second : "";
}

enum class Tls : uint8_t { kOff, kIfOffered, kRequired, kVerified };

Tls TlsOf(const JdbcUrl& url) {
  const std::string mode = Lowercase(Parameter(url, "sslMode"));
  if (mode == "disabled" || mode == "disable") return Tls::kOff;
  if (mode == "preferred") return Tls::kIfOffered;
  if (mode == "required" || mode == "trust") return Tls::kRequired;
  if (mode == "verify_ca" || mode == "verify_identity" || mode == "verify-ca" || mode == "verify-full") {
    return Tls::kVerified;
  }
  if (!mode.empty()) {
    RejectOption("url", fmt::format("has the unknown sslMode '{}'", Sample(mode)),
                 "use DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY");
  }
  const std::string is_on = Lowercase(Parameter(url, "useSSL") + Parameter(url, "useSsl"));
  if (is_on == "false") return Tls::kOff;
  if (Lowercase(Parameter(url, "verifyServerCertificate")) == "true") return Tls::kVerified;
  return Lowercase(Parameter(url, "requireSSL")) == "true" ? Tls::kRequired : Tls::kIfOffered;
}

// What passes is a server that is away, stopping, full or read-only, a lock, a deadlock, and a statement that was
// killed.
Fault FaultOf(unsigned number, std::string_view state) {
  constexpr unsigned kPassing[] = {CR_CONNECTION_ERROR,
                                   CR_CONN_HOST_ERROR,
                                   CR_UNKNOWN_HOST,
                                   CR_SERVER_GONE_ERROR,
                                   CR_SERVER_HANDSHAKE_ERR,
                                   CR_SERVER_LOST,
                                   CR_SERVER_LOST_EXTENDED,
                                   CR_ERR_NET_READ,
                                   CR_ERR_NET_WRITE,
                                   1040,
                                   1053,
                                   1203,
                                   1205,
                                   1213,
                                   1290,
                                   1317,
                                   1412,
                                   1836,
                                   1927,
                                   4031};
  if (std::ranges::count(kPassing, number) > 0 || state.starts_with("40")) return Fault::kTransient;
  const bool is_about_value = state.starts_with("22") || state.starts_with("23") || number == 1265 || number == 1366;
  return is_about_value ? Fault::kData : Fault::kEnvironment;
}

}  // namespace

std::vector<std::string> UnusedParameters(const JdbcUrl& url) {
  TlsOf(url);
  ZoneOf(url, {});
  std::vector<std::string> unused;
  for (const auto& [name, value] : url.parameters) {
    if (std::ranges::count(kRefusedParameters, name) > 0) {
      throw BadOption("url", Error(Fault::kUnsupported, fmt::format("the parameter '{}' is not supported", name),
                                   name.ends_with("Url") ? "name a PEM file of authorities with serverSslCert" : ""));
    }
    if (std::ranges::count(kKnownParameters, name) == 0) unused.push_back(name);
  }
  return unused;
}

TimeZone ZoneOf(const JdbcUrl& url, const TimeZone& fallback) {
  std::string name = Parameter(url, "connectionTimeZone");
  if (name.empty()) name = Parameter(url, "serverTimezone");
  std::ranges::replace(name, ' ', '+');
  return name.empty() || name == "LOCAL" ? fallback : ServerZoneNamed(name);
}

// MySQL's users write offsets in more ways than table.local-time-zone takes: +08:00, GMT+8 and UTC+8.
TimeZone ServerZoneNamed(const std::string& name) {
  std::string sign;
  std::string minutes;
  int hours = 0;
  if (!RE2::FullMatch(name, R"((?:GMT|UTC)?([+-])(\d\d?)(?::(\d\d))?)", &sign, &hours, &minutes)) {
    return TimeZone::Named(name);
  }
  return TimeZone::Named(fmt::format("GMT{}{:02}:{}", sign, hours, minutes.empty() ? "00" : minutes));
}

class Connection::Waiting {
 public:
  explicit Waiting(Connection& connection) : flag_(connection.is_waiting_) {
    flag_.store(true, std::memory_order_relaxed);
  }
  ~Waiting() { flag_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& flag_;
};

Connection::Connection(const JdbcUrl& url, TaskLease lease)
    : address_(url.ToString()), lease_(std::move(lease)), mysql_(nullptr, mysql_close) {
  static std::once_flag started;
  std::call_once(started, [] { mysql_library_init(0, nullptr, nullptr); });
  std::optional<Error> refusal;
  for (const JdbcUrl::Server& server : url.servers) {
    refusal = TryServer(url, server);
    if (!refusal || refusal->fault() != Fault::kTransient) break;
  }
  if (refusal) throw *refusal;
  socket_ = fcntl(mysql_get_socket(mysql_.get()), F_DUPFD_CLOEXEC, 0);
  watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
}

std::optional<Error> Connection::TryServer(const JdbcUrl& url, const JdbcUrl::Server& server) {
  mysql_.reset(mysql_init(nullptr));
  const auto set = [&](mysql_option option, auto value) { mysql_options(mysql_.get(), option, &value); };
  const auto set_text = [&](mysql_option option, const std::string& text) {
    mysql_options(mysql_.get(), option, text.c_str());
  };
  const int millis = ParseInteger<int32_t>(Parameter(url, "connectTimeout")).value_or(4000);
  set(MYSQL_OPT_CONNECT_TIMEOUT, static_cast<unsigned>(std::max(millis / 1000, 1)));
  // The library would take "localhost" for a socket of this machine, and send any file that the server asks for.
  set(MYSQL_OPT_PROTOCOL, unsigned{MYSQL_PROTOCOL_TCP});
  set(MYSQL_OPT_LOCAL_INFILE, 0U);
  set_text(MYSQL_SET_CHARSET_NAME, "utf8mb4");
  set_text(MYSQL_PLUGIN_DIR, PrivateLibraryFolder() + "/mariadb/plugin");
  set_text(MARIADB_OPT_RESTRICTED_AUTH, kLoginPlugins);
  // A TIMESTAMP travels in UTC, where no hour is repeated. Without strict mode a value that does not fit is cut.
  set_text(MYSQL_INIT_COMMAND,
           "SET time_zone = '+00:00', net_write_timeout = 86400, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'");
  const Tls tls = TlsOf(url);
  set(MYSQL_OPT_SSL_ENFORCE, static_cast<my_bool>(tls != Tls::kOff));
  set(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, static_cast<my_bool>(tls == Tls::kVerified));
  if (tls == Tls::kVerified) {
    const std::string authorities = Parameter(url, "serverSslCert");
    set_text(MYSQL_OPT_SSL_CA, authorities.empty() ? SystemAuthoritiesFile() : authorities);
  }
  // Without a password of its own, the library would use that of the process's environment.
  const bool is_connected =
      mysql_real_connect(mysql_.get(), server.host.c_str(), Parameter(url, "user").c_str(),
                         Parameter(url, "password").c_str(), url.database.empty() ? nullptr : url.database.c_str(),
                         ParseInteger<int32_t>(server.port).value_or(3306), nullptr, CLIENT_FOUND_ROWS) != nullptr;
  if (is_connected) {
    if (tls < Tls::kRequired || mysql_get_ssl_cipher(mysql_.get()) != nullptr) return std::nullopt;
    return Error(Fault::kEnvironment, fmt::format("MySQL at {} offers no TLS, which sslMode requires", address_));
  }
  const std::string reason = Sample(mysql_error(mysql_.get()), 400);
  const bool has_hung_up = mysql_errno(mysql_.get()) == CR_SSL_CONNECTION_ERROR && tls != Tls::kVerified;
  if (has_hung_up || FaultOf(mysql_errno(mysql_.get()), "") == Fault::kTransient) {
    return Error(Fault::kTransient, fmt::format("cannot reach MySQL at {}: {}", address_, reason),
                 "check its address, and that the server runs");
  }
  return Error(Fault::kEnvironment, fmt::format("MySQL at {} refused the login: {}", address_, reason),
               "check its address, and the options 'username' and 'password'");
}

// Freeing an unfinished result would read all the rest of it.
Connection::~Connection() {
  watcher_ = {};
  if (result_ != nullptr) shutdown(socket_, SHUT_RDWR);
  EndQuery();
  mysql_.reset();
  close(socket_);
}

void Connection::Watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any never; !never.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); });) {
    if (is_waiting_.load(std::memory_order_relaxed) && !lease_.IsHeld()) shutdown(socket_, SHUT_RDWR);
  }
}

bool Connection::IsMariaDb() const { return mariadb_connection(mysql_.get()) != 0; }

void Connection::Fail() const {
  const unsigned number = mysql_errno(mysql_.get());
  const bool is_lost = number == 0 || number == CR_SSL_CONNECTION_ERROR;
  throw Error(is_lost ? Fault::kTransient : FaultOf(number, mysql_sqlstate(mysql_.get())),
              fmt::format("MySQL at {}: {}", address_, Sample(mysql_error(mysql_.get()), 400)))
      .About(ErrorCode::kOther, std::to_string(number));
}

void Connection::BeginQuery(const std::string& sql) {
  const Waiting waiting(*this);
  if (mysql_real_query(mysql_.get(), sql.data(), sql.size()) != 0) Fail();
  result_ = mysql_use_result(mysql_.get());
  if (result_ == nullptr && mysql_field_count(mysql_.get()) != 0) Fail();
}

TextRows Connection::NextRows(size_t rows) {
  const Waiting waiting(*this);
  TextRows answer(result_ != nullptr ? mysql_num_fields(result_) : 0);
  if (result_ == nullptr) answer.changed_rows = mysql_affected_rows(mysql_.get());
  while (result_ != nullptr && answer.rows() < rows) {
    const MYSQL_ROW cells = mysql_fetch_row(result_);
    if (cells == nullptr) {
      if (mysql_errno(mysql_.get()) != 0) Fail();
      EndQuery();
      break;
    }
    const unsigned long* lengths = mysql_fetch_lengths(result_);
    for (size_t i = 0; i < answer.columns(); ++i) {
      if (cells[i] == nullptr) {
        answer.AddNull();
      } else {
        answer.Add({cells[i], lengths[i]});
      }
    }
  }
  return answer;
}

void Connection::EndQuery() { mysql_free_result(std::exchange(result_, nullptr)); }

TextRows Connection::Query(const std::string& sql) {
  BeginQuery(sql);
  return NextRows(SIZE_MAX);
}

std::string Connection::Literal(std::string_view text) const {
  std::string escaped(2 * text.size() + 1, 0);
  escaped.resize(mysql_real_escape_string(mysql_.get(), escaped.data(), text.data(), text.size()));
  return "'" + escaped + "'";
}

std::string Connection::Identifier(std::string_view name) const { return QuoteIdentifier(name); }

void Connection::SendCommand(uint8_t command, std::string_view arguments) {
  const Waiting waiting(*this);
  if (mysql_->methods->db_command(mysql_.get(), static_cast<enum_server_command>(command), arguments.data(),
                                  arguments.size(), /*skip_check=*/1, nullptr) != 0) {
    Fail();
  }
}

std::string_view Connection::NextPacket() {
  const Waiting waiting(*this);
  const unsigned long length = mysql_net_read_packet(mysql_.get());
  if (static_cast<unsigned>(length) == packet_error || length == 0) Fail();
  return {reinterpret_cast<const char*>(mysql_->net.read_pos), length};
}

}  // namespace millrace::connectors::jdbc::mysql
