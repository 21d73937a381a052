#include "connectors/filesystem/part_files.h"

#include <fmt/format.h>

#include "connectors/filesystem/paths.h"
#include "core/log.h"
#include "core/text/number_text.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

constexpr std::string_view kDraftSuffix = ".inprogress";
constexpr size_t kBufferBytes = 64 << 10;

}  // namespace

PartNames::PartNames(const ConnectorContext& context)
    : job_prefix_(fmt::format("part-{:012x}", HashBytes(context.job_id) >> 16)),
      sink_prefix_(fmt::format("{}{:08x}-", job_prefix_, HashBytes(context.operator_id) >> 32)),
      attempt_(context.attempt),
      subtask_(context.subtask.index),
      random_(RandomId().substr(0, 8)) {}

std::string PartNames::Next() {
  return fmt::format("{}{}-{}-{}-{}", sink_prefix_, attempt_, subtask_, next_number_++, random_);
}

bool PartNames::IsEarlierDraft(std::string_view name) const {
  if (!name.starts_with("." + sink_prefix_) || !name.ends_with(kDraftSuffix)) return false;
  name.remove_prefix(1 + sink_prefix_.size());
  return ParseInteger<int64_t>(name.substr(0, name.find('-'))).value_or(attempt_) < attempt_;
}

std::string MarkPath(const std::string& folder, const ConnectorContext& context) {
  return fmt::format("{}/.millrace-{}-{}", folder, context.job_id, context.operator_id);
}

void MakeMark(FileSystem& files, const std::string& mark) {
  if (mark.starts_with('/')) files.Create(mark)->Close();
}

std::string DraftPath(std::string_view path) {
  return fmt::format("{}/.{}{}", FolderOf(path), FileName(path), kDraftSuffix);
}

// The prefix is copied, because a writer that wakes from a pause could add to the draft itself.
void PublishPrefix(FileSystem& files, const std::string& path, uint64_t size, PartNames& names) {
  CheckAllowed(path, PathUse::kWrite);  // A savepoint that names it may be of a script's own making.
  const std::string draft = DraftPath(path);
  if (!files.Stat(draft)) return;
  const std::string copy = DraftPath(fmt::format("{}/{}", FolderOf(path), names.Next()));
  const std::unique_ptr<FileReader> from = files.Open(draft, 0);
  const std::unique_ptr<FileWriter> to = files.Create(copy);
  for (std::string piece(kBufferBytes, 0); size > 0;) {
    const size_t count = from->Read(piece.data(), std::min<uint64_t>(size, piece.size()));
    if (count == 0) throw Error(Fault::kEnvironment, fmt::format("{} is shorter than it was at the checkpoint", draft));
    to->Write({piece.data(), count});
    size -= count;
  }
  to->Close();
  files.Rename(copy, path);
}

PartWriter::PartWriter(FileSystem& files, std::string path, const Format& format, size_t memory_bytes)
    : files_(files), path_(std::move(path)), encoder_(MakeFileEncoder(format, memory_bytes)) {}

PartWriter::~PartWriter() {
  if (draft_ == nullptr || was_synced_) return;
  draft_.reset();
  try {
    files_.Remove(DraftPath(path_));
  } catch (const Error& error) {
    log::Warning("{}", error.what());
  }
}

void PartWriter::Write(const ChangeBatch& batch) {
  encoder_->Write(batch, buffer_);
  if (buffer_.size() >= kBufferBytes) Flush();
}

size_t PartWriter::HeldBytes() const {
  constexpr size_t kOwnBytes = 2 << 10;
  return kOwnBytes + buffer_.capacity() + encoder_->HeldBytes() + (draft_ != nullptr ? draft_->HeldBytes() : 0);
}

void PartWriter::Spill() {
  encoder_->Flush(buffer_);
  Flush();
}

void PartWriter::Close() {
  encoder_->Finish(buffer_);
  Flush();
  draft_->Close();
  draft_.reset();
}

bool PartWriter::Sync() {
  if (encoder_->HasFooter()) return false;
  Spill();
  was_synced_ = draft_->Sync();
  return was_synced_;
}

void PartWriter::Flush() {
  if (draft_ == nullptr) {
    CheckAllowed(path_, PathUse::kWrite);  // A partition's folder may be a link.
    draft_ = files_.Create(DraftPath(path_));
  }
  draft_->Write(buffer_.view());
  written_ += buffer_.size();
  buffer_ = {};
}

}  // namespace millrace::connectors
