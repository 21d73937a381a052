#pragma once

#include "connectors/formats/file_codec.h"
#include "connectors/iceberg/catalogs/table.h"

namespace millrace::connectors::iceberg {

struct WriteOptions {
  static WriteOptions Read(Options& options);

  // The table's properties count where these are not set.
  std::optional<int64_t> file_bytes;
  std::optional<std::string> compression;
  OptionMap snapshot_properties;
  bool shuffles_by_partition = false;
  std::optional<bool> compacts;
};

// Every file that Millrace writes has a name that begins so.
inline constexpr std::string_view kOwnPrefix = "millrace-";
inline bool IsOwnFile(const ContentFile& file) { return FileName(file.path()).starts_with(kOwnPrefix); }

// One Parquet file of a partition that is being written. The file is made only once there are bytes for it, so that a
// partition with few rows takes no descriptor. Unless it was closed, it is removed with its writer.
class ContentWriter {
 public:
  // What the files of one kind share.
  struct Layout {
    Layout(const TableMetadata& table, const WriteOptions& options, std::vector<SchemaField> fields,
           size_t memory_bytes);

    std::vector<SchemaField> fields;
    Format format;
    size_t memory_bytes;
    int64_t file_bytes;
  };

  // The table and the layout must outlive it. The file's name begins with kOwnPrefix and the label.
  ContentWriter(Table& table, const Layout& layout, int32_t spec_id, const std::string& partition,
                std::string_view label);
  ContentWriter(const ContentWriter&) = delete;
  ~ContentWriter();

  const ContentFile& file() const { return file_; }
  bool IsFull() const { return file_.bytes() >= layout_.file_bytes; }
  size_t HeldBytes() const;

  // The batch has the layout's fields, in their SQL types.
  void Write(const ChangeBatch& batch);
  ContentFile Close();

 private:
  struct Bounds {
    std::optional<std::string> least;
    std::optional<std::string> greatest;
    int64_t nulls = 0;
  };

  void Measure(const Column& column, Bounds& bounds);
  void Flush();

  Table& table_;
  const Layout& layout_;
  ContentFile file_;
  const std::unique_ptr<FileEncoder> encoder_;
  std::unique_ptr<FileWriter> out_;
  Buffer pending_;
  std::vector<Bounds> bounds_;
};

// Writes files of position deletes. `positions` is by the paths of data files of the one partition.
void WritePositionDeletes(Table& table, const WriteOptions& options, int32_t spec_id, const std::string& partition,
                          std::map<std::string, std::vector<int64_t>> positions, std::vector<ContentFile>& written);

}  // namespace millrace::connectors::iceberg
