// libFuzzer's entry point. MILLRACE_FUZZ names the target: one of those in tools/fuzz.py. Any input may be
// refused, but only with an Error that does not blame Millrace itself.

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "connectors/formats/file_codec.h"
#include "connectors/options/options.h"
#include "core/data/batch_checks.h"
#include "core/error.h"
#include "planner/sql_session.h"
#include "tests/fuzz/logs.h"

namespace millrace {
namespace {

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "fuzz: %s\n", what);
  std::abort();
}

void Tolerate(const std::function<void()>& action) try { action(); } catch (const Error& error) {
  Require(error.fault() != Fault::kInternal, error.what());
}

void Plan(std::string_view script) {
  SqlSession session({});
  session.libraries().allowed = false;
  for (const ScriptStatement& statement : SplitScript(script)) Tolerate([&] { session.Execute(statement.text); });
}

// The columns of the table from which tools/fuzz.py writes its samples.
std::vector<Field> Columns(std::string_view format) {
  std::vector<Field> columns{{"flag", Type::Boolean()},
                             {"tiny", Type::TinyInt()},
                             {"big", Type::BigInt()},
                             {"ratio", Type::Double()},
                             {"price", Type::Decimal(10, 2)},
                             {"name", Type::String()},
                             {"blob", Type::Bytes()},
                             {"born", Type::Date()},
                             {"alarm", Type::Time(0)},
                             {"seen", Type::Timestamp(3)},
                             {"tags", Type::Array(Type::String())},
                             {"point", Type::Row({{"x", Type::Int()}, {"y", Type::Float()}})}};
  if (format != "csv") columns.push_back({"counts", Type::Map(Type::String(), Type::Array(Type::Int()))});
  return columns;
}

// Copying touches every value, so a column that is torn shows.
void Inspect(const ChangeBatch& batch, const connectors::Projection& projection) {
  if (batch.rows > 0) CheckBatch(batch, TypesOf(projection.columns));
  Buffer bytes;
  SerializeBatch(Concatenate(std::vector{batch, batch}), bytes);
}

// The input's length chooses the options, and the columns that are read.
connectors::Format FormatFor(const std::string& name, std::string_view input) {
  OptionMap values{{"format", name}};
  if (name != "avro" && input.size() % 2 == 0) values[name + ".ignore-parse-errors"] = "true";
  if (name == "csv" && input.size() % 5 == 0) values["csv.escape-character"] = "\\";
  connectors::Options options(values, connectors::Role::kSource);
  return ReadFormat(options, "format", Columns(name));
}

connectors::Projection ProjectionFor(const connectors::Format& format, std::string_view input) {
  const size_t step = input.size() % 3 == 0 ? 2 : 1;
  connectors::Projection projection;
  for (size_t i = 0; i < format.columns.size(); i += step) projection.columns.push_back(format.columns[i]);
  return projection;
}

// A decoder predicts a message by the one before, so the input comes more than once.
std::vector<connectors::Message> MessagesOf(std::string_view input) {
  return {input, input.substr(0, input.find('\n')), input};
}

// The fast JSON reader must take only what the general reader takes, and give the same values.
void CompareJsonReaders(std::string_view input) {
  connectors::Format format = FormatFor("json", input);
  const connectors::Projection projection = ProjectionFor(format, input);
  const connectors::Decoded fast = MakeDecoder(format, projection)->Decode(MessagesOf(input));
  std::get<connectors::JsonOptions>(format.options).tries_plain_reader = false;
  const connectors::Decoded general = MakeDecoder(format, projection)->Decode(MessagesOf(input));
  Require(fast.ends == general.ends && fast.BadRecords() == general.BadRecords(),
          "the readers take different messages");
  for (size_t column = 0; column < projection.columns.size(); ++column) {
    for (size_t row = 0; row < fast.changes.rows; ++row) {
      Require(SameValue(*fast.changes.columns[column], row, *general.changes.columns[column], row),
              "the readers give different values");
    }
  }
}

// The input is read as a message and as a file.
void Decode(const std::string& name, std::string_view input) {
  const connectors::Format format = FormatFor(name, input);
  const connectors::Projection projection = ProjectionFor(format, input);
  Tolerate([&] { Inspect(MakeDecoder(format, projection)->Decode(MessagesOf(input)).changes, projection); });

  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
  LocalFileSystem().Create(path)->Write(input);
  Tolerate([&] {
    const auto decoder = MakeFileDecoder(format, projection, {LocalFileSystem(), path}, {});
    for (connectors::FileRows rows; !rows.finished;) {
      rows = decoder->Read(7);
      Inspect(rows.changes, projection);
    }
  });
}

void ReadLog(const std::string& format, std::string_view input) {
  const connectors::Projection projection{{{"id", Type::Int()},
                                           {"name", Type::String()},
                                           {"price", Type::Decimal(10, 2)},
                                           {"seen", Type::Timestamp(3)},
                                           {"body", Type::String()},
                                           {"ratio", Type::Double()}}};
  Tolerate([&] { Inspect(DecodeLog(format, input, projection.columns), projection); });
}

}  // namespace
}  // namespace millrace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string target = std::getenv("MILLRACE_FUZZ") != nullptr ? std::getenv("MILLRACE_FUZZ") : "sql";
  if (target == "sql") {
    millrace::Plan({data, size});
  } else if (target == "json-readers") {
    millrace::CompareJsonReaders({data, size});
  } else if (target == "pgoutput" || target == "binlog") {
    millrace::ReadLog(target, {data, size});
  } else {
    millrace::Decode(target, {data, size});
  }
  return 0;
}
