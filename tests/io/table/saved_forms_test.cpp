// Files as instruments, statistics programs and people save them, and what a model remembers of them.

#include <gmock/gmock.h>

#include "io/table/table.hpp"
#include "table/dataset.hpp"

namespace krig::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Dataset learned(const std::string& text, const Selection& selection = {}, const TableOptions& options = {}) {
  return training_data(Table::parse(text, "t", options), selection);
}

Dataset later(const std::string& text, const Dataset& model, TableUse use = TableUse::predict,
              const TableOptions& options = {}) {
  return matching_data(Table::parse(text, "t", options), model.columns, model.x.cols(), 1, use, false);
}

std::vector<double> entries(const Matrix& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

TEST(SavedForms, GeoEas) {
  for (const char* count : {"3", "3 10 10 1"}) {
    const Dataset data =
        learned(std::string("2 holes, 1987\r\n") + count +
                "\r\nEasting in m\r\nNorthing in m\r\nGrade\r\n  1.5  2.5  0.62\r\n  4.5  1.5  0.81\r\n");
    EXPECT_THAT(data.columns.header, ElementsAre("Easting in m", "Northing in m", "Grade"));
    EXPECT_THAT(entries(data.x), ElementsAre(1.5, 4.5, 2.5, 1.5));
    EXPECT_THAT(entries(data.y), ElementsAre(0.62, 0.81));
  }
}

TEST(SavedForms, GeoEasWithGapsLabelsAndText) {
  for (const char* text : {"t\n3\nX\nY\nV\n\n1 2 3\n4 5 6\n", "t\n3, 1\nX\nY\nV\n1 2 3\n4 5 6\n",
                           "t\n3\nX\nY\nV\n1 2 3 BH1\n4 5 6 BH2\n", "t\n3\nX\nY\nV\n1 a 3\n4 a 6\n"}) {
    const Dataset data = learned(text);
    EXPECT_THAT(data.columns.header, ElementsAre("X", "Y", "V")) << text;
    EXPECT_THAT(entries(data.y), ElementsAre(3, 6)) << text;
  }
  for (const char* text :
       {"lot,v\n2,1\nA,5\nB,6\nC,7\n", "lot,v\n2,1\nA,5\nB,6\n4,7\n", "lot v\n2 1\nA 5\nB 6\n4 7\n"})
    EXPECT_THAT(entries(learned(text, {.categorical = {"lot"}}).y), ElementsAre(1, 5, 6, 7)) << text;
}

TEST(SavedForms, ACommaMayBePartOfAName) {
  const auto names = [](const std::string& text) { return Table::parse(text, "t").names(); };
  EXPECT_THAT(names("Date\tTemp, C\n2024-01-01\t2\n2024-01-02\t3\n"), ElementsAre("Date", "Temp, C"));
  for (const char* header : {"x\tf(x,t)", "# x\tf(x,t)", "x f(x,t)"})
    EXPECT_THAT(names(header + std::string("\n1\t2\n3\t4\n")), ElementsAre("x", "f(x,t)")) << header;
}

TEST(SavedForms, SavetxtHeadersWithAnotherDelimiterOrUnits) {
  for (const char* rows :
       {"\n1 2 3\n4 5 6\n", "\n1,2,3\n4,5,6\n", "\n1;2;3\n4;5;6\n", "\n1\t2\t3\n4\t5\t6\n"}) {
    const auto names = [&](const std::string& header) {
      const Dataset data = learned(header + rows);
      EXPECT_THAT(data.warnings, IsEmpty()) << header << rows;
      return data.columns.header;
    };
    for (const char* header : {"# x y z", "# x,y,z", "# x\ty\tz", "# x, y, z\n# m, m, K", "# x y z\n# m m K",
                               "# run\n# x y z\n# - Bq -"})
      EXPECT_THAT(names(header), ElementsAre("x", "y", "z")) << header << rows;
    for (const char* header : {"# t (s)\tT (C)\tv (m/s)", "# t (s) T (C) v (m/s)"})
      EXPECT_THAT(names(header), ElementsAre("t (s)", "T (C)", "v (m/s)")) << header << rows;
    EXPECT_THAT(names("# time in s, temp in C, rate of flow"),
                ElementsAre("time in s", "temp in C", "rate of flow"))
        << rows;
  }
}

TEST(SavedForms, SavetxtHeaders) {
  for (const char* header : {"# lon, lat, temp", "# lon,lat,temp", "# lon lat temp", "lon,lat,temp",
                             "lon, lat, temp", "# made today\n# lon; lat; temp"}) {
    const Dataset data =
        learned(std::string(header) + "\n1.5e+00 2.5e+00 6.2e-01\n4.5e+00 1.5e+00 8.1e-01\n");
    EXPECT_THAT(data.columns.header, ElementsAre("lon", "lat", "temp")) << header;
    EXPECT_THAT(entries(data.y), ElementsAre(0.62, 0.81));
  }
  // Earlier models kept the commas in their names.
  EXPECT_THAT(
      entries(later("lat,lon\n1,2\n", {.x = Matrix(0, 2), .columns = {.inputs = {{"lon,"}, {"lat,"}}}}).x),
      ElementsAre(2, 1));
}

TEST(SavedForms, StationFilesWithFlagsGapsAndRemarks) {
  const Dataset data = learned(
      "Exampleton\nA star marks an estimate.\n  yyyy mm tmax sun\n      degC hours\n"
      "  2001 1 7.1* 60.2#\n  2001 2 8.4 ---\n  2001 3 *** 48.0\n  2001 4 13.2 41.5  Provisional, to check\n "
      " 2001 5 17.0 39.9\n",
      {.targets = {"sun"}, .inputs = {"tmax"}, .drop_missing = true});
  EXPECT_THAT(entries(data.x), ElementsAre(7.1, 13.2, 17));
  EXPECT_THAT(entries(data.y), ElementsAre(60.2, 41.5, 39.9));
  EXPECT_THAT(data.warnings, ElementsAre(HasSubstr("remark"), HasSubstr("dropped 2"),
                                         HasSubstr("'7.1*' has a flag"), HasSubstr("'60.2#' has a flag")));
  // One more number is no remark, and nor is the rest of a name.
  EXPECT_THROW(learned("x y\n1 2\n2 3\n3 4 5\n"), FileError);
  EXPECT_THROW(learned("x y site\n1 2 a\n2 3 b\n3 4 big lake\n"), FileError);
}

TEST(SavedForms, StationFilesWithManyRemarksAndAClosingLine) {
  const std::string top = "Exampleton\nAt 63 metres\n yyyy mm tmax sun\n  degC hours\n";
  for (const auto& [rows, warning] :
       {std::pair{"2001 1 7 60 Provisional\n2001 2 8 50 Provisional\n2001 3 9 40 Provisional\n", "remark"},
        {"2001 1 7 60\n2001 2 8 50 Provisional\n2001 3 9 40 Provisional\n", "remark"},
        {"2001 1 7 60\n2001 2 8 50 Moved to field 2\n2001 3 9 40\n", "remark"},
        {"2001 1 7 60\n2001 2 8 50$\n2001 3 9 40\n", "'50$' has a flag"},
        {"2001 1 7 60\n2001 2 8 50\n2001 3 9 40\nSite Closed\n", "line 8: left out the row 'Site Closed'"}}) {
    const Dataset data = learned(top + rows);
    EXPECT_THAT(data.columns.header, ElementsAre("yyyy", "mm", "tmax", "sun")) << rows;
    EXPECT_THAT(entries(data.y), ElementsAre(60, 50, 40)) << rows;
    EXPECT_THAT(data.warnings, ElementsAre(HasSubstr(warning))) << rows;
  }
  EXPECT_THROW(learned(top + "2001 1 7 60\n2001 2 8 50\nSite Closed\n2001 3 9 40\n"), FileError);
  // R's row names, under which the last column is no remark.
  EXPECT_THROW(learned("dose site\n1 0.5 a\n2 0.7 b\n"), FileError);
  EXPECT_THAT(entries(learned("x y\n1 2\n2 -9999*\n", {.drop_missing = true, .missing = {"-9999"}}).y),
              ElementsAre(2));
}

TEST(SavedForms, AUnitsRowOfDashes) {
  EXPECT_THAT(learned("a,b,c\n-,Bq,-\n1,2,3\n").columns.header, ElementsAre("a", "b", "c"));
  EXPECT_THAT(entries(learned("ratio,share\n-,-\n0.1,0.3\n0.4,0.5\n").y), ElementsAre(0.3, 0.5));
}

TEST(SavedForms, RowNamesAreNoInputUnlessAskedFor) {
  const auto inputs = [](const std::string& text, const Selection& selection = {}) {
    return learned(text, selection).x.cols();
  };
  const std::string counted = "ID,dose,y\n1,3,2\n2,1,1\n5,5,4\n";
  EXPECT_THAT(learned(counted).warnings, ElementsAre(HasSubstr("left out column 'ID'")));
  EXPECT_EQ(inputs(counted), 1);
  EXPECT_EQ(inputs("rownames,dose,y\nFiat,3,2\nVolvo,1,1\n"), 1);
  EXPECT_EQ(inputs(counted, {.inputs = {"id,dose"}}), 2);
  EXPECT_EQ(inputs(counted, {.categorical = {"id"}}), 2);
  EXPECT_EQ(inputs(counted, {.kernel = Kernel::parse("rbf(lengthscale=[1, 2])")}), 2);
  EXPECT_EQ(inputs("id,dose,y\n1,3,2\n1,1,1\n2,5,4\n"), 2);
  EXPECT_EQ(inputs("id,dose,y\n0.5,3,2\n1.5,1,1\n"), 2);
  EXPECT_EQ(inputs("id,y\n1,2\n2,1\n"), 1);
}

TEST(MissingCodes, LikelyOnesAreNamed) {
  const auto warnings = [](const std::string& cell) {
    return learned("x,y\n1,320.5\n2,321\n3," + cell + "\n4,322.25\n5,330\n").warnings;
  };
  for (const char* code :
       {"-99.99", "-9999", "1E31", "-999.25", "9999.9", "-1e+30", "9.96921e36", "-32768", "-9.99"})
    EXPECT_THAT(warnings(code), ElementsAre(HasSubstr(std::string("give --missing ") + code)));
  for (const char* value : {"319", "-99.5", "5000", "0"}) EXPECT_THAT(warnings(value), IsEmpty());
  EXPECT_THAT(learned("x,y\n1,-30\n2,6\n3,51\n4,-99.99\n").warnings,
              ElementsAre(HasSubstr("--missing -99.99")));
  EXPECT_THAT(learned("x,y\n1,-3\n2,600\n3,1350\n4,-999\n").warnings,
              ElementsAre(HasSubstr("--missing -999")));
  EXPECT_THAT(learned("x,y\n1,-95\n2,-60\n3,-40\n4,-99\n").warnings, IsEmpty());
  EXPECT_THAT(learned("x,y\n1,-120\n2,-99\n3,-80\n4,-101\n").warnings, IsEmpty());
  EXPECT_THAT(learned("x,y\n1,9.99\n2,99.99\n3,120\n4,35\n5,60\n").warnings, IsEmpty());
  EXPECT_THAT(learned("x,y\n1,2e30\n2,3e30\n3,1e31\n4,5e30\n").warnings, IsEmpty());
}

TEST(MissingCodes, DeclaredOnesAreMissingInAnySpellingAndInLaterTables) {
  const std::string text = "x;y\n1;2,5\n2;-99,990\n1e+31;3\n4;n.d.\n5;4\n";
  const Selection codes{.drop_missing = true, .missing = {"-99.99", "1E31", "n.d."}};
  const Dataset model = learned(text, codes);
  EXPECT_THAT(entries(model.y), ElementsAre(2.5, 4));
  EXPECT_THAT([&] { learned(text, {.missing = codes.missing}); },
              ThrowsMessage<InvalidArgument>(HasSubstr("the value is missing ('-99,990')")));
  EXPECT_THAT([&] { later("x,y\n6,-99.99\n7,1\n", model, TableUse::update); },
              ThrowsMessage<InvalidArgument>(HasSubstr("missing")));
}

TEST(RememberedForms, TheDecimalMarkSettlesALaterTableOrRefusesIt) {
  const Dataset commas = learned("size;price\n800,5;8,5\n1.100;11\n");
  EXPECT_EQ(commas.columns.decimal_mark, "comma");
  EXPECT_THAT(entries(later("size;town\n1.300;A\n", commas).x), ElementsAre(1300));
  EXPECT_THAT(entries(later("size\ttown\n1,300\tA\n", commas).x), ElementsAre(1.3));
  EXPECT_THAT(entries(later("size,mean\n1.300,2\n", commas).x), ElementsAre(1.3));
  EXPECT_THAT(entries(later("size\n2.5\n", commas).x), ElementsAre(2.5));
  const auto contradicts = ThrowsMessage<InvalidArgument>(HasSubstr("but the model's had a"));
  EXPECT_THAT([&] { later("size\n1.300\n", commas); }, contradicts);
  EXPECT_THAT([&] { later("size;town\n1.300;A\n2.5;B\n", commas); }, contradicts);
  EXPECT_THAT([&] { later("size;town\n1,300;A\n", learned("size,price\n800.5,8.5\n")); }, contradicts);
  EXPECT_THAT(
      entries(later("size\n1.300\n", commas, TableUse::predict, {.decimal_mark = DecimalMark::point}).x),
      ElementsAre(1.3));
}

TEST(RememberedForms, TwoClassesOfTextAndErrorBars) {
  const Dataset model = learned("x,kind\n1,oak\n2,ash\n3,oak\n", {.classes = ClassRule::two_of_text});
  EXPECT_THAT(entries(model.y), ElementsAre(1, 0, 1));
  EXPECT_THAT(entries(later("x,kind\n1,oak\n", model, TableUse::score).y), ElementsAre(1));
  EXPECT_THROW(later("x,kind\n1,elm\n", model, TableUse::update), InvalidArgument);
  EXPECT_THROW(learned("x,kind\n1,oak\n2,ash\n3,elm\n", {.classes = ClassRule::two_of_text}),
               InvalidArgument);

  const Dataset bars = learned("x,err,y\n1,0.5,2\n", {.noise = "err", .noise_is_deviation = true});
  EXPECT_THAT(entries(bars.noise), ElementsAre(0.25));
  EXPECT_THAT(entries(later("x,err,y\n1,3,2\n", bars, TableUse::update).noise), ElementsAre(9));
}

}  // namespace
}  // namespace krig::detail
