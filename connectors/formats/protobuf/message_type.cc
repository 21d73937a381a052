#include "connectors/formats/protobuf/message_type.h"

#include <fmt/format.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>

#include "connectors/formats/protobuf/protobuf.h"
#include "core/error.h"
#include "io/confinement.h"
#include "io/file.h"

namespace millrace::connectors {
namespace protobuf {
namespace {

using FieldType = gpb::FieldDescriptor;

class FirstProblem final : public gpb::compiler::MultiFileErrorCollector, public gpb::DescriptorPool::ErrorCollector {
 public:
  void RecordError(std::string_view file, int line, int, std::string_view message) override {
    if (text.empty() && line >= 0) text = fmt::format("{}, line {}: {}", file, line + 1, message);
  }
  void RecordError(std::string_view file, std::string_view, const gpb::Message*, ErrorLocation,
                   std::string_view message) override {
    if (text.empty()) text = fmt::format("{}: {}", file, message);
  }

  std::string text;
};

// An import is looked for in each folder above the schema, so it can name any file. One that is not allowed is not
// found.
class ConfinedTree final : public gpb::compiler::DiskSourceTree {
 public:
  gpb::io::ZeroCopyInputStream* Open(std::string_view name) override {
    std::string path;
    return VirtualFileToDiskFile(name, &path) && IsAllowed(path, PathUse::kRead) ? DiskSourceTree::Open(name) : nullptr;
  }
  std::string GetLastErrorMessage() override { return "it is missing, or scripts may not read it"; }
};

// Builds files into a pool, each after those that it imports. Google's well-known types need not be at hand.
class Loader {
 public:
  explicit Loader(gpb::DescriptorPool& pool) : pool_(pool) {}

  void LoadSource(const std::string& path) {
    ConfinedTree tree;
    for (std::string_view folder = FolderOf(path); !folder.empty(); folder = FolderOf(folder)) {
      tree.MapPath("", std::string(folder));
    }
    gpb::compiler::SourceTreeDescriptorDatabase database(&tree);
    database.RecordErrorsTo(&problem_);
    Load(std::string(FileName(path)), database);
  }

  void LoadSet(const std::string& path) {
    gpb::FileDescriptorSet set;
    if (!set.ParseFromString(LocalFileSystem().ReadAll(path)) || set.file().empty()) {
      throw Error(Fault::kEnvironment, fmt::format("{} is not a descriptor set", path),
                  "make one with `protoc --include_imports --descriptor_set_out`, or name a .proto file");
    }
    gpb::SimpleDescriptorDatabase database;
    for (const gpb::FileDescriptorProto& file : set.file()) database.Add(file);
    for (const gpb::FileDescriptorProto& file : set.file()) Load(file.name(), database);
  }

  std::vector<const gpb::FileDescriptor*> files;

 private:
  void Load(const std::string& name, gpb::DescriptorDatabase& database) {
    if (!begun_.insert(name).second) return;
    gpb::FileDescriptorProto file;
    if (!database.FindFileByName(name, &file)) {
      const gpb::FileDescriptor* known =
          name.starts_with("google/") ? gpb::DescriptorPool::generated_pool()->FindFileByName(name) : nullptr;
      if (known == nullptr) Fail(name);
      known->CopyTo(&file);
    }
    for (const std::string& dependency : file.dependency()) Load(dependency, database);
    files.push_back(pool_.BuildFileCollectingErrors(file, &problem_));
    if (files.back() == nullptr) Fail(name);
  }

  [[noreturn]] void Fail(const std::string& name) const {
    throw Error(Fault::kEnvironment, fmt::format("cannot load the protobuf schema: {}",
                                                 problem_.text.empty() ? name + " is missing" : problem_.text));
  }

  gpb::DescriptorPool& pool_;
  FirstProblem problem_;
  std::set<std::string> begun_;
};

// A Java class is PACKAGE.Message or PACKAGE.Outer$Message, where the package need not be that of the file. So names
// are matched from their ends, by the most parts that some message has.
const gpb::Descriptor* FindMessage(const std::vector<const gpb::FileDescriptor*>& files, std::string name) {
  std::replace(name.begin(), name.end(), '$', '.');
  for (const bool in_package : {true, false}) {
    for (size_t start = 0; start <= name.size(); start = std::min(name.find('.', start), name.size()) + 1) {
      for (auto file = files.rbegin(); file != files.rend(); ++file) {
        const std::string package((*file)->package());
        const std::string& java = (*file)->options().java_package();
        if (in_package && !name.starts_with((java.empty() ? package : java) + ".") &&
            !name.starts_with(package + ".")) {
          continue;
        }
        const gpb::Descriptor* found =
            (*file)->pool()->FindMessageTypeByName((package.empty() ? "" : package + ".") + name.substr(start));
        if (found != nullptr) return found;
      }
    }
  }
  return nullptr;
}

bool Holds(const FieldType& field, const Type& type) {
  switch (field.cpp_type()) {
    case FieldType::CPPTYPE_INT32:
    case FieldType::CPPTYPE_UINT32:
      return type.kind() == TypeKind::kInt || type.kind() == TypeKind::kBigInt;
    case FieldType::CPPTYPE_INT64:
    case FieldType::CPPTYPE_UINT64:
      return type.kind() == TypeKind::kBigInt;
    case FieldType::CPPTYPE_FLOAT:
      return type.kind() == TypeKind::kFloat;
    case FieldType::CPPTYPE_DOUBLE:
      return type.kind() == TypeKind::kDouble;
    case FieldType::CPPTYPE_BOOL:
      return type.kind() == TypeKind::kBoolean;
    case FieldType::CPPTYPE_ENUM:
      return type.IsString() || type.IsInteger();
    case FieldType::CPPTYPE_STRING:
      return field.type() == FieldType::TYPE_BYTES ? type.IsBinary() : type.IsString();
    default:
      if (type.IsTimestamp()) return field.message_type()->full_name() == "google.protobuf.Timestamp";
      return type.kind() == (field.is_map() ? TypeKind::kMap : TypeKind::kRow);
  }
}

std::vector<Binding> BindFields(const gpb::Descriptor& message, std::span<const Field> columns,
                                const std::string& parent);

Binding BindField(const FieldType& field, const Type& type, const std::string& path) {
  const bool is_list = field.is_repeated() && !field.is_map();
  const bool is_array = type.kind() == TypeKind::kArray;
  Binding binding{&field, is_array ? type.child(0) : type, path};
  if (is_list != is_array || !Holds(field, binding.type)) {
    throw Error(Fault::kQuery, fmt::format("column {} of type {} is incompatible with the protobuf field {}, a {}{}",
                                           QuoteIdentifier(path), type.ToString(), field.full_name(),
                                           is_list ? "repeated " : "", field.is_map() ? "map" : field.type_name()));
  }
  if (field.is_map()) {
    binding.children = {BindField(*field.message_type()->map_key(), type.child(0), path),
                        BindField(*field.message_type()->map_value(), type.child(1), path)};
  } else if (binding.type.kind() == TypeKind::kRow) {
    binding.children = BindFields(*field.message_type(), binding.type.children(), path + ".");
  }
  return binding;
}

std::vector<Binding> BindFields(const gpb::Descriptor& message, std::span<const Field> columns,
                                const std::string& parent) {
  std::vector<Binding> bindings;
  for (const Field& column : columns) {
    const FieldType* field = message.FindFieldByName(column.name);
    if (field == nullptr) {
      std::vector<std::string> names;
      for (int i = 0; i < message.field_count(); ++i) names.emplace_back(message.field(i)->name());
      throw Error(Fault::kQuery,
                  fmt::format("the protobuf message {} has no field for column {}", message.full_name(),
                              QuoteIdentifier(parent + column.name)),
                  SuggestName(column.name, names));
    }
    bindings.push_back(BindField(*field, column.type, parent + column.name));
  }
  return bindings;
}

}  // namespace

MessageType::MessageType(const std::string& path, const std::string& name) {
  Loader loader(pool_);
  if (path.ends_with(".proto")) {
    loader.LoadSource(path);
  } else {
    loader.LoadSet(path);
  }
  descriptor_ = FindMessage(loader.files, name);
  if (descriptor_ == nullptr) throw Error(Fault::kQuery, fmt::format("{} has no message {}", path, Sample(name)));
  prototype_ = factory_.GetPrototype(descriptor_);
}

std::vector<Binding> MessageType::Bind(std::span<const Field> columns) const {
  return BindFields(*descriptor_, columns, "");
}

}  // namespace protobuf

ProtobufOptions ReadProtobufOptions(Options& options, const Format& format) {
  const std::string& prefix = format.prefix;
  const std::string name = options.Required(prefix + "message-class-name");
  const std::optional<std::string> path = options.FileToRead(prefix + "schema-file");
  if (!path) {
    throw Error(Fault::kUnsupported, "Millrace does not load the Java class of a protobuf message",
                fmt::format("set '{}schema-file' to the .proto file, or to a descriptor set", prefix));
  }
  ProtobufOptions protobuf{.type = std::make_shared<const protobuf::MessageType>(LocalPath(*path), name),
                           .ignore_parse_errors = options.Bool(prefix + "ignore-parse-errors"),
                           .reads_defaults = options.Bool(prefix + "read-default-values"),
                           .null_string = options.Text(prefix + "write-null-string-literal").value_or("")};
  protobuf.type->Bind(format.columns);
  return protobuf;
}

}  // namespace millrace::connectors
