#include "io/s3/module/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>

#include <mutex>

#include "io/s3/module/transport.h"

namespace millrace {
namespace {

namespace io = Aws::Crt::Io;

// For an object that is never destroyed, since other threads may use it while the process exits.
template <typename T>
std::shared_ptr<T> Unowned(T* object) {
  return {std::shared_ptr<void>(), object};
}

// A few sources of credentials call out through the SDK's own event loop and TLS, and not through libcurl. The SDK's
// default would start a thread for each core, and wait for them at exit.
std::shared_ptr<io::ClientBootstrap> MakeEventLoop() {
  constexpr size_t kMostHosts = 8;
  constexpr size_t kSecondsToKeepAddress = 30;
  io::EventLoopGroup one_thread(1);
  io::DefaultHostResolver resolver(one_thread, kMostHosts, kSecondsToKeepAddress);
  static auto* const bootstrap = new io::ClientBootstrap(one_thread, resolver);
  return Unowned(bootstrap);
}

std::shared_ptr<io::TlsConnectionOptions> MakeTlsOptions() {
  io::TlsContextOptions options = io::TlsContextOptions::InitDefaultClient();
  options.OverrideDefaultTrustStore(nullptr, s3::AuthoritiesFile().c_str());
  static auto* const tls =
      new io::TlsConnectionOptions(io::TlsContext(options, io::TlsMode::CLIENT).NewConnectionOptions());
  return Unowned(tls);
}

}  // namespace

void StartAwsSdk() {
  static std::once_flag once;
  std::call_once(once, [] {
    Aws::SDKOptions options;
    options.ioOptions = {.clientBootstrap_create_fn = MakeEventLoop, .tlsConnectionOptions_create_fn = MakeTlsOptions};
    options.httpOptions.httpClientFactory_create_fn = s3::MakeTransport;
    // With RFC 3986's encoding a key is sent as it is signed, and as it was listed.
    options.httpOptions.compliantRfc3986Encoding = true;
    options.httpOptions.preservePathSeparators = true;
    Aws::InitAPI(options);
  });
}

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> DefaultAwsCredentials() {
  StartAwsSdk();
  static auto* const chain = new Aws::Auth::DefaultAWSCredentialsProviderChain();
  return Unowned(chain);
}

}  // namespace millrace
