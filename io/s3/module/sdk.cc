#include "io/s3/module/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>

#include <mutex>

namespace millrace {

void StartAwsSdk() {
  static std::once_flag once;
  std::call_once(once, [] { Aws::InitAPI({}); });
}

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> DefaultAwsCredentials() {
  StartAwsSdk();
  // Never destroyed, since other threads may use it while the process exits.
  static auto* const chain = new Aws::Auth::DefaultAWSCredentialsProviderChain();
  return {std::shared_ptr<void>(), chain};
}

}  // namespace millrace
