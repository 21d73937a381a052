#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <mutex>

#include "io/s3/options.h"

namespace millrace::s3 {

// The keys of the options, or else those of their web identity, or else those of the SDK's default chain.
// Safe from any thread.
class CredentialSource final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit CredentialSource(Options options) : options_(std::move(options)) {}

  // Must come before each request. Throws kEnvironment if there are no credentials or STS refuses, and kTransient if
  // their source is out of reach. The SDK could not say why, and would send the request unsigned.
  void Renew();
  // What Renew last found.
  Aws::Auth::AWSCredentials GetAWSCredentials() override;
  // For when S3 says that they have expired.
  void Forget();

 private:
  void RenewWebIdentity();
  void RenewFromChain();

  const Options options_;
  std::mutex mutex_;
  Aws::Auth::AWSCredentials current_;
  WallTime expires_;  // When the web identity's keys expire.
  WallTime renew_at_;
};

}  // namespace millrace::s3
