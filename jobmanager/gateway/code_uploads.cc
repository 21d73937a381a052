#include "jobmanager/gateway/code_uploads.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "core/error.h"

namespace millrace {
namespace {

constexpr uint64_t kMostUploadedBytes = 4 * StoredCode::kMaxBytes;

// The name becomes a path below a helper's folder.
bool IsPlainRelativePath(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, '/');
  const auto is_plain = [](std::string_view part) { return !part.empty() && part != "." && part != ".."; };
  return std::ranges::all_of(parts, is_plain) && name.find('\0') == std::string_view::npos;
}

}  // namespace

uint64_t CodeUploads::Receive(const std::string& digest, uint64_t size, uint64_t offset, std::string_view piece) {
  StoredCode::CheckSize(size);
  const std::lock_guard lock(mutex_);
  if (!received_.contains(digest) && received_bytes_ + size > kMostUploadedBytes) {
    throw Error(Fault::kQuery, fmt::format("a session takes {} GiB of files at most", kMostUploadedBytes >> 30));
  }
  if (std::shared_ptr<const StoredCode> known = StoredCode::Find(digest)) {
    Keep(std::move(known));
    return size;
  }
  if (offset == 0) writer_.emplace();
  if (!writer_ || writer_->size() != offset || piece.size() > size - std::min(size, offset)) {
    throw Error(Fault::kQuery, "the pieces of a file must come in order, and add up to its size");
  }
  writer_->Write(piece);
  if (writer_->size() < size) return writer_->size();
  std::shared_ptr<const StoredCode> code = writer_->Finish();
  writer_.reset();
  if (code->digest() != digest) throw Error(Fault::kQuery, "the file does not have the SHA-256 that it was sent under");
  Keep(std::move(code));
  return size;
}

void CodeUploads::Keep(std::shared_ptr<const StoredCode> code) {
  const uint64_t size = code->size();
  const std::string digest = code->digest();
  if (received_.emplace(digest, std::move(code)).second) received_bytes_ += size;
}

std::vector<CodeFile> CodeUploads::Resolve(std::string_view listing) {
  const std::lock_guard lock(mutex_);
  std::vector<CodeFile> files;
  for (const std::string_view line : absl::StrSplit(listing, '\n', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto& [digest, name] = parts;
    const auto code = received_.find(digest);
    if (code == received_.end()) throw Error(Fault::kQuery, fmt::format("'{}' has not been uploaded", Sample(name)));
    if (!IsPlainRelativePath(name)) throw Error(Fault::kQuery, fmt::format("'{}' cannot name a file", Sample(name)));
    files.push_back({std::string(name), code->second});
  }
  return files;
}

}  // namespace millrace
