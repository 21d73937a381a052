#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/file.h"

namespace rocksdb {
class Env;
}

namespace millrace {

// The SST files of a checkpoint, for a database that reads them where they are stored. It fetches only the blocks that
// it needs, and never changes or deletes the files.
struct BorrowedFiles {
  FileSystem* storage = nullptr;
  std::map<std::string, FileInfo, std::less<>> by_name;  // By the name that each has in the database.
};

// Shows RocksDB those files as if they lay in its folder. What it writes there is scratch, and is not made durable.
std::unique_ptr<rocksdb::Env> MakeBorrowingEnv(BorrowedFiles files);

}  // namespace millrace
