#pragma once

#include "connectors/kafka/login/login.h"

namespace millrace::connectors::kafka {

inline constexpr std::string_view kKerberosPrefix = "security.kerberos.";

// Takes the settings with that prefix, for the whole process. It sets KRB5_CONFIG, so call it before other threads
// start.
void ConfigureKerberos(const Settings& settings);

// The login that those settings give. Throws kEnvironment if they give none.
KerberosLogin KerberosLoginOfProcess();

}  // namespace millrace::connectors::kafka
