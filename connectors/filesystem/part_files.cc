#include "connectors/filesystem/part_files.h"

#include <fmt/core.h>

#include "connectors/filesystem/paths.h"
#include "core/log.h"
#include "core/number_text.h"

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

std::string DraftPath(std::string_view path) {
  return fmt::format("{}/.{}{}", FolderOf(path), FileName(path), kDraftSuffix);
}

PartWriter::PartWriter(FileSystem& files, std::string path, const Format& format)
    : files_(files),
      path_(std::move(path)),
      encoder_(MakeFileEncoder(format)),
      draft_(files.Create(DraftPath(path_))) {}

PartWriter::~PartWriter() {
  if (draft_ == nullptr) return;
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

void PartWriter::Close() {
  encoder_->Finish(buffer_);
  Flush();
  draft_->Close();
  draft_.reset();
}

void PartWriter::Flush() {
  draft_->Write(buffer_.view());
  written_ += buffer_.size();
  buffer_.Clear();
}

}  // namespace millrace::connectors
