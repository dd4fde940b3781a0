#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "io/table/csv_writer.hpp"
#include "io/table/decoding.hpp"
#include "io/table/table.hpp"
#include "krig/errors.hpp"
#include "table/date_text.hpp"
#include "table/number_text.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

TEST(NumberText, ReadsEachSpellingWithItsMark) {
  const std::optional<double> none;
  const std::vector<std::tuple<std::string, std::optional<double>, std::optional<double>>> cases{
      {"12", 12, 12},
      {"+1.5", 1.5, none},
      {".5", 0.5, none},
      {"1,5", none, 1.5},
      {"1,234", 1234, 1.234},
      {"1.234", 1.234, 1234},
      {"0,234", none, 0.234},
      {"0.234", 0.234, none},
      {"1234.567", 1234.567, none},
      {"1,234,567.5", 1234567.5, none},
      {"12,34,567", 1234567, none},
      {"1.234.567,5", none, 1234567.5},
      {"1\u00A0234,5", none, 1234.5},
      {"1'234.5", 1234.5, none},
      {"−3.25", -3.25, none},
      {"(3.25)", -3.25, none},
      {"3.25-", -3.25, none},
      {"１.５", 1.5, none},
      {"1.5D+03", 1500, none},
      {"1,5E-2", none, 0.015},
      {"1.5e3", 1500, none},
      {"1e-999", 0, 0},
      {"1e999", HUGE_VAL, HUGE_VAL}};
  for (const auto& [text, point, comma] : cases) {
    EXPECT_EQ(read_number(text).point, point) << text;
    EXPECT_EQ(read_number(text).comma, comma) << text;
  }
  for (const char* text : {"", "-", "--1", "+-1", "(-1)", "1,2,3", "1.2.3", "1 2", "12%", "$5", "0x10", "1e",
                           "nan", "3d1", "1,23.4"}) {
    EXPECT_FALSE(read_number(text).is_number()) << text;
  }
}

TEST(NumberText, EveryFiniteNumberReadsBackExactly) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto number = std::bit_cast<double>(i < 100 ? random() >> 14 : random());
    if (std::isfinite(number)) ASSERT_EQ(read_number(number_text(number)).point, number);
  }
}

TEST(DateText, ReadsDaysSince1970) {
  // From Python's datetime.
  constexpr double day = 19753;
  for (const char* text :
       {"2024-01-31", "2024/1/31", "31.01.2024", "31.1.24", "31/01/2024", "1/31/2024", "1/31/24",
        "31 Jan 2024", "31-JAN-24", "January 31, 2024", "31Jan2024", "2024-01-31T02:00+02:00",
        "2024-01-30 19:00:00 -0500", "1/31/2024 12:00 AM", "2024-01-31T00:00:00.000Z"}) {
    EXPECT_EQ(read_date(text).value_or(Date{}).days, day) << text;
  }
  EXPECT_EQ(read_date("2024-01-31 6:00 PM").value_or(Date{}).days, day + 0.75);
  EXPECT_EQ(read_date("1958-03").value_or(Date{}).days, -4324);
  EXPECT_EQ(read_date("36:00:00").value_or(Date{}).days, 1.5);
  EXPECT_EQ(read_date("01/02/2024", DateOrder::day_first).value_or(Date{}).days, day + 1);
  EXPECT_EQ(read_date("01/02/2024", DateOrder::month_first).value_or(Date{}).days, day - 29);
  for (const char* text : {"2023-02-29", "2024-13-01", "31/31/2024", "2024-01-31 25:00", "12:61",
                           "2024-01-31x", "2024", "1.2.3"}) {
    EXPECT_FALSE(read_date(text)) << text;
  }
}

TEST(DateText, IsWrittenBackAsItWasRead) {
  for (const char* text : {"2024-02-29", "31/12/1958 23:59", "12/31/99", "03 Sep 2024",
                           "2024-01-31T10:20:30.125Z", "1969-12-31 23:59:59", "36:10:05", "2024-03"}) {
    const Date date = read_date(text).value_or(Date{});
    EXPECT_EQ(date_text(date.days, date.pattern), text);
  }
}

TEST(Text, DecodesEachEncodingToTheSameUtf8) {
  using namespace std::string_literals;
  std::vector<std::string> warnings;
  const auto decoded = [&](const std::string& bytes, const std::string& encoding = "") {
    warnings.clear();
    return decode_text(bytes, encoding, "t.csv", warnings);
  };
  for (const std::string& bytes :
       {"é€,1"s, "\xEF\xBB\xBFé€,1"s, "e\u0301€,1"s, "\xFF\xFE\xE9\0\xAC\x20,\0\x31\0"s,
        "\xFE\xFF\0\xE9\x20\xAC\0,\0\x31"s, "\xFF\xFE\0\0\xE9\0\0\0\xAC\x20\0\0,\0\0\0\x31\0\0\0"s}) {
    EXPECT_EQ(decoded(bytes), "é€,1");
    EXPECT_TRUE(warnings.empty());
  }
  for (const auto& [bytes, guess] :
       {std::pair{"\xE9\x80,1"s, "Windows-1252"}, {"\xE9\0\xAC\x20,\0\x31\0"s, "UTF-16LE"}}) {
    EXPECT_EQ(decoded(bytes), "é€,1");
    EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr(guess)));
  }
  EXPECT_EQ(decoded("\xFF\xFE\x3D\xD8\x00\xDE"s), "😀");
  EXPECT_EQ(decoded("\xE3\xEB\xF3\xE1\xE8\xED\xE0", "cp1251"), "глубина");
  EXPECT_EQ(decoded("\x89\xB7\x93\x78", "shift_jis"), "温度");
  EXPECT_EQ(decoded("\u110B\u1169\u11AB\u1103\u1169"), "온도");
  EXPECT_THROW(decoded("\xE9,1", "utf-8"), FileError);
  const std::string marked = "\xEF\xBB\xBFx,y\r\n# \xB0K\r\n";
  EXPECT_THAT([&] { decoded(marked); },
              testing::ThrowsMessage<FileError>(testing::HasSubstr("not valid UTF-8 text at line 2")));
  EXPECT_EQ(decoded(marked, "cp1252"), "x,y\r\n# °K\r\n");
  EXPECT_THROW(decoded("a,1", "no such"), FileError);
  EXPECT_EQ(loose_key(" Höhe_Über ＮＮ"), loose_key("HÖHE über nn"));
  EXPECT_EQ(quote("a\x1B[31m\nb"), "'a [31m b'");
}

TEST(CsvWriter, TextStaysTextAndReadsBack) {
  const std::vector<std::string> texts{"plain", "a,b",  "say \"hi\"", "two\nlines", "=SUM(A1)",
                                       "'=x",   "@cmd", "#1",         "-5",         "a;b"};
  CsvWriter writer;
  writer.text("=name");
  writer.text("y");
  writer.end_row();
  for (const std::string& text : texts) {
    writer.text(text);
    writer.number(0.1);
    writer.end_row();
  }
  const std::string csv = writer.take();
  EXPECT_THAT(csv, testing::StartsWith("'=name,y\nplain,0.1\n\"a,b\",0.1\n"));
  EXPECT_THAT(csv, testing::HasSubstr("\n'=SUM(A1),"));
  const Table table = Table::parse(csv, "t");
  EXPECT_EQ(table.names().front(), "=name");
  ASSERT_EQ(table.rows(), texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) EXPECT_EQ(table.text(i, 0), texts[i]);
}

}  // namespace
}  // namespace krig::detail
