#pragma once

#include "connectors/kafka/login/login.h"

// Of the module `aws`. Makes the token with which Amazon MSK's brokers let a client in: a presigned URL for the action
// kafka-cluster:Connect, in base64url. Throws Error if there are no credentials to sign it with.
extern "C" void MillraceSignMskToken(const millrace::connectors::kafka::MskLogin& login,
                                     millrace::connectors::BearerToken& token);
