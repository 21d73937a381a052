#include <gmock/gmock.h>

#include <random>

#include "connectors/formats/avro/schema.h"
#include "connectors/formats/file_codec.h"
#include "io/directories.h"
#include "tests/unit/connectors/samples.h"

namespace millrace::connectors {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

Decoded DecodeOne(Decoder& decoder, const std::string& message) {
  const Message view = message;
  return decoder.Decode({&view, 1});
}

std::string Mutated(std::string text, std::string_view alphabet, std::mt19937& random) {
  for (int edits = static_cast<int>(random() % 3); edits > 0; --edits) {
    const size_t at = 1 + random() % (text.size() - 2);
    text.replace(at, random() % 2, random() % 2, alphabet[random() % alphabet.size()]);
  }
  return text;
}

// An object inside an array takes the general path, and a bare one the plain reader if that will have it.
TEST(Json, ThePlainReaderAgreesWithTheGeneralOne) {
  const Type inner = Type::Row({{"x", Type::Int()}, {"a_name_of_more_than_sixteen_bytes", Type::String()}});
  const std::vector<Field> columns{{"n", Type::BigInt()},
                                   {"s", Type::String()},
                                   {"t", Type::Timestamp(3)},
                                   {"b", Type::Boolean()},
                                   {"d", Type::Decimal(5, 2)},
                                   {"r", inner},
                                   {"a", Type::Array(Type::Double())},
                                   {"m", Type::Map(Type::String(), Type::Int())}};
  const std::string sample =
      R"({"n":-922337203685477580,"s":"a\u00e5\"é","t":"2024-02-29 23:59:59.12","b":true,"d":1.5,"skip":[{"q":null},-1e3],)"
      R"("r":{"x":214748364,"a_name_of_more_than_sixteen_bytes":"y"}, "a":[1,null],"m":{"k":1,"j":null},"n1":null})";
  for (const char* tolerant : {"false", "true"}) {
    const Format format = FormatOf(columns, {{"format", "json"}, {"json.ignore-parse-errors", tolerant}});
    const std::unique_ptr<Decoder> plain = MakeDecoder(format, {columns});
    const std::unique_ptr<Decoder> general = MakeDecoder(format, {columns});
    std::mt19937 random(1);
    size_t accepted = 0;
    for (int round = 0; round < 10'000; ++round) {
      const std::string message = Mutated(sample, "\"\\:,.-089eTnk \t\x01\xC3\0"s, random);
      const Decoded bare = DecodeOne(*plain, message);
      const Decoded wrapped = DecodeOne(*general, "[" + message + "]");
      // Only the general decoder repairs a message, and it does so differently inside an array.
      if (wrapped.changes.rows == 0 && bare.changes.rows == 1 && message.find_first_of("\t\x01\0"s) != message.npos)
        continue;
      ASSERT_EQ(Encoded(bare.changes), Encoded(wrapped.changes)) << message;
      ASSERT_EQ(bare.tolerated, wrapped.tolerated) << message;
      accepted += bare.changes.rows;
    }
    EXPECT_GT(accepted, 3000);
  }
}

// Each `{}` makes a row of 800 bytes.
std::vector<Field> HundredColumns() {
  std::vector<Field> columns;
  for (int i = 0; i < 100; ++i) columns.push_back({"c" + std::to_string(i), Type::BigInt()});
  return columns;
}

std::string EmptyObjects(size_t count) {
  std::string array = "[{}";
  for (size_t i = 1; i < count; ++i) array += ",{}";
  return array + "]";
}

TEST(Json, ElementsThatDecodePastTheLimitAreRejectedEvenIfErrorsAreIgnored) {
  const std::vector<Field> columns{{"a", Type::Array(Type::Row(HundredColumns()))}};
  const Format format = FormatOf(columns, {{"format", "json"}, {"json.ignore-parse-errors", "true"}});
  const auto decoder = MakeDecoder(format, {.columns = columns, .max_record_bytes = 1 << 20});
  const Decoded decoded = DecodeOne(*decoder, R"({"a":)" + EmptyObjects(5000) + "}");
  ASSERT_EQ(decoded.rejected.size(), 1);
  EXPECT_THAT(decoded.rejected[0].error.what(), HasSubstr("take more than 2 MiB"));
  EXPECT_EQ(DecodeOne(*decoder, R"({"a":)" + EmptyObjects(2000) + "}").changes.rows, 1);
}

TEST(Lines, ADecoderThatStopsAtAFullBatchResumesAtTheNextLine) {
  constexpr size_t kLines = 60;
  constexpr size_t kRowsPerLine = 500;
  const TemporaryDirectory folder;
  const std::string path = folder.path() + "/arrays";
  std::string text;
  for (size_t line = 0; line < kLines; ++line) text += EmptyObjects(kRowsPerLine) + "\n";
  LocalFileSystem().CreateIfAbsent(path, text);
  const Projection projection{.columns = HundredColumns(), .stops_when_full = true};
  const Format format = FormatOf(projection.columns, {{"format", "json"}});
  FilePosition position;
  size_t rows = 0;
  for (bool finished = false; !finished;) {
    const auto decoder = MakeFileDecoder(format, projection, {LocalFileSystem(), path}, position);
    const FileRows read = decoder->Read(kBatchRows);
    EXPECT_LT(read.changes.rows, kLines * kRowsPerLine / 4);
    rows += read.changes.rows;
    position = decoder->position();
    ASSERT_EQ(position.records * kRowsPerLine, rows);
    finished = read.finished;
  }
  EXPECT_EQ(rows, kLines * kRowsPerLine);
}

TEST(Json, NestingPastTheLimitIsAnError) {
  const std::vector<Field> columns{{"n", Type::Int()}};
  const auto decoder = MakeDecoder(FormatOf(columns, {{"format", "json"}}), {columns});
  const Decoded decoded = DecodeOne(*decoder, R"({"x":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}");
  ASSERT_EQ(decoded.rejected.size(), 1);
  EXPECT_THAT(decoded.rejected[0].error.what(), HasSubstr("levels deep"));
}

std::string AvroRejection(const std::string& type, const std::string& message) {
  const std::string schema = R"({"type":"record","name":"r","fields":[{"name":"f","type":)" + type + "}]}";
  const auto decoder = MakeDecoder(FormatOf({}, {{"format", "avro"}, {"avro.schema", schema}}), {});
  const Decoded decoded = DecodeOne(*decoder, message);
  return decoded.rejected.empty() ? "accepted" : decoded.rejected[0].error.what();
}

TEST(Avro, AbsurdLengthsAreErrors) {
  const std::string huge = "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
  EXPECT_THAT(AvroRejection(R"("string")", huge), HasSubstr("ends too early"));
  EXPECT_THAT(AvroRejection(R"("bytes")", "\x01"), HasSubstr("ends too early"));
  EXPECT_THAT(AvroRejection(R"({"type":"array","items":"null"})", huge), HasSubstr("absurd length"));
  EXPECT_THAT(AvroRejection(R"({"type":"map","values":"int"})", huge), HasSubstr("absurd length"));
  EXPECT_THAT(AvroRejection(R"("long")", std::string(11, '\x80')), HasSubstr("longer than 64 bits"));
  EXPECT_THAT(AvroRejection(R"(["null","r"])", std::string(100'000, '\x02')), HasSubstr("nests too deep"));
  EXPECT_THAT(AvroRejection(R"("int")", "\x02\x02"), HasSubstr("left over"));
  EXPECT_EQ(AvroRejection(R"({"type":"array","items":"null"})", "\x06\x00"s), "accepted");
}

TEST(Avro, ASchemaMayUseTheTypesOfEarlierOnes) {
  const std::string earlier = R"({"type":"enum","name":"a.colour","symbols":["RED"]})";
  const std::string text =
      R"({"type":"record","name":"r","namespace":"a","fields":[{"name":"c","type":["colour","null"]}]})";
  EXPECT_EQ(avro::Schema::Parse(text, {&earlier, 1}).Columns(), (std::vector<Field>{{"c", Type::String()}}));
  EXPECT_THAT(ErrorOf([&] { avro::Schema::Parse(text); }), HasSubstr("does not define the type 'colour'"));
}

TEST(Avro, ADamagedMessageLeavesItsNeighboursWhole) {
  const std::vector<Field> columns{
      {"r", Type::Row({{"a", Type::Array(Type::String())}, {"m", Type::Map(Type::String(), Type::Decimal(9, 2))}})},
      {"t", Type::Timestamp(3)}};
  const std::string good = "\x02\x02\x02\x02\x02x\x00\x02\x02\x02k\x02\x02\x07\x00\x02\x02"s;
  const auto decoder = MakeDecoder(FormatOf(columns, {{"format", "avro"}}), {columns});
  const std::string expected = Encoded(DecodeOne(*decoder, good).changes);
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string damaged = Mutated(good, "\x00\x01\x02\x04\x7F\xFF"s, random);
    const ChangeBatch rows = decoder->Decode(std::vector<Message>{good, damaged, good}).changes;
    ASSERT_GE(rows.rows, 2);
    ASSERT_EQ(Encoded(rows.Slice(0, 1)), expected);
    ASSERT_EQ(Encoded(rows.Slice(rows.rows - 1, rows.rows)), expected);
  }
}

}  // namespace
}  // namespace millrace::connectors
