#pragma once

#include "planner/catalog/memory_catalog.h"
#include "proto/catalog.pb.h"

// Between the permanent part of the default catalog and its stored form.
namespace millrace {

// Throws if an option holds a secret's value rather than its name, or if the result could not be read back.
pb::StoredCatalog ToStored(const planner::Catalog& catalog);

// Parses, and binds nothing: a view whose table has been dropped still loads, and fails when it is used.
planner::MemoryCatalog FromStored(const pb::StoredCatalog& stored);

}  // namespace millrace
