#include "savepoints/catalog/state_routes.h"

#include "jobmanager/job/savepoints.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/rest/job_json.h"
#include "savepoints/tables/state_table.h"

namespace millrace::savepoints {
namespace {

Json StateTablesToJson(const pb::Manifest& manifest) {
  Json tables = Json::array();
  for (const NamedTable& each : ListStateTables(manifest)) {
    if (!each.table.read) continue;
    Json columns = Json::array();
    for (const Field& field : each.table.fields)
      columns.push_back({{"name", field.name}, {"type", field.type.ToString()}});
    tables.push_back({{"name", each.name},
                      {"vertex", each.owner->node_id()},
                      {"columns", columns},
                      {"key", each.table.key.value_or(std::vector<uint32_t>())}});
  }
  return {{"checkpoint", manifest.checkpoint_id()}, {"timestamp", manifest.completed_millis()}, {"tables", tables}};
}

}  // namespace

void AddStateRoutes(Router& router, JobManager& manager) {
  router.Add("GET", "/jobs/*/state", [&manager](const RestCall& call) {
    const std::string id = JobOf(manager, call).id;
    try {
      return HttpResponse{200, Dump(StateTablesToJson(manager.LendCheckpoint(id, {}).manifest))};
    } catch (const Error& error) {
      throw RestRefusal{409, error};
    }
  });
}

}  // namespace millrace::savepoints
