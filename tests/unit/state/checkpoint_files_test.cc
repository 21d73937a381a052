#include "state/checkpoints/checkpoint_files.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "io/directories.h"
#include "state/checkpoints/manifest_log.h"

namespace millrace {
namespace {

class OldCheckpoints : public testing::Test {
 protected:
  void Store(const std::string& upload) { LocalFileSystem().Create(folder_.path() + "/files/" + upload)->Close(); }

  ManifestLog::Retention Publish(uint32_t attempt, uint64_t checkpoint, const std::vector<std::string>& uploads) {
    pb::Manifest manifest;
    manifest.set_attempt(attempt);
    manifest.set_checkpoint_id(checkpoint);
    for (const std::string& upload : uploads) {
      Store(upload);
      manifest.add_nodes()->mutable_keyed()->add_files()->set_upload(upload);
    }
    EXPECT_TRUE(log_.Publish(manifest));
    return {.number = log_.number(), .manifest = manifest};
  }

  std::vector<std::string> NamesIn(const std::string& below) const {
    std::vector<std::string> names;
    for (const FileInfo& file : LocalFileSystem().List(folder_.path() + below)) {
      if (!file.is_directory) names.emplace_back(FileName(file.path));
    }
    return names;
  }

  const TemporaryDirectory folder_;
  ManifestLog log_{LocalFileSystem(), folder_.path()};
};

TEST_F(OldCheckpoints, GoWithoutWhatIsPinnedOrUnderWay) {
  Publish(1, 6, {"1-6-a-old", "1-6-a-pinned", "1-6-a-shared"});
  ManifestLog::Retention retention = Publish(2, 7, {"1-6-a-shared", "2-7-a-new"});
  Publish(2, 8, {"2-8-a-later"});
  for (const char* upload :
       {"1-9-a-abandoned", "2-7-a-failed", "2-9f00-unnumbered", "2-9-a-coming", "3-1-a-successor"}) {
    Store(upload);
  }
  retention.pinned = {"1-6-a-pinned"};
  log_.Prune(retention);
  EXPECT_THAT(NamesIn(""), testing::ElementsAre("manifest-000000000002", "manifest-000000000003"));
  EXPECT_THAT(NamesIn("/files"), testing::ElementsAre("1-6-a-pinned", "1-6-a-shared", "2-7-a-new", "2-8-a-later",
                                                      "2-9-a-coming", "3-1-a-successor"));
}

TEST_F(OldCheckpoints, AreCountedOnceThoughTheyHaveSeveralManifests) {
  Publish(1, 1, {"1-1-a-first"});
  Publish(1, 2, {"1-2-a-second"});
  Publish(2, 2, {"1-2-a-second"});
  Publish(2, 3, {"2-3-a-third"});
  ManifestLog::Retention retention = Publish(3, 3, {"2-3-a-third"});
  Store("3-4-a-unfinished");
  retention.checkpoints = 2;
  retention.has_ended = true;
  log_.Prune(retention);
  EXPECT_THAT(NamesIn(""), testing::ElementsAre("manifest-000000000003", "manifest-000000000005"));
  EXPECT_THAT(NamesIn("/files"), testing::ElementsAre("1-2-a-second", "2-3-a-third"));
}

TEST(CheckpointFiles, UploadsOnlyWhatIsLeftAfterAFailure) {
  const TemporaryDirectory local;
  const TemporaryDirectory job;
  const CheckpointFiles files = CheckpointFiles(LocalFileSystem(), job.path(), 1).At(CheckpointId(5));
  pb::KeyedSnapshot snapshot;
  snapshot.add_files()->set_name("1.sst");
  LocalFileSystem().Create(local.path() + "/1.sst")->Write("first");
  files.Upload(local.path(), snapshot);
  const std::string first = snapshot.files(0).upload();
  EXPECT_THAT(first, testing::StartsWith("1-5-"));

  snapshot.add_files()->set_name("2.sst");
  EXPECT_THROW(files.Upload(local.path(), snapshot), Error);
  LocalFileSystem().Create(local.path() + "/2.sst")->Write("second");
  files.Upload(local.path(), snapshot);
  EXPECT_EQ(snapshot.files(0).upload(), first);
  files.Download(snapshot, local.path() + "/restored");
  EXPECT_EQ(LocalFileSystem().ReadAll(local.path() + "/restored/2.sst"), "second");
}

}  // namespace
}  // namespace millrace
