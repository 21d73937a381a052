#include "io/file.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "io/directories.h"

namespace millrace {
namespace {

TEST(LocalFiles, AReadAtAnOffsetIsShortOnlyAtTheEnd) {
  const TemporaryDirectory folder;
  const std::string path = folder.path() + "/digits";
  FileSystem& files = LocalFileSystem();
  files.Create(path)->Write("0123456789");
  EXPECT_EQ(files.ReadAt(path, 2, 3), "234");
  EXPECT_EQ(files.ReadAt(path, 8, SIZE_MAX), "89");
  EXPECT_EQ(files.ReadAt(path, 10, 1), "");
  EXPECT_EQ(files.ReadAt(path, UINT64_MAX, 1), "");
  EXPECT_THROW(files.ReadAt(path + "-absent", 0, 1), Error);
}

}  // namespace
}  // namespace millrace
