#include <gmock/gmock.h>
#include <zip.h>

#include <map>

#include "io/scratch.hpp"
#include "io/table/table.hpp"
#include "table/dataset.hpp"

namespace krig::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string zipped(const std::map<std::string, std::string>& parts) {
  const test::Scratch files;
  zip_t* archive = zip_open((files / "z").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, text] : parts)
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, text.data(), text.size(), 0), 0);
  zip_close(archive);
  return files.read("z");
}

// Its first sheet is hidden, its second has a title and starts at column B, and its third is `rows`.
std::string workbook(const std::string& rows = "", const std::string& properties = "") {
  return zipped(
      {{"xl/workbook.xml",
        "<workbook><workbookPr " + properties +
            "/><sheets><sheet name='Old' state='hidden' r:id='a'/>"
            "<sheet name='Runs' r:id='b'/><sheet name='Other data' r:id='c'/></sheets></workbook>"},
       {"xl/_rels/workbook.xml.rels",
        "<Relationships><Relationship Id='b' Target='worksheets/2.xml'/>"
        "<Relationship Id='c' Target='/xl/worksheets/3.xml'/></Relationships>"},
       {"xl/sharedStrings.xml",
        "<sst><si><t>Pilot plant</t></si><si><t>day</t></si><si><r><t>si</t></r><r><t>te</t></r>"
        "<rPh><t>no</t></rPh></si><si><t>yield</t></si><si><t>#1 &quot;A&quot;</t></si></sst>"},
       {"xl/styles.xml",
        "<styleSheet><numFmts><numFmt numFmtId='164' formatCode='[Red]0.0&quot; days&quot;'/>"
        "<numFmt numFmtId='165' formatCode='dd/mm/yyyy\\ hh:mm'/></numFmts><cellXfs><xf numFmtId='0'/>"
        "<xf numFmtId='14'/><xf numFmtId='164'/><xf numFmtId='165'/><xf "
        "numFmtId='21'/></cellXfs></styleSheet>"},
       {"xl/worksheets/2.xml",
        "<x:worksheet><x:sheetData><x:row r='1'><x:c r='B1' t='s'><x:v>0</x:v></x:c></x:row>"
        "<row r='3'><c r='B3' t='s'><v>1</v></c><c t='s'><v>2</v></c><c t='s'><v>3</v></c></row>"
        "<row r='4'><c r='B4' s='1'><v>45322</v></c><c t='s'><v>4</v></c><c s='2'><v>1.234</v></c></row>"
        "<row r='5'><c r='B5' s='3'><v>45323.5</v></c><c "
        "t='inlineStr'><is><t>B</t></is></c><c><f>1/4</f><v>0.25</v></c></row>"
        "<row r='6'><c r='B6' s='1'><v>45324</v></c><c t='str'><v>B</v></c><c t='e'><v>#DIV/0!</v></c></row>"
        "<row r='7'><c r='B7' s='1'><v>45325</v></c><c "
        "r='D7'><v>3</v></c></row></x:sheetData></x:worksheet>"},
       {"xl/worksheets/3.xml", "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"}});
}

TEST(Workbooks, GiveTheFirstVisibleSheetWithItsDatesAndText) {
  const Table table = Table::parse(workbook(), "w");
  const Dataset data = training_data(table, {.categorical = {"site"}, .drop_missing = true});
  EXPECT_THAT(data.columns.header, ElementsAre("day", "site", "yield"));
  EXPECT_THAT(data.columns.inputs[1].levels, ElementsAre("#1 \"A\"", "B"));
  EXPECT_EQ(data.x, (Matrix{{19753, 0}, {19754.5, 1}}));  // 2024-01-31, and noon of the next day
  EXPECT_EQ(data.y, (Matrix{{1.234}, {0.25}}));
  EXPECT_EQ(table.place(2, 2), "w (sheet 'Runs'), row 3 (line 6), column 'yield'");
}

TEST(Workbooks, GiveAnotherSheetByNameOrPlace) {
  const std::string bytes = workbook(
      "<row><c s='1'><v>43860</v></c><c s='4'><v>0.75</v></c><c t='b'><v>1</v></c></row>", "date1904='1'");
  for (const char* sheet : {"other data", "3"}) {
    const Dataset data = training_data(Table::parse(bytes, "w", {.sheet = sheet}), {});
    EXPECT_EQ(data.x, (Matrix{{19753, 0.75}}));
    EXPECT_EQ(data.y, Matrix::Ones(1, 1));
  }
}

TEST(Workbooks, PassOverAChart) {
  const std::string bytes = zipped(
      {{"xl/workbook.xml",
        "<workbook><sheets><sheet name='Chart' r:id='a'/><sheet name='Runs' r:id='b'/></sheets></workbook>"},
       {"xl/_rels/workbook.xml.rels",
        "<Relationships><Relationship Id='a' Type='relationships/chartsheet' Target='1.xml'/>"
        "<Relationship Id='b' Target='2.xml'/></Relationships>"},
       {"xl/2.xml", "<worksheet><sheetData><row><c><v>1</v></c></row></sheetData></worksheet>"}});
  EXPECT_EQ(Table::parse(bytes, "w").source(), "w (sheet 'Runs')");
}

TEST(Workbooks, NameWhatIsWrong) {
  const auto refusal = [](const std::string& bytes, const std::string& sheet = "3") {
    return test::file_error_of([&] { Table::parse(bytes, "w", {.sheet = sheet}); });
  };
  EXPECT_THAT(refusal(workbook(), "Plan"), HasSubstr("no sheet 'Plan'; it has 'Old', 'Runs', 'Other data'"));
  EXPECT_THAT(refusal(workbook()), HasSubstr("the sheet has no rows"));
  EXPECT_THAT(refusal("x,y\n1,2\n"), HasSubstr("is no workbook"));
  EXPECT_THAT(refusal(zipped({{"a.npy", "1"}})), HasSubstr("no .xlsx workbook"));
  EXPECT_THAT(refusal(workbook().substr(0, 300)), HasSubstr("damaged"));
  for (const char* rows : {"<row><c t='s'><v>9</v></c></row>", "<row r='9999999'/>",
                           "<row><c r='ZZZZZZZZZZZZZZZ1'/></row>", "<row"})
    EXPECT_THAT(refusal(workbook(rows)), HasSubstr("damaged")) << rows;
  EXPECT_THAT(refusal(workbook("<row><c><v>1</v></c></row><row r='1000000'><c r='XFD1'><v>1</v></c></row>")),
              HasSubstr("limit"));
}

}  // namespace
}  // namespace krig::detail
