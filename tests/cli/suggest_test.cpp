#include <set>

#include "command_test.hpp"

namespace krig::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

class SuggestCommand : public CommandTest {
 protected:
  // sin(x) is greatest at 1.571 and least at 4.712.
  void fit_sine() {
    write_table("sine.csv", "x,y", 13,
                [](int i) { return fmt::format("{},{}", i / 2.0, std::sin(i / 2.0)); });
    krig("fit sine.csv -o sine.krig");
  }
};

TEST_F(SuggestCommand, MaximisesUnlessToldOtherwiseWithEachAcquisition) {
  fit_sine();
  for (const std::string name : {"ei", "ucb", "kg", "thompson"}) {
    const std::string line = "suggest sine.krig --bounds x=0:6 --acquisition " + name;
    const Outcome greatest = krig(line);
    EXPECT_THAT(greatest.out, testing::StartsWith("x,mean,variance,lower,upper\n"));
    EXPECT_THAT(greatest.err, testing::MatchesRegex("krig: warning: 13 rows are few[^\n]*\n"));
    EXPECT_THAT(greatest.numbers("x"), ElementsAre(DoubleNear(1.571, 0.45))) << name;
    EXPECT_THAT(krig(line + " --minimize").numbers("x"), ElementsAre(DoubleNear(4.712, 0.45))) << name;
  }
  EXPECT_GT(krig("suggest sine.krig --bounds x=0:12 --acquisition variance").numbers("x").at(0), 8);
}

TEST_F(SuggestCommand, PrintsWhatPredictWouldAndRepeatsForASeed) {
  fit_sine();
  const std::string line = "suggest sine.krig --bounds x=-3:9 -q 3 --acquisition thompson --seed ";
  const Outcome first = krig(line + "1");
  files.write("next.csv", first.out);
  EXPECT_EQ(krig("predict sine.krig next.csv").out, first.out);
  EXPECT_EQ(krig(line + "1").out, first.out);
  EXPECT_NE(krig(line + "2").out, first.out);
}

TEST_F(SuggestCommand, AvoidsPendingExperimentsAndUsesUpIntegers) {
  fit_sine();
  const std::string line = "suggest sine.krig --bounds x=0.5:5.5 --integer x ";
  const Outcome first = krig(line + "-q 2");
  files.write("started.csv", first.out);
  std::multiset<std::string> all;
  for (const Outcome& outcome : {first, krig(line + "-q 3 --pending started.csv")}) {
    for (const std::string& cell : outcome.cells("x")) all.insert(cell);
  }
  EXPECT_THAT(all, ElementsAre("1", "2", "3", "4", "5"));
  expect_failure(line + "-q 4 --pending started.csv", 1, "too few distinct points");
}

TEST_F(SuggestCommand, WritesCategoriesAndDatesAsTheTableDid) {
  write_table("crops.csv", "sown,soil,yield", 20, [](int i) {
    const int day = 1 + 3 * (i / 2);
    return fmt::format("2024-03-{:02},{},{}", day, i % 2 == 0 ? "clay" : "loam",
                       5 * (i % 2) - 0.02 * (day - 14.6) * (day - 14.6));
  });
  krig("fit crops.csv --categorical soil -o crops.krig");
  const Outcome free = krig("suggest crops.krig -q 2");
  EXPECT_THAT(free.cells("soil"), Each("loam"));
  EXPECT_THAT(free.cells("sown"), testing::UnorderedElementsAre("2024-03-14", "2024-03-15"));
  EXPECT_THAT(free.err, HasSubstr("no --bounds for 'sown',"));
  files.write("next.csv", free.out);
  EXPECT_EQ(krig("predict crops.krig next.csv").out, free.out);
  EXPECT_THAT(krig("suggest crops.krig --bounds soil=clay sown=2024-03-20:2024-03-27").out,
              HasSubstr("\n2024-03-20,clay,"));
}

TEST_F(SuggestCommand, WritesTheDayThatItChoseWithinAMonth) {
  write_table("months.csv", "month,sales", 12,
              [](int i) { return fmt::format("2024-{:02},{}", i + 1, std::sin(i / 3.0)); });
  krig("fit months.csv -o months.krig");
  const Outcome next = krig("suggest months.krig -q 2");
  EXPECT_NE(next.cells("month").at(0), next.cells("month").at(1));
  files.write("next.csv", next.out);
  EXPECT_EQ(krig("predict months.krig next.csv").out, next.out);
}

TEST_F(SuggestCommand, OptimisesOneOfSeveralTargets) {
  write_table("two.csv", "x,a,b", 13, [](int i) {
    return fmt::format("{},{},{}", i / 2.0, std::sin(i / 2.0), 100 - std::cos(i / 2.0));
  });
  krig("fit two.csv --target a --target b -o two.krig");
  EXPECT_THAT(krig("suggest two.krig --bounds x=0:6 --target a").numbers("x"),
              ElementsAre(DoubleNear(1.571, 0.2)));
  const Outcome second = krig("suggest two.krig --bounds x=0:6 --target b");
  EXPECT_THAT(second.numbers("x"), ElementsAre(DoubleNear(3.142, 0.2)));
  EXPECT_THAT(second.numbers("b_mean"), ElementsAre(DoubleNear(101, 0.05)));
  expect_failure("suggest two.krig --bounds x=0:6", 2, "--target must name the one to optimise");
}

TEST_F(SuggestCommand, NamesWhatIsWrong) {
  fit_sine();
  expect_failure("suggest sine.krig --bounds x=6:0", 1, "'x=6:0' is reversed");
  expect_failure("suggest sine.krig --bounds z=0:6", 1, "'z'");
  expect_failure("suggest sine.krig --bounds x=0:nan", 2, "'x=0:nan'");
  expect_failure("suggest sine.krig --bounds x=0.2:0.8 --integer x", 1, "--integer names 'x'");
  expect_failure("suggest sine.krig --bounds x=0:6 -q 0", 2, "-q");
  expect_failure("suggest sine.krig --bounds x=0:6 --acquisition luck", 2, "--acquisition");
  expect_failure("suggest sine.krig --bounds x=0:6 --pending absent.csv", 1, "absent.csv");
}

}  // namespace
}  // namespace krig::test
