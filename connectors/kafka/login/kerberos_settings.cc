#include "connectors/kafka/login/kerberos_settings.h"

#include <cstdlib>
#include <mutex>
#include <optional>

#include "core/error.h"
#include "core/settings/process_settings.h"

namespace millrace::connectors::kafka {
namespace {

std::mutex login_mutex;
std::optional<KerberosLogin> process_login = KerberosLogin();

}  // namespace

void ConfigureKerberos(const Settings& settings) {
  const KerberosLogin login{.principal = std::string(settings.Get(setting::kKerberosPrincipal)),
                            .keytab = std::string(settings.Get(setting::kKerberosKeytab))};
  if (!login.keytab.empty() && login.principal.empty()) {
    throw Error(Fault::kQuery, "security.kerberos.login.keytab needs security.kerberos.login.principal");
  }
  // Without the variable, the library would also read a file in the folder that it was built for.
  const std::string configuration(settings.Get(setting::kKerberosConfiguration));
  setenv("KRB5_CONFIG", configuration.empty() ? "/etc/krb5.conf" : configuration.c_str(), !configuration.empty());

  const bool has_login = !login.keytab.empty() || settings.Get(setting::kKerberosUseTicketCache);
  const std::lock_guard lock(login_mutex);
  process_login = has_login ? std::optional(login) : std::nullopt;
}

KerberosLogin KerberosLoginOfProcess() {
  const std::lock_guard lock(login_mutex);
  if (process_login) return *process_login;
  throw Error(
      Fault::kEnvironment, "the table logs in with Kerberos, but neither it nor this process has a keytab",
      "name one in 'properties.sasl.jaas.config', or start every process with -D security.kerberos.login.keytab");
}

}  // namespace millrace::connectors::kafka
