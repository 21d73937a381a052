#include "connectors/support/stored_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "connectors/support/stored_format_1.h"
#include "core/check.h"
#include "core/error.h"
#include "io/file.h"

namespace millrace::connectors {
namespace {

constexpr uint32_t kVersion = 2;

// Such as "kafka source".
std::string NameOf(pb::ConnectorSnapshot::StateCase kind) {
  if (kind == pb::ConnectorSnapshot::STATE_NOT_SET) return "connector that this release lacks";
  std::string name(pb::ConnectorSnapshot::descriptor()->FindFieldByNumber(kind)->name());
  std::ranges::replace(name, '_', ' ');
  return name;
}

// A message millrace.pb.FileSourceCoordinatorState is that of a "file source coordinator".
std::string NameOf(const pb::ConnectorSnapshot& snapshot) {
  if (!snapshot.has_own()) return NameOf(snapshot.state_case());
  std::string_view type = snapshot.own().type_url();
  type.remove_prefix(type.rfind('.') + 1);
  if (type.ends_with("State")) type.remove_suffix(5);
  std::string name;
  for (const unsigned char c : type) {
    if (std::isupper(c) != 0 && !name.empty()) name += ' ';
    name += static_cast<char>(std::tolower(c));
  }
  return Sample(name);
}

}  // namespace

std::string StoreSnapshot(pb::ConnectorSnapshot snapshot) {
  snapshot.set_version(kVersion);
  return snapshot.SerializeAsString();
}

pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes) {
  if (std::optional<pb::ConnectorSnapshot> migrated = MigrateFormat1(bytes)) return *std::move(migrated);
  pb::ConnectorSnapshot snapshot;
  if (!snapshot.ParseFromString(bytes)) throw Error(Fault::kEnvironment, "the stored state of a connector is damaged");
  if (snapshot.version() > kVersion) {
    throw Error(Fault::kEnvironment,
                fmt::format("the stored state of a connector has version {}, and this program reads up to {}",
                            snapshot.version(), kVersion),
                "restore it with the release of Millrace that wrote it, or a later one");
  }
  return snapshot;
}

pb::ConnectorSnapshot LoadSnapshot(std::string_view bytes, pb::ConnectorSnapshot::StateCase kind) {
  pb::ConnectorSnapshot snapshot = LoadSnapshot(bytes);
  if (snapshot.state_case() != kind && snapshot.state_case() != pb::ConnectorSnapshot::STATE_NOT_SET) {
    throw Error(Fault::kEnvironment,
                fmt::format("the stored state is that of a {}, not of a {}", NameOf(snapshot), NameOf(kind)),
                "a table cannot change its connector and keep its state");
  }
  return snapshot;
}

std::string StoreOwnState(const google::protobuf::Message& state) {
  pb::ConnectorSnapshot snapshot;
  const bool is_packed = snapshot.mutable_own()->PackFrom(state);
  CHECK(is_packed, "a connector's state is too large to be stored");
  return StoreSnapshot(std::move(snapshot));
}

bool LoadOwnState(const pb::ConnectorSnapshot& snapshot, google::protobuf::Message& state) {
  if (!snapshot.has_own() || FileName(snapshot.own().type_url()) != state.GetTypeName()) return false;
  if (!snapshot.own().UnpackTo(&state)) throw Error(Fault::kEnvironment, "the stored state of a connector is damaged");
  return true;
}

std::string OfAnotherConnector(const pb::ConnectorSnapshot& snapshot) {
  return fmt::format("it is that of a {}", NameOf(snapshot));
}

}  // namespace millrace::connectors
