#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <memory>

// What every user of the AWS SDK shares. Only the module `aws` may include this. Safe from any thread.
namespace millrace {

// Must come before any other use of the SDK. Calls after the first do nothing, and the SDK is never shut down.
void StartAwsSdk();

// The process's one chain of credential sources, which renews what expires. Starts the SDK.
// It gives empty credentials if no source has any.
std::shared_ptr<Aws::Auth::AWSCredentialsProvider> DefaultAwsCredentials();

}  // namespace millrace
