#pragma once

#include <memory>

#include "connectors/external_catalog.h"

namespace millrace::planner {

// Shows the server's catalog with changes that stay in memory. With no server, it has every database and no table.
std::unique_ptr<connectors::ExternalCatalog> MakeCatalogOverlay(connectors::ExternalCatalog* server);

}  // namespace millrace::planner
