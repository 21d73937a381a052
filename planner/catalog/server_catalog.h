#pragma once

#include <memory>
#include <string>

#include "planner/catalog/catalog.h"

namespace millrace::planner {

// A catalog that another system keeps, of the type that its options name. Making it checks the options, and asks no
// server. An offline one never does: it has only the tables that are put in it. In a dry run, by the
// session's `settings`, no change reaches the server.
std::shared_ptr<Catalog> MakeServerCatalog(const std::string& name, const NamespaceInfo& info, bool is_offline,
                                           const Settings& settings);

}  // namespace millrace::planner
