#include "table/dataset.hpp"

#include <gmock/gmock.h>
#include <zlib.h>

#include <cmath>

#include "io/scratch.hpp"
#include "io/table/limits.hpp"
#include "io/table/table.hpp"
#include "table/table_kernel.hpp"

namespace krig::detail {
namespace {

using namespace std::string_literals;
using test::file_error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

// A file that cannot be split into cells is a FileError, and cells that a model cannot take an
// InvalidArgument.
template <class F>
std::string refusal_of(F work) {
  try {
    return file_error_of(work);
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

Numbers numbers_of(const Matrix& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

Dataset train(const std::string& text, const Selection& selection = {}, const TableOptions& options = {}) {
  return training_data(Table::parse(text, "t.csv", options), selection);
}

Dataset match(const std::string& text, const Columns& columns, TableUse use = TableUse::predict) {
  return matching_data(Table::parse(text, "t.csv"), columns, std::ssize(columns.inputs), 1, use, false);
}

void expect_clean_values(const Dataset& data, const std::string& label) {
  EXPECT_EQ(numbers_of(data.x), (Numbers{1.5, 2, 1200.25})) << label;
  EXPECT_EQ(numbers_of(data.y), (Numbers{-3, 0.125, 7})) << label;
}

TEST(Tables, AsPeopleSaveThem) {
  for (const std::string& text : {
           "x,y\n1.5,-3\n2,0.125\n1200.25,7\n"s,
           "\xEF\xBB\xBFx,y\r\n1.5,-3\r\n2,0.125\r\n1200.25,7"s,
           "x,y\r1.5,-3\r2,0.125\r1200.25,7\r"s,
           "x;y\n1,5;-3\n2;0,125\n1.200,25;7\n"s,
           "x\ty\n1,5\t-3\n2\t0,125\n1200,25\t7\n"s,
           "x y\n1,5 -3\n2 0,125\n1200,25 7\n"s,
           "      x     y\n    1.5    -3\n      2\t0.125\n1200.25     7  \n"s,
           "\"x\",\"y\"\n\"1,5\",\"-3\"\n\"2\",\"0,125\"\n\"1200,25\",\"7\"\n"s,
           "x , y ,\n1.5 , -3,\n\n   \n2, 0.125,\n\"1,200.25\", 7,\n,,\n"s,
           "x,y\n1.5,-3,\n2,0.125,\n1200.25,7,\n"s,
           "# a remark, with a \" in it\nx,y\n1.5,-3\n#9,9\n2,0.125\n1200.25,7\n"s,
           "# x y\n1.5 -3\n2 0.125\n1200.25 7\n"s,
           "Results, run 3\n\nx,y\n1.5,-3\n2,0.125\n1200.25,7\n"s,
           "Results,\nExported:,2024-01-31\nBy:,Someone\nx,y\n1.5,-3\n2,0.125\n1200.25,7\n"s,
           "A title of five words\nx,y\nm,kg/m3\n1.5,-3\n2,0.125\n1200.25,7\nTotal,4.125\n"s,
           "sep=;\nx;y\n1.5;-3\n2;0.125\n1200.25;7\n"s,
           "```\n| x | y |\n|---|--:|\n| 1.5 | -3 |\n| 2 | 0.125 |\n| 1200.25 | 7 |\n```\n"s,
           ",x,y\n0,1.5,-3\n1,2,0.125\n2,1200.25,7\n"s,
           "x,y\n1.5,-3\nx,y\n2,0.125\n1200.25,7\n"s,
       }) {
    const Dataset data = train(text);
    expect_clean_values(data, text);
    EXPECT_EQ(data.columns.inputs.at(0).name, "x") << text;
    EXPECT_THAT(data.columns.targets, ElementsAre("y")) << text;
  }
}

TEST(Tables, WithoutAHeaderKeepTheirFirstRow) {
  for (const char* text : {"1.5,-3\n2,0.125\n1200.25,7\n", "1,5;-3\n2;0,125\n1200,25;7\n",
                           "Title\n\n1.5 -3\n2 0.125\n1200.25 7\n"}) {
    expect_clean_values(train(text), text);
  }
  expect_clean_values(train("400,410\n1.5,-3\n2,0.125\n1200.25,7\n", {}, {.has_header = true}),
                      "numbers as names");
  expect_clean_values(train("-3,1.5\n0.125,2\n7,1200.25\n", {.targets = {"1"}}), "the target by its place");
}

TEST(Tables, ErrorsNameTheCauseAndThePlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"x,y\n", "no rows"},
      {"x\n1\n2\n", "at least one input"},
      {"x,y\n1,2\n3,abc\n5,6\n", "row 2 (line 3), column 'y': 'abc' is not a number"},
      {"1,abc\n3,4\n5,6\n", "row 1 (line 1), column 2: 'abc' is not a number"},
      {"x,y\n1,2\nbad,worse\n5,6\n", "row 2 (line 3), column 'x'"},
      {"x,y\nbad,worse\n1,2\n5,6\n", "lines 1 and 2 both look like column names"},
      {"x,y\n1,2\n\n3,NaN\n", "row 2 (line 4), column 'y': the value is missing ('NaN')"},
      {"x,y\n1,2\n#N/A,3\n", "row 2 (line 3), column 'x': the value is missing"},
      {"x,y\nNA,NA\n1,2\n", "row 1 (line 2), column 'x': the value is missing"},
      {"x,y\n,2\n1,3\n", "row 1 (line 2), column 'x': the value is missing (empty)"},
      {"x,z,y\n1,,2\n3,,4\n", "column 'z' has no values"},
      {"x,y\n1,inf\n", "'inf' is not a finite number"},
      {"x,y,remark\n1,2,ok\n3,4,fine\n",
       "'ok' is not a number; the last column is the target unless --target"},
      {"x,y\n1,2\n3,yes\n", "'yes' is not a number"},
      {"x,y\n1,2\n3\n5,6\n", "row 2 (line 3): '3' has 1 field, but the table has 2 columns"},
      {"x,y\n1,2\n3,4,5\n5,6\n", "has 3 fields"},
      {"x,y\n1,5,2,5\n3,5,4,5\n", "'x,y' has 2 fields, but the table has 4 columns"},
      {"x,y\n1,2\n\"3,4\n5,6\n", "line 3: a quote is opened and not closed"},
      {"x,x,y\n1,2,3\n", "columns 1 and 2 have the same name"},
      {"site,x,y\nnorth,1,2\n",
       "column 'site': 'north' is text, not a number; pick the input columns with --inputs"},
      {"x;y\n1.5;1\n2,5;2\n", "'2,5' needs a decimal comma, unlike '1.5' in row 1"},
      {"x\ty\n1,234\t1\n", "'1,234' is ambiguous"},
      {"x;y\n1.234;1,5\n", "'1.234' is ambiguous"},
      {"t,y\n01/02/2024,1\n03/02/2024,2\n", "--date-order"},
      {"t,y\n2023-02-28,1\n2023-02-29,2\n", "'2023-02-29' is not a valid date"},
      {"t,y\n2024-01-01T10:00Z,1\n2024-01-01T11:00,2\n", "time zone"},
      {"PK\3\4rest", ".xlsx"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(refusal_of([&] { train(entry.first); }), HasSubstr(entry.second)) << entry.first;
  }
}

TEST(Tables, AmbiguityIsSettledByTheFileOrByAnOption) {
  EXPECT_EQ(train("x;y\n1,234;1\n").x(0), 1.234);
  EXPECT_EQ(train("x;y\n1.234;1\n").x(0), 1.234);
  EXPECT_EQ(train("x,y\n\"1,234\",1.5\n").x(0), 1234);
  EXPECT_EQ(train("x\ty\n1,234\t1\n", {}, {.decimal_mark = DecimalMark::point}).x(0), 1234);
  EXPECT_EQ(train("t,y\n01/02/1970,1\n13/02/1970,2\n").x(0), 31);
  EXPECT_EQ(train("t,y\n01/02/1970,1\n01/13/1970,2\n").x(0), 1);
  const Dataset dated = train("t,y\n01/02/1970,1\n", {}, {.date_order = DateOrder::month_first});
  EXPECT_EQ(dated.x(0), 1);
  EXPECT_EQ(match("t\n01/03/1970\n", dated.columns).x(0), 2);
  EXPECT_EQ(match("t\n1970-01-03 12:00\n", dated.columns).x(0), 2.5);
  EXPECT_THAT(refusal_of([&] { match("t\n45000\n", dated.columns); }), HasSubstr("not a valid date"));
  EXPECT_THAT(refusal_of([&] { match("t\n10:30\n", dated.columns); }), HasSubstr("not of the model's kind"));
}

TEST(Tables, MissingRowsAreDroppedAndCounted) {
  const Dataset data = train("x,note,y\n1.5,,-3\nNA,a,1\n2,b,0.125\n5,c,\n1200.25,,7\n",
                             {.inputs = {"x"}, .drop_missing = true});
  expect_clean_values(data, "dropped");
  EXPECT_THAT(data.warnings, ElementsAre(HasSubstr("dropped 2 rows")));
  const Dataset several = train("x,a,b\n1,2,\n3,NA,4\n", {.targets = {"a", "b"}});
  EXPECT_TRUE(several.y(0, 0) == 2 && std::isnan(several.y(0, 1)) && std::isnan(several.y(1, 0)));
}

TEST(Tables, LaterFilesAreMatchedByNameOrByPlace) {
  const Columns columns = train("y,Flow Rate,v,depth\n1,2,0.5,3\n", {.targets = {"Y"}, .noise = "v"}).columns;
  for (const char* text :
       {"depth,remark,flow_rate\n20,\"a, b\",10\n", "10,20\n", "7,10,0.1,20\n", "# test points\n10 20\n"}) {
    EXPECT_EQ(numbers_of(match(text, columns).x), (Numbers{10, 20})) << text;
  }
  EXPECT_EQ(match("7,10,0.1,20\n", columns, TableUse::update).noise(0), 0.1);
  EXPECT_EQ(match("depth,flow rate\n", columns).x.rows(), 0);
  EXPECT_THAT(refusal_of([&] { match("a,b\n1,2\n", columns); }),
              HasSubstr("no column 'Flow Rate'; it has 'a', 'b'"));
  EXPECT_THAT(refusal_of([&] { match("1\n2\n", columns); }), HasSubstr("the model has 2 inputs"));
  EXPECT_THAT(refusal_of([&] { match("y,flow rate,depth\n1,2,3\n", columns, TableUse::update); }),
              HasSubstr("no column 'v'"));

  const Columns one = train("x,y\n1,2\n").columns;
  EXPECT_EQ(numbers_of(match("x\n1,5\n2,25\n", one).x), (Numbers{1.5, 2.25}));
  const Dataset unnamed =
      matching_data(Table::parse("a,b,c\n1,2,3\n", "t"), {}, 2, 1, TableUse::score, false);
  EXPECT_EQ(numbers_of(unnamed.x), (Numbers{1, 2}));
  EXPECT_EQ(unnamed.y(0), 3);
}

TEST(Tables, TextColumnsBecomeCategories) {
  const std::string text = "site,y\nLow field,1\nNone,2\nLow field,3\n";
  for (const Selection& selection : {Selection{.inputs = {"site"}}, Selection{.categorical = {"site"}},
                                     Selection{.kernel = categorical()}}) {
    EXPECT_EQ(numbers_of(train(text, selection).x), (Numbers{0, 1, 0}));
  }
  const Columns columns = train(text, {.inputs = {"site"}}).columns;
  EXPECT_EQ(numbers_of(match("site\nnone\nLow field\n", columns).x), (Numbers{1, 0}));
  EXPECT_THAT(refusal_of([&] { match("site\nHigh\n", columns); }),
              HasSubstr("'High' is not among the model's categories"));
  const Dataset more = match("site,y\nHigh,4\n", columns, TableUse::update);
  EXPECT_EQ(more.x(0), 2);
  EXPECT_THAT(more.columns.inputs[0].levels, ElementsAre("Low field", "None", "High"));
  EXPECT_EQ(numbers_of(train("x,ok\n1,TRUE\n2,false\n").y), (Numbers{1, 0}));
}

TEST(Tables, AWholeNumberIsOneCategoryWithOrWithoutDecimals) {
  const Columns columns = train("lot,y\n10,1\n20.0,2\n", {.categorical = {"lot"}}).columns;
  EXPECT_EQ(numbers_of(match("lot,y\n20,1\n10.00,2\n10.5,3\n", columns, TableUse::update).x),
            (Numbers{1, 0, 2}));
}

TEST(Tables, OneColumnNeverServesTwoNames) {
  const Columns both = train("T,t,y\n300,1,2\n").columns;
  EXPECT_EQ(numbers_of(match("t,T\n1,300\n", both).x), (Numbers{300, 1}));
  EXPECT_THAT(refusal_of([&] { match("T\n300\n", both); }), HasSubstr("no column 't'"));
  EXPECT_THAT(refusal_of([&] { match("v,note\n1,a\n", train("v,V\n1,2\n").columns, TableUse::update); }),
              HasSubstr("no column 'V'"));
  const Columns one = train("T,t,y\n300,1,2\n", {.inputs = {"T"}}).columns;
  EXPECT_THAT(refusal_of([&] { match("t,y\n1,2\n", one); }), HasSubstr("no column 'T'"));
  EXPECT_THAT(refusal_of([&] { match("x11_2\n1\n", train("x1_12,y\n1,2\n").columns); }),
              HasSubstr("no column 'x1_12'"));
  EXPECT_THAT(refusal_of([&] { match("a\n1\n", {{{"a"}, {"a"}}}); }), HasSubstr("more than one role"));
}

TEST(Tables, DistinctLabelsStayDistinct) {
  const Columns wells = train("well,y\n1_12,1\nab c,2\n", {.categorical = {"well"}}).columns;
  const Dataset more = match("well,y\n11_2,1\na bc,2\n112,3\nAB_C,4\n", wells, TableUse::update);
  EXPECT_EQ(numbers_of(more.x), (Numbers{2, 3, 4, 1}));
  EXPECT_THAT(more.warnings, ElementsAre(HasSubstr("'AB_C' is taken as the model's category 'ab c'"),
                                         HasSubstr("new categories: '11_2', 'a bc', '112'")));
  const Columns genes = train("gene,y\nAA,1\nAa,2\nBB,3\n", {.categorical = {"gene"}}).columns;
  EXPECT_THAT(refusal_of([&] { match("gene\nBb\n", genes); }), HasSubstr("not among the model's categories"));
  const std::string ids = "id,y\n9007199254740993,1\n9007199254740992,2\n";
  EXPECT_EQ(numbers_of(train(ids, {.kernel = categorical()}).x), (Numbers{1, 0}));
  EXPECT_EQ(train(ids).x(1), 0x1p53);
}

TEST(Tables, CategoriesThatAreNumbersAreInOrder) {
  const Dataset data = train("lot,y\n2,1\n10,2\n0,3\n1,4\n", {.categorical = {"lot"}});
  EXPECT_EQ(numbers_of(data.x), (Numbers{2, 3, 0, 1}));
}

TEST(Tables, TextThatRepeatsHoldsCategoriesUnasked) {
  const Dataset data = train("kind,y\nash,1\noak,2\noak,3\nash,4\n");
  EXPECT_EQ(numbers_of(data.x), (Numbers{0, 1, 1, 0}));
  EXPECT_THAT(data.warnings, ElementsAre(HasSubstr("'kind' holds text, which is taken as categories")));
  EXPECT_THAT(refusal_of([&] { train("name,y\nann,1\nbob,2\ncy,3\nann,4\n"); }),
              HasSubstr("is text, not a number"));
}

TEST(Tables, ALaterTableCannotTurnTheDateOrderRound) {
  const Columns columns = train("d,y\n13/03/2024,1\n").columns;
  const std::string text = "d\n05/03/2024\n03/13/2024\n";
  EXPECT_THAT(refusal_of([&] { match(text, columns); }),
              HasSubstr("'03/13/2024' is not a valid date with the day first"));
  const Table told = Table::parse(text, "t", {.date_order = DateOrder::month_first});
  EXPECT_EQ(matching_data(told, columns, 1, 1, TableUse::predict, false).x(1),
            match("d\n2024-03-13\n", columns).x(0));
}

TEST(Tables, TheKernelTakesCategoriesAsLabelsAlone) {
  Columns columns{{{"t"}, {"site", "category", {"a", "b", "c"}}}, {"y"}};
  std::vector<std::string> warnings;
  const auto expect_kernel = [&](const char* given, const char* used) {
    const auto kernel = given ? std::optional(Kernel::parse(given)) : std::nullopt;
    EXPECT_EQ(table_kernel(columns, kernel, warnings).to_string(), Kernel::parse(used).to_string());
  };
  expect_kernel(nullptr, "auto * matern(dims=[0]) * categorical(dims=[1])");
  expect_kernel("(2 * rbf() + linear()) * categorical(dims=[1]) + white()",
                "(2 * rbf(dims=[0]) + linear(dims=[0])) * categorical(dims=[1]) + white()");
  expect_kernel("rbf() * coregional(outputs=3)", "rbf() * coregional(outputs=3)");
  EXPECT_TRUE(warnings.empty());
  for (const char* meant : {"rbf(dims=[0, 1]) * categorical()", "rbf(lengthscale=[1, 2]) * categorical()"})
    expect_kernel(meant, meant);
  EXPECT_THAT(warnings,
              testing::AllOf(testing::SizeIs(2),
                             testing::Each(HasSubstr("rbf reads the codes of the categories in 'site'"))));
  EXPECT_THAT(refusal_of([&] { table_kernel(columns, categorical({.dims = {0}}), warnings); }),
              HasSubstr("categorical(dims=[1])"));
  columns.targets = {"a", "b", "c"};
  expect_kernel(nullptr, "matern(dims=[0]) * categorical(dims=[1]) * coregional(outputs=3, rank=2)");
  expect_kernel("rbf() * categorical(dims=[1]) * coregional(outputs=3, rank=0)",
                "rbf(dims=[0]) * categorical(dims=[1]) * coregional(outputs=3, rank=0)");
}

TEST(Tables, WarnOfRowsThatReadAsComments) {
  EXPECT_THAT(train("sample,x,y\n#7,1,2\nA,2,3\n#8,3,4\nB,4,5\n", {.inputs = {"x"}}).warnings,
              ElementsAre(HasSubstr("2 comment line(s) shaped like data, from line 2")));
  EXPECT_THAT(
      train("what,x,y\nmass,1,1\n% fat,2,2\n// b,3,3\n# 4,4,4\nash,5,5\n", {.inputs = {"x"}}).warnings,
      ElementsAre(HasSubstr("3 comment line(s) shaped like data, from line 3")));
  for (const char* text :
       {"well,day\n#7,2024-01-01\nA,2024-01-02\n", "x,c,y\n1,a,yes\n#2,b,no\n", "x\n#1\n2\n",
        "well,rock\n#a,clay\nb,sand\n", "well\n#a\nb\n", "well,x\n#a,NA\nb,1\n"}) {
    EXPECT_THAT(Table::parse(text, "t").warnings(),
                ElementsAre(HasSubstr("1 comment line(s) shaped like data")))
        << text;
  }
  EXPECT_TRUE(Table::parse("x\n1\n# a remark\n2\n", "t").warnings().empty());
  EXPECT_TRUE(train("x,y\n1,2\n# second run, by hand\n#a remark\n2,3\n").warnings.empty());
}

TEST(Tables, RefuseLocalTimesWhereOnlyTheModelOrTheTableHasAZone) {
  const Columns zoned = train("t,y\n2024-03-01T10:00+02:00,1\n").columns;
  EXPECT_THAT(refusal_of([&] { match("t\n2024-03-01 10:00\n", zoned); }),
              HasSubstr("the model's times had +02:00"));
  EXPECT_THAT(
      refusal_of([&] { match("t\n2024-03-01T10:00-05:00\n", train("t,y\n2024-03-01 10:00,1\n").columns); }),
      HasSubstr("the model's times had none"));
  EXPECT_THAT(match("t\n2024-03-01 10:00\n", train("t,y\n2024-03-01T10:00Z,1\n").columns).warnings,
              ElementsAre(HasSubstr("has no time zone")));
  for (const char* text : {"t\n2024-03-02\n", "t\n2024-03-02\n2024-03-01T08:00Z\n"})
    EXPECT_THAT(match(text, zoned).warnings, ElementsAre(HasSubstr("has no time zone"))) << text;
  EXPECT_THAT(match("t\n2024-03-01T10:00+09:00\n", train("t,y\n2024-03-01,1\n").columns).warnings,
              ElementsAre(HasSubstr("has a time zone")));
  EXPECT_TRUE(match("t\n2024-03-01T08:00Z\n", zoned).warnings.empty());
  EXPECT_THAT(match("t\n2024-03-01T08:00Z\n", train("t,y\n2024-03-01 10:00,1\n").columns).warnings,
              ElementsAre(HasSubstr("has a time zone")));
}

std::string npy_file(const std::string& dictionary, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

TEST(Tables, NumPyArrays) {
  const Numbers by_columns{1.5, 2, 1200.25, -3, 0.125, 7};
  const std::string doubles(reinterpret_cast<const char*>(by_columns.data()), 48);
  const std::string file = npy_file("{'descr': '<f8', 'fortran_order': True, 'shape': (3, 2), }", doubles);
  expect_clean_values(train(file), "npy");
  const Dataset shorts =
      train(npy_file("{'descr': '>i2', 'fortran_order': False, 'shape': (1, 2), }", "\xFF\xFE\1\0"s));
  EXPECT_EQ(shorts.x(0), -2);
  EXPECT_EQ(shorts.y(0), 256);
  EXPECT_EQ(
      train(npy_file("{'descr': '<f2', 'fortran_order': False, 'shape': (1, 2), }", "\0\xBE\0\0"s)).x(0),
      -1.5);
  EXPECT_THAT(file_error_of([&] { train(file.substr(0, file.size() - 1)); }), HasSubstr("truncated"));
  EXPECT_THAT(file_error_of([&] { train(npy_file("{'descr': '|O', 'shape': (1,), }", "")); }),
              HasSubstr("'|O'"));
  EXPECT_THAT(file_error_of([&] {
                train(npy_file("{'descr': '<f8', 'shape': (9999999999999999999999, 2), }", doubles));
              }),
              HasSubstr("truncated"));
}

TEST(Tables, Gzip) {
  const test::Scratch scratch;
  gzFile file = gzopen((scratch / "t.gz").c_str(), "wb");
  gzputs(file, "x,y\n1.5,-3\n2,0.125\n1200.25,7\n");
  gzclose(file);
  expect_clean_values(training_data(Table::read(scratch / "t.gz"), {}), "gzip");
  const std::string whole = scratch.read("t.gz");
  EXPECT_THAT(file_error_of([&] { Table::read(scratch.write("cut.gz", whole.substr(0, whole.size() - 6))); }),
              HasSubstr("truncated gzip"));
  EXPECT_THAT(file_error_of([&] { Table::read(scratch / "absent"); }), HasSubstr("No such file"));
  EXPECT_THAT(file_error_of([&] { Table::read(scratch.folder()); }), HasSubstr("Is a directory"));
}

TEST(Tables, Limits) {
  std::string wide;
  for (std::size_t j = 0; j <= max_table_columns; ++j) wide += "1,";
  EXPECT_THAT(file_error_of([&] { train(wide); }), HasSubstr("limit of 100000 columns"));
  EXPECT_THAT(file_error_of([&] { Table::read("/dev/zero"); }), HasSubstr("limit of 16 MiB"));
}

}  // namespace
}  // namespace krig::detail
