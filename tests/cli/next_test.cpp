#include "cli/command_test.hpp"

namespace krig::test {
namespace {

using NextCommand = CommandTest;
using testing::StartsWith;

const std::string kRuns =
    "run,a,b,metal,yield,cost\nr1,0.1,0.2,Pd,31,1\nr2,0.5,0.4,Ni,58,4\nr3,0.7,0.1,Pd,71,5\nr4,0.2,0.7,Ni,40,"
    "6\nr5,0.9,0,Ni,Failed,\nr6,0.3,0.3,Pd,,\n";
const std::string kSpace = " --bounds a=0:1 b=0:1 metal=Pd,Ni --where 'a+b<=1'";

TEST_F(NextCommand, StartsFromNoTableAndGoesOnFromItsOwnOutput) {
  const std::string line =
      "next runs.csv --bounds a=0:1 b=0:1 rate=1e-5:1:log heat=40:120:5 size=16,32 layers=1:8 --integer "
      "layers --where 'a+b=1' --maximize y -q 3";
  const Outcome first = krig(line);
  EXPECT_THAT(first.out, StartsWith("a,b,rate,heat,size,layers,y,y_predicted,y_lower,y_upper\n"));
  EXPECT_THAT(first.err, HasSubstr("starts from no data"));
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(first.numbers("a").at(i) + first.numbers("b").at(i), 1, 1e-12);
    EXPECT_LE(first.cells("a").at(i).size(), 5);
    EXPECT_EQ(std::fmod(first.numbers("heat").at(i), 5), 0);
    EXPECT_EQ(std::fmod(first.numbers("layers").at(i), 1), 0);
  }
  files.write("runs.csv", first.out);
  EXPECT_EQ(krig(line).err, "krig: 0 complete, 3 pending, 0 failed\n");
  files.write("runs.csv", "y,a,b,rate,heat,size,layers\n");
  EXPECT_EQ(krig(line).numbers("a"), first.numbers("a"));
}

TEST_F(NextCommand, ReportsTheBestAndPrintsRowsInTheTablesOrder) {
  files.write("runs.csv", kRuns);
  const Outcome outcome =
      krig("next runs.csv" + kSpace + " --maximize yield --require 'cost <= 4.5' --exact -q 2");
  EXPECT_THAT(outcome.out,
              StartsWith("run,a,b,metal,yield,cost,yield_predicted,yield_lower,yield_upper,cost_predicted"));
  EXPECT_THAT(outcome.err, HasSubstr("'run' ignored"));
  EXPECT_THAT(outcome.err, HasSubstr("4 complete, 1 pending, 1 failed"));
  EXPECT_THAT(outcome.err, HasSubstr("best so far: yield 58, cost 4 at a 0.5, b 0.4, metal Ni"));
  EXPECT_LT(outcome.numbers("yield_lower").at(1), outcome.numbers("yield_upper").at(1));
}

TEST_F(NextCommand, GivesTheFrontAsJsonAndAsAPicture) {
  files.write("runs.csv", kRuns);
  const Json report =
      krig("next runs.csv" + kSpace + " --maximize yield --minimize cost --exact --json --plot front.svg")
          .json();
  ASSERT_EQ(report["pareto_front"].size(), 3);
  EXPECT_EQ(report["pareto_front"][0]["outcomes"], (Json{{"yield", 71}, {"cost", 5}}));
  EXPECT_TRUE(report["next"][0]["predicted"]["cost"]["mean"].is_number());
  EXPECT_THAT(files.read("front.svg"), HasSubstr("Pareto front"));
  expect_failure("next runs.csv --maximize yield --plot runs.csv", 1, "would replace");
}

TEST_F(NextCommand, ReadsASpreadsheetAsItIsSavedAndKeepsRetiredCategories) {
  files.write("runs.csv", kRuns);
  const Json plain = krig("next runs.csv --bounds a=0:1 b=0:1 metal=Pd --maximize yield --json").json();
  EXPECT_EQ(plain["next"][0]["inputs"]["metal"], "Pd");
  shell("sed -i 's/,/;/g; s/\\./,/g; s/$/\\r/' runs.csv");
  EXPECT_EQ(krig("next runs.csv --bounds a=0:1 b=0:1 metal=Pd --maximize yield --json").json(), plain);
  const Outcome outcome = krig("next runs.csv --bounds a=0:0.5 b=0.25 --maximize yield");
  EXPECT_THAT(outcome.out, HasSubstr(";0,25;;;;"));
  EXPECT_THAT(outcome.err, HasSubstr("6 of the 6 rows lie outside"));
}

TEST_F(NextCommand, ChoosesAmongCandidatesUntilTheyAreUsedUp) {
  files.write("all.csv", "name,id,mass,kind\n=one,7,1,p\ntwo,8,2.00004,q\nthree,9,3,p\nfour,10,4,q\n");
  files.write("runs.csv", "name,mass,kind,y\ntwo,2,q,1\nthree,3,p,2\nfour,4,q,failed\n");
  const Outcome outcome = krig("next runs.csv --candidates all.csv --minimize y -q 2");
  EXPECT_THAT(outcome.cells("name"), testing::ElementsAre("'=one"));
  EXPECT_THAT(outcome.err, HasSubstr("the space is used up"));
}

TEST_F(NextCommand, NamesWhatIsWrong) {
  files.write("runs.csv", kRuns);
  expect_failure("next runs.csv" + kSpace, 2, "--maximize or --minimize");
  expect_failure("next runs.csv --bounds a=0:x --maximize yield", 2, "LOW:HIGH");
  expect_failure("next runs.csv --bounds a=0-1 --maximize yield", 2, "LOW:HIGH");
  expect_failure("next runs.csv --bounds a=0:1 --maximize yield --require 'A<=0.3'", 1, "more than one role");
  expect_failure("next runs.csv --bounds a=0,5:1,5 --maximize yield", 2, "decimal points");
  expect_failure("next runs.csv" + kSpace + " --maximize taste", 1, "has no column 'taste'");
  expect_failure("next runs.csv" + kSpace + " --where 'a+b>=1.5' --maximize yield", 1,
                 "'a+b<=1', 'a+b>=1.5' together");
  expect_failure("next runs.csv --bounds b=0.1:1:log --maximize yield", 1, "row 5 (line 6), column 'b'");
  expect_failure("next runs.csv --bounds a=0:1 --maximize metal", 1, "'Pd' is not a number");
  expect_failure("next absent.csv --maximize yield", 1, "needs inputs");
}

TEST_F(NextCommand, InfoGivesSobolIndices) {
  write_table("a.csv", "a,b,y", 30, [&](int) {
    const double a = uniform();
    const double b = uniform();
    return fmt::format("{},{},{}", a, b, 2 * a + b);
  });
  krig("fit a.csv -o m");
  EXPECT_NEAR(krig("info m --sobol --bounds a=0:1 b=0:1 --json").json()["sobol"]["a"]["total"], 0.8, 0.01);
}

}  // namespace
}  // namespace krig::test
