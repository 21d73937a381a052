#include "state/borrowed_files.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include "core/error.h"

namespace millrace {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class BorrowedFile final : public rocksdb::FSRandomAccessFile {
 public:
  BorrowedFile(FileSystem& storage, FileInfo file) : storage_(storage), file_(std::move(file)) {}

  IOStatus Read(uint64_t offset, size_t bytes, const IOOptions&, rocksdb::Slice* result, char* scratch,
                IODebugContext*) const override try {
    const std::string content = storage_.ReadAt(file_.path, offset, bytes);
    *result = {scratch, content.copy(scratch, bytes)};
    return IOStatus::OK();
  } catch (const Error& error) {
    return IOStatus::IOError(error.what());
  }

 private:
  FileSystem& storage_;
  const FileInfo file_;
};

class ScratchFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;

  IOStatus Sync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class ScratchFolder final : public rocksdb::FSDirectory {
 public:
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class BorrowingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  explicit BorrowingFileSystem(BorrowedFiles files)
      : FileSystemWrapper(rocksdb::FileSystem::Default()), files_(std::move(files)) {}

  const char* Name() const override { return "millrace.Borrowing"; }

  // Without this, RocksDB would hand a borrowed file to the local file system's own asynchronous calls.
  void SupportedOps(int64_t& operations) override { operations = 0; }

  IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result, IODebugContext* debug) override {
    const FileInfo* borrowed = Find(path);
    if (borrowed == nullptr) return target()->NewRandomAccessFile(path, options, result, debug);
    *result = std::make_unique<BorrowedFile>(*files_.storage, *borrowed);
    return IOStatus::OK();
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions& options, uint64_t* size,
                       IODebugContext* debug) override {
    const FileInfo* borrowed = Find(path);
    if (borrowed == nullptr) return target()->GetFileSize(path, options, size, debug);
    *size = borrowed->size;
    return IOStatus::OK();
  }

  IOStatus FileExists(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return Find(path) != nullptr ? IOStatus::OK() : target()->FileExists(path, options, debug);
  }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result, IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(path, options, result, debug);
    if (status.ok()) *result = std::make_unique<ScratchFile>(std::move(*result));
    return status;
  }

  IOStatus NewDirectory(const std::string&, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* result,
                        IODebugContext*) override {
    *result = std::make_unique<ScratchFolder>();
    return IOStatus::OK();
  }

 private:
  const FileInfo* Find(std::string_view path) const {
    const auto found = files_.by_name.find(FileName(path));
    return found != files_.by_name.end() ? &found->second : nullptr;
  }

  const BorrowedFiles files_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> MakeBorrowingEnv(BorrowedFiles files) {
  return rocksdb::NewCompositeEnv(std::make_shared<BorrowingFileSystem>(std::move(files)));
}

}  // namespace millrace
