#pragma once

#include "io/file.h"
#include "io/s3/options.h"

// In the module `aws`. Serves paths of the form s3://BUCKET/KEY, where a directory is the keys that begin with its name
// and a slash. The caller owns the result.
extern "C" millrace::FileSystem* MillraceNewObjectStore(const millrace::s3::Options& options);

// The credentials with which such a store would sign its requests now.
extern "C" void MillraceFindAwsCredentials(const millrace::s3::Options& options, millrace::s3::Credentials& found);
