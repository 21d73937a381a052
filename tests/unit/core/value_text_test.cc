#include <gtest/gtest.h>

#include "core/data/decimal.h"
#include "core/error.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/datetime.h"
#include "core/time/time_zone.h"

namespace millrace {
namespace {

template <typename Write>
std::string Written(Write write) {
  Buffer out;
  write(out);
  return std::string(out.view());
}

std::string ThroughDecimal(std::string_view text, int precision, int scale) {
  const ParsedDecimal parsed = ParseDecimal(text, precision, scale);
  if (!parsed.ok()) return parsed.status == ParsedDecimal::Status::kMalformed ? "malformed" : "too large";
  return Written([&](Buffer& out) { AppendDecimal(parsed.value, scale, out); });
}

TEST(Decimal, ParsesRoundsAndPrints) {
  const std::pair<const char*, const char*> cases[] = {
      {"1.005", "1.01"},        {"-1.005", "-1.01"},      {"+.5", "0.50"},           {"1.", "1.00"},
      {"1.5e2", "150.00"},      {"5e-3", "0.01"},         {"5e-4", "0.00"},          {"0e999999", "0.00"},
      {"000999.994", "999.99"}, {"999.995", "too large"}, {"1e999999", "too large"}, {"1e3", "too large"},
      {"", "malformed"},        {".", "malformed"},       {"1e", "malformed"},       {"1.2.3", "malformed"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(ThroughDecimal(text, 5, 2), expected) << text;

  const std::string nines(38, '9');
  EXPECT_EQ(ThroughDecimal("-" + nines, 38, 0), "-" + nines);
  EXPECT_EQ(ThroughDecimal("." + nines, 38, 38), "0." + nines);
  EXPECT_EQ(ThroughDecimal(nines + "9", 38, 0), "too large");
}

TEST(NumberText, ReadsAndWritesAsJavaDoes) {
  for (const char* text : {"0.0", "-0.0", "100.0", "0.001", "9.9E-4", "1.0E7", "4.9E-324", "NaN", "-Infinity"}) {
    EXPECT_EQ(Written([&](Buffer& out) { AppendDouble(ParseDouble(text).value(), out); }), text);
  }
  for (const char* text : {"", "-", "--1", "nan", "inf", "1e", "1 ", "d", "0x"})
    EXPECT_FALSE(ParseDouble(text)) << text;
  EXPECT_EQ(ParseDouble("+1.5d"), 1.5);
  EXPECT_EQ(ParseDouble("0x1p3"), 8.0);
  EXPECT_EQ(ParseFloat("1e99"), std::numeric_limits<float>::infinity());
  EXPECT_EQ(ParseInteger<int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_FALSE(ParseInteger<int64_t>("9223372036854775808"));
  EXPECT_FALSE(ParseInteger<int8_t>("128"));
}

TEST(Datetime, CountsEveryDayOfTenThousandYears) {
  int32_t days = DaysFromCivil({0, 1, 1});
  EXPECT_EQ(days, -719'528);
  for (CivilDate date{0, 1, 1}; date.year <= 9999; ++days) {
    const CivilDate back = CivilFromDays(days);
    if (DaysFromCivil(date) != days || back.year != date.year || back.month != date.month || back.day != date.day) {
      FAIL() << days;
    }
    ++date.day;
    if (!IsValidDate(date)) date = {date.year + date.month / 12, date.month % 12 + 1, 1};
  }
}

TEST(Datetime, ReadsAndWritesTimestamps) {
  for (const char* text : {"0000-01-01 00:00:00", "1969-12-31 23:59:59.5", "9999-12-31 23:59:59.999999999"}) {
    const Timestamp value = Timestamp::FromNanos(ParseTimestamp(text).value().ToNanos());
    EXPECT_EQ(Written([&](Buffer& out) { FormatTimestamp(value, kShortestFraction, out); }), text);
  }
  for (const char* text : {"2023-02-29 00:00:00", "2024-01-01 24:00:00", "2024-01-01", "20x4-01-01 00:00:00"}) {
    EXPECT_FALSE(ParseTimestamp(text)) << text;
  }
}

TEST(TimeZone, ResolvesGapsAndOverlapsAsJavaDoes) {
  const TimeZone berlin = TimeZone::Named("Europe/Berlin");
  const auto at = [](const char* text) { return ParseTimestamp(text).value().seconds; };
  EXPECT_EQ(berlin.ToUtc(at("2024-03-31 02:30")), at("2024-03-31 01:30"));
  EXPECT_EQ(berlin.ToUtc(at("2024-10-27 02:30")), at("2024-10-27 00:30"));
  EXPECT_EQ(berlin.ToLocal(at("2024-07-01 00:00")), at("2024-07-01 02:00"));
  EXPECT_EQ(TimeZone::Named("GMT-8").ToLocal(0), -8 * 3600);
  EXPECT_TRUE(TimeZone::Named("Etc/UTC").IsUtc());
  for (const char* name : {"", "Mars/Olympus", "../zoneinfo/UTC"}) EXPECT_THROW(TimeZone::Named(name), Error) << name;
}

TEST(Utf8, CountsCutsAndRepairs) {
  EXPECT_EQ(utf8::CountCodePoints("aé€😀 and more"), 13);
  EXPECT_EQ(utf8::Prefix("é€😀", 2), "é€");
  EXPECT_EQ(Written([](Buffer& out) { utf8::AppendRepaired("😀\xE2\x82z\xFFé", out); }), "😀\uFFFDz\uFFFDé");
}

}  // namespace
}  // namespace millrace
