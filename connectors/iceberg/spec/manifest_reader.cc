#include "connectors/formats/avro/container.h"
#include "connectors/iceberg/spec/manifests.h"
#include "connectors/iceberg/spec/values.h"

namespace millrace::connectors::iceberg {
namespace {

// A value of any Avro type. Writers differ in which fields they have, so those are looked up by name.
struct Datum {
  // A field that the record lacks is NULL.
  const Datum& operator[](std::string_view name) const {
    static const Datum kAbsent;
    for (size_t i = 0; type != nullptr && type->kind == avro::Kind::kRecord && i < items.size(); ++i) {
      if (type->members[i].name == name) return items[i];
    }
    return kAbsent;
  }

  bool IsNull() const { return type == nullptr; }
  const Datum& Required(std::string_view name) const {
    if ((*this)[name].IsNull()) avro::Input::Fail(fmt::format("a record lacks its {}", name));
    return (*this)[name];
  }
  int64_t NumberOr(int64_t fallback) const { return IsNull() ? fallback : number; }
  std::optional<std::string> Text() const { return IsNull() ? std::nullopt : std::optional<std::string>(bytes); }

  const avro::Node* type = nullptr;
  int64_t number = 0;
  std::string_view bytes;  // Also those of a float. They last as long as the record's block.
  std::vector<Datum> items;
};

class DatumReader {
 public:
  DatumReader(avro::Input& in, std::span<const std::string_view> skipped, size_t most_bytes)
      : in_(in), skipped_(skipped), items_left_(most_bytes / sizeof(Datum)) {}

  Datum Read(const avro::Node& type, int depth = 0) {
    using enum avro::Kind;
    if (depth > avro::kMaxDepth || items_left_-- == 0) avro::Input::Fail("a record is absurdly large");
    Datum datum{.type = &type};
    switch (type.kind) {
      case kNull:
        return {};
      case kUnion:
        return Read(*type.members[in_.Choice(type.members.size())].type, depth + 1);
      case kBoolean:
        datum.number = in_.Fixed<uint8_t>();
        break;
      case kInt:
      case kLong:
        datum.number = in_.Long();
        break;
      case kFloat:
      case kDouble:
      case kFixed:
        datum.bytes = in_.Take(type.kind == kFixed ? type.size : type.kind == kFloat ? sizeof(float) : sizeof(double));
        break;
      case kBytes:
      case kString:
        datum.bytes = in_.Bytes();
        break;
      case kRecord:
        for (const avro::Member& field : type.members) {
          const bool is_skipped = depth < 2 && std::ranges::count(skipped_, field.name) > 0;
          if (is_skipped) in_.Skip(*field.type);
          datum.items.push_back(is_skipped ? Datum() : Read(*field.type, depth + 1));
        }
        break;
      case kArray:
        while (uint64_t count = in_.Block(type)) {
          for (; count > 0; --count) datum.items.push_back(Read(type.item(), depth + 1));
        }
        break;
      default:
        in_.Skip(type);
    }
    return datum;
  }

 private:
  avro::Input& in_;
  const std::span<const std::string_view> skipped_;
  size_t items_left_;
};

void ForEachDatum(const ReadContext& context, const std::string& path, std::span<const std::string_view> skipped,
                  const std::function<void(const Datum&)>& visit) try {
  avro::ForEachRecord(InputFile(context.files, path), context.max_record_bytes,
                      [&](const avro::Node& type, avro::Input& in) {
                        visit(DatumReader(in, skipped, context.max_record_bytes).Read(type));
                      });
} catch (const Error& error) {
  if (std::string_view(error.what()).find(FileName(path)) != std::string_view::npos) throw;
  throw error.Within(path);
}

Manifest ManifestOf(const Datum& record) {
  Manifest manifest{.path = *record.Required("manifest_path").Text(),
                    .bytes = record["manifest_length"].number,
                    .spec_id = static_cast<int32_t>(record["partition_spec_id"].number),
                    .has_deletes = record["content"].number != 0,
                    .sequence = record["sequence_number"].number,
                    .least_sequence = record["min_sequence_number"].number,
                    .snapshot = record["added_snapshot_id"].number};
  for (size_t status = 0; const std::string name : {"existing", "added", "deleted"}) {
    // Older writers have another name for it.
    const Datum& files =
        record[name + "_files_count"].IsNull() ? record[name + "_data_files_count"] : record[name + "_files_count"];
    manifest.has_counts &= !files.IsNull() && !record[name + "_rows_count"].IsNull();
    manifest.files[status] = files.number;
    manifest.rows[status++] = record[name + "_rows_count"].number;
  }
  for (const Datum& field : record["partitions"].items) {
    const Datum& nans = field["contains_nan"];
    manifest.summaries.push_back({field["contains_null"].NumberOr(1) != 0,
                                  nans.IsNull() ? std::nullopt : std::optional(nans.number != 0),
                                  field["lower_bound"].Text(), field["upper_bound"].Text()});
  }
  return manifest;
}

// Values get the form of today's type, so that equal partitions have equal bytes.
std::string PartitionOf(const Datum& record, const PartitionSpec& spec) {
  if (record.items.size() != spec.fields.size()) avro::Input::Fail("a partition has other fields than its spec");
  Buffer partition;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const Datum& datum = record.items[i];
    const Type type = spec.fields[i].transform.ResultType(spec.fields[i].source_type);
    const avro::Kind kind = datum.IsNull() ? avro::Kind::kNull : datum.type->kind;
    Buffer value;
    if (kind == avro::Kind::kBoolean) {
      value.AppendFixed<uint8_t>(datum.number != 0);
    } else if (kind == avro::Kind::kInt && type.kind() != TypeKind::kBigInt) {
      value.AppendFixed(static_cast<int32_t>(datum.number));
    } else if (kind == avro::Kind::kInt || kind == avro::Kind::kLong) {
      value.AppendFixed(datum.number);
    } else if (kind == avro::Kind::kFloat && type.kind() == TypeKind::kDouble) {
      value.AppendFixed<double>(ByteReader(datum.bytes).ReadFixed<float>());
    } else if (type.kind() == TypeKind::kDecimal) {
      AppendDecimalBytes(DecimalIn(datum.bytes).value_or(0), value);
    } else {
      value.Append(datum.bytes);
    }
    AppendPartitionValue(datum.IsNull() ? std::nullopt : std::optional(value.view()), partition);
  }
  return std::string(partition.view());
}

ContentFile FileOf(const Datum& record, const PartitionSpec& spec) {
  ContentFile file;
  const int64_t content = record["content"].number;
  file.set_path(record.Required("file_path").bytes);
  file.set_format(record.Required("file_format").bytes);
  file.set_spec_id(spec.id);
  file.set_partition(PartitionOf(record["partition"], spec));
  file.set_rows(record.Required("record_count").number);
  file.set_bytes(record.Required("file_size_in_bytes").number);
  if (content < 0 || content > ContentFile::EQUALITY_DELETES || file.rows() < 0 || file.bytes() < 0) {
    avro::Input::Fail("a file has an unknown content, or a negative size");
  }
  file.set_content(static_cast<ContentFile::Content>(content));
  const auto counts = [&](std::string_view name, auto& map) {
    for (const Datum& pair : record[name].items) map[static_cast<int32_t>(pair["key"].number)] = pair["value"].number;
  };
  counts("column_sizes", *file.mutable_column_sizes());
  counts("value_counts", *file.mutable_value_counts());
  counts("null_value_counts", *file.mutable_null_counts());
  counts("nan_value_counts", *file.mutable_nan_counts());
  const auto bounds = [&](std::string_view name, auto& map) {
    for (const Datum& pair : record[name].items) map[static_cast<int32_t>(pair["key"].number)] = pair["value"].bytes;
  };
  bounds("lower_bounds", *file.mutable_lower_bounds());
  bounds("upper_bounds", *file.mutable_upper_bounds());
  for (const Datum& offset : record["split_offsets"].items) file.add_split_offsets(offset.number);
  for (const Datum& id : record["equality_ids"].items) file.add_equality_ids(static_cast<int32_t>(id.number));
  if (!record["sort_order_id"].IsNull()) file.set_sort_order_id(static_cast<int32_t>(record["sort_order_id"].number));
  if (const auto key = record["key_metadata"].Text()) file.set_key_metadata(*key);
  if (const auto path = record["referenced_data_file"].Text()) file.set_referenced_file(*path);
  file.set_vector_offset(record["content_offset"].number);
  file.set_vector_bytes(record["content_size_in_bytes"].number);
  return file;
}

[[noreturn]] void RejectShortFile(const std::string& path) {
  throw Error(Fault::kData, fmt::format("{}: the file is damaged: it has other entries than the table says", path));
}

}  // namespace

// An Avro file that is cut between two blocks looks whole, so its entries are counted.
std::vector<Manifest> ReadManifestList(const ReadContext& context, const Snapshot& snapshot) {
  std::vector<Manifest> manifests;
  ForEachDatum(context, snapshot.manifest_list, {},
               [&](const Datum& record) { manifests.push_back(ManifestOf(record)); });
  const auto total = snapshot.summary.find("total-data-files");
  if (manifests.empty() && total != snapshot.summary.end() && total->second != "0")
    RejectShortFile(snapshot.manifest_list);
  return manifests;
}

void ReadManifest(const ReadContext& context, const TableMetadata& table, const Manifest& manifest,
                  Statistics statistics, const std::function<void(ManifestEntry&)>& visit) {
  static constexpr std::string_view kStatistics[] = {"lower_bounds", "upper_bounds",      "column_sizes",
                                                     "value_counts", "null_value_counts", "nan_value_counts",
                                                     "split_offsets"};
  std::span<const std::string_view> skipped;
  if (statistics == Statistics::kOmitted) skipped = std::span(kStatistics).subspan(manifest.has_deletes ? 2 : 0);
  const PartitionSpec& spec = table.SpecOf(manifest.spec_id);
  std::array<int64_t, 3> counts{};
  ForEachDatum(context, manifest.path, skipped, [&](const Datum& record) {
    const int64_t status = record.Required("status").number;
    if (status < 0 || status > ManifestEntry::kDeleted) avro::Input::Fail("an entry has an unknown status");
    ++counts[status];
    ManifestEntry entry{.status = static_cast<ManifestEntry::Status>(status),
                        .snapshot = record["snapshot_id"].NumberOr(manifest.snapshot),
                        .sequence = record["sequence_number"].NumberOr(manifest.sequence),
                        .file_sequence = record["file_sequence_number"].NumberOr(manifest.sequence),
                        .file = FileOf(record.Required("data_file"), spec)};
    if ((entry.file.content() != ContentFile::DATA) != manifest.has_deletes)
      avro::Input::Fail("it mixes data and deletes");
    visit(entry);
  });
  if (manifest.has_counts && counts != manifest.files) RejectShortFile(manifest.path);
}

}  // namespace millrace::connectors::iceberg
