#pragma once

#include "connectors/lookup.h"

namespace millrace {

// Looks the keys that find no row up again, up to `retries` times and after a pause each time. The misses of one batch
// wait together, and their task waits with them. A pause throws once the lease has lapsed.
std::unique_ptr<LookupReader> RetryMisses(std::unique_ptr<LookupReader> reader, uint32_t retries, Millis pause,
                                          TaskLease lease);

}  // namespace millrace
