#include "connectors/filesystem/part_files.h"

#include <fmt/format.h>

#include "connectors/filesystem/paths.h"
#include "connectors/filesystem/pieces.h"
#include "core/log.h"
#include "core/text/number_text.h"
#include "io/confinement.h"

namespace millrace::connectors {
namespace {

constexpr std::string_view kMarkPrefix = ".millrace-";
constexpr size_t kBufferBytes = 64 << 10;

}  // namespace

PartNames::PartNames(const ConnectorContext& context)
    : job_prefix_(fmt::format("part-{:012x}", HashBytes(context.job_id) >> 16)),
      sink_prefix_(fmt::format("{}{:08x}-", job_prefix_, HashBytes(context.operator_id) >> 32)),
      attempt_(context.attempt),
      subtask_(context.subtask.index),
      random_(RandomId().substr(0, 8)) {}

PartNames PartNames::OfMark(std::string_view mark) {
  std::string_view ids = FileName(mark);
  ids.remove_prefix(std::min(ids.size(), kMarkPrefix.size()));
  const size_t dash = ids.rfind('-');
  return PartNames({.job_id = std::string(ids.substr(0, dash)),
                    .operator_id = std::string(ids.substr(dash + 1)),
                    .attempt = UINT32_MAX});
}

std::string PartNames::Next() {
  const std::string checkpoint = checkpoint_ ? fmt::format("{}-", *checkpoint_) : "";
  return fmt::format("{}{}-{}{}-{}-{}", sink_prefix_, attempt_, checkpoint, subtask_, next_number_++, random_);
}

bool PartNames::IsEarlierDraft(std::string_view name) const {
  if (!name.starts_with("." + sink_prefix_) || !name.ends_with(kDraftSuffix)) return false;
  name.remove_prefix(1 + sink_prefix_.size());
  return ParseInteger<int64_t>(name.substr(0, name.find('-'))).value_or(attempt_) < attempt_;
}

std::string MarkPath(const std::string& folder, const ConnectorContext& context) {
  return fmt::format("{}/{}{}-{}", folder, kMarkPrefix, context.job_id, context.operator_id);
}

void MakeMark(FileSystem& files, const std::string& mark) {
  if (!IsInObjectStore(mark)) files.Create(mark)->Close();
}

void CopyDraft(FileSystem& files, const std::string& draft, uint64_t size, FileWriter& to) {
  const std::unique_ptr<FileReader> from = files.Open(draft, 0);
  for (std::string bytes(kBufferBytes, 0); size > 0;) {
    const size_t count = from->Read(bytes.data(), std::min<uint64_t>(size, bytes.size()));
    if (count == 0) throw Error(Fault::kEnvironment, fmt::format("{} is shorter than it was at the checkpoint", draft));
    to.Write({bytes.data(), count});
    size -= count;
  }
}

// The prefix is copied, because a writer that wakes from a pause could add to the draft itself.
void PublishPrefix(FileSystem& files, const std::string& path, uint64_t size, PartNames& names) {
  CheckAllowed(path, PathUse::kWrite);  // A savepoint that names it may be of a script's own making.
  const std::string draft = DraftPath(path);
  if (!files.Stat(draft)) return;
  const std::string copy = DraftPath(fmt::format("{}/{}", FolderOf(path), names.Next()));
  const std::unique_ptr<FileWriter> to = files.Create(copy);
  CopyDraft(files, draft, size, *to);
  to->Close();
  files.Rename(copy, path);
}

PartWriter::PartWriter(FileSystem& files, std::string path, const Format& format, size_t memory_bytes,
                       Lifetime lifetime)
    : files_(files),
      path_(std::move(path)),
      encoder_(MakeFileEncoder(format, memory_bytes)),
      may_stay_open_(lifetime == Lifetime::kManyCheckpoints && !encoder_->HasFooter()) {}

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

bool PartWriter::has_pieces() const { return was_synced_ && IsInObjectStore(path_); }

size_t PartWriter::HeldBytes() const {
  constexpr size_t kOwnBytes = 2 << 10;
  return kOwnBytes + buffer_.capacity() + encoder_->HeldBytes() + (draft_ != nullptr ? draft_->HeldBytes() : 0);
}

void PartWriter::MakeDraft() {
  if (draft_ != nullptr) return;
  CheckAllowed(path_, PathUse::kWrite);  // A partition's folder may be a link.
  const bool needs_pieces = may_stay_open_ && IsInObjectStore(path_);
  draft_ = needs_pieces ? CreateDraftWithPieces(files_, path_) : files_.Create(DraftPath(path_));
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
  if (!may_stay_open_) return false;
  Spill();
  was_synced_ = draft_->Sync();
  return was_synced_;
}

void PartWriter::Flush() {
  MakeDraft();
  draft_->Write(buffer_.view());
  written_ += buffer_.size();
  buffer_ = {};
}

}  // namespace millrace::connectors
