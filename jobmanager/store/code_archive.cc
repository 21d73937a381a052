#include "jobmanager/store/code_archive.h"

#include <fmt/format.h>

#include <set>

#include "core/check.h"
#include "core/log.h"

namespace millrace {

void CodeArchive::Add(const pb::JobGraph& graph, const std::function<void()>& store_job) {
  constexpr size_t kPieceBytes = 4 << 20;
  if (graph.code().empty()) return store_job();
  const std::lock_guard lock(mutex_);
  FileSystem& files = store_.files();
  for (const pb::CodeFile& file : graph.code()) {
    const std::string path = fmt::format("{}/{}", folder_, file.digest());
    if (files.Stat(path)) continue;
    const std::shared_ptr<const StoredCode> code = StoredCode::Find(file.digest());
    CHECK(code != nullptr, "a job names a file that its session does not hold");
    const std::string draft = fmt::format("{}.{}", path, RandomId());
    const std::unique_ptr<FileWriter> writer = files.Create(draft);
    for (uint64_t offset = 0; offset < code->size(); offset += kPieceBytes) {
      writer->Write(LocalFileSystem().ReadAt(code->path(), offset, kPieceBytes));
    }
    writer->Close();
    files.Rename(draft, path);
  }
  store_job();
}

std::vector<std::shared_ptr<const StoredCode>> CodeArchive::Load(const pb::JobGraph& graph) const {
  std::vector<std::shared_ptr<const StoredCode>> copies;
  for (const pb::CodeFile& file : graph.code()) {
    const std::optional<FileInfo> stored = store_.files().Stat(fmt::format("{}/{}", folder_, file.digest()));
    if (stored) copies.push_back(StoredCode::CopyOf(*stored));
  }
  return copies;
}

void CodeArchive::Sweep() try {
  const std::lock_guard lock(mutex_);
  const std::vector<FileInfo> archived = store_.files().List(folder_);
  if (archived.empty()) return;
  std::set<std::string, std::less<>> named;
  const auto add = [&](const pb::JobGraph& graph) {
    for (const pb::CodeFile& file : graph.code()) named.insert(file.digest());
  };
  const JobStore::Content stored = store_.Load();
  for (const pb::StoredJob& job : stored.jobs) add(job.graph());
  for (const pb::StoredUpgrade& upgrade : stored.upgrades) {
    add(upgrade.old_graph());
    add(upgrade.new_graph());
  }
  // What a later term is about to store would look like a leftover.
  store_.RequireTerm();
  for (const FileInfo& file : archived) {
    const std::string_view name = FileName(file.path);
    if (StoredCode::IsDigest(name.substr(0, name.find('.'))) && !named.contains(name)) store_.files().Remove(file.path);
  }
} catch (const Error& error) {
  log::Warning("the jars and Python files of ended jobs were not removed: {}", error.what());
}

}  // namespace millrace
