// No update is lost, no table is destroyed, and limits hold.

#include "cli/command_test.hpp"

namespace krig::test {
namespace {

class Safety : public CommandTest {
 protected:
  void SetUp() override {
    write_sine("train.csv", 40);
    write_sine("new.csv", 3);
    krig("fit train.csv --no-optimize -o m");
  }
  int rows() const { return krig("info m --json").json()["rows"]; }
};

TEST_F(Safety, ConcurrentUpdatesAllCount) {
  const Outcome all =
      shell("for i in 1 2 3 4 5 6; do \"$KRIG\" update m new.csv -o m >/dev/null & done; wait");
  EXPECT_EQ(all.err, "");
  EXPECT_EQ(rows(), 40 + 6 * 3);
}

TEST_F(Safety, AnUpdateThatFailsChangesNothing) {
  EXPECT_EQ(attempt("update m new.csv -o m >/dev/full").status, 1);
  // A pipe whose reader has gone.
  EXPECT_EQ(shell("mkfifo p; exec 3<>p 4>p 3<&-; \"$KRIG\" update m new.csv -o m >&4").status, 1);
  EXPECT_EQ(rows(), 40);
  EXPECT_EQ(shell("ls -a | grep tmp").out, "");
}

TEST_F(Safety, TheOutputNeverReplacesATable) {
  const std::string table = files.read("train.csv");
  files.write("table", table);
  files.write("broken.CSV", "x,y\n1,2,3\n\"");
  expect_failure("fit - -o train.csv < train.csv", 1, "would replace");
  for (const char* name : {"train.csv", "table", "broken.CSV"}) {
    expect_failure(std::string("update m new.csv -o ") + name, 1, "would replace the table");
    expect_failure(std::string("plot m -o ") + name, 1, "would replace the table");
  }
  EXPECT_EQ(files.read("train.csv"), table);
  files.write("empty.txt", "");
  krig("update m new.csv -o empty.txt");
  krig("update m new.csv -o empty.txt");
}

TEST_F(Safety, TheOutputReplacesOnlyModelsAndPictures) {
  for (const std::string content :
       {"x\n1\n2\n", "\xD0\xCF\x11\xE0", "PK\3\4", "x,y\n1,2,3\n\"", "<?xml version='1.0'?><Workbook/>"}) {
    files.write("old", content);
    expect_failure("fit train.csv -o old", 1, "which is no model or picture");
    EXPECT_EQ(files.read("old"), content);
  }
  files.write("damaged", files.read("m").substr(0, 20));
  files.write("old.krig", "?");
  for (const char* name : {"damaged", "old.krig"}) krig(std::string("update m new.csv -o ") + name);
  for (int i = 0; i < 2; ++i) krig("plot m -o picture");
}

TEST_F(Safety, ACodeInAShortTableIsJudgedByTheModelsRows) {
  files.write("code.csv", "x,y\n7,-9999\n");
  EXPECT_THAT(krig("update m code.csv -o m2").err, HasSubstr("'-9999' looks like a code"));
  files.write("far.csv", "x\n1e31\n");
  EXPECT_THAT(krig("predict m far.csv").err, HasSubstr("'1e31' looks like a code"));

  files.write("two.csv", "x,a,b\n1,1,900\n2,2,1100\n3,3,950\n");
  krig("fit two.csv --target a --target b --no-optimize -o m");
  files.write("code.csv", "x,a,b\n4,999,999\n");
  const std::string warnings = krig("update m code.csv -o m2").err;
  EXPECT_THAT(warnings, HasSubstr("column 'a': '999' looks like a code"));
  EXPECT_THAT(warnings, Not(HasSubstr("column 'b'")));
}

TEST_F(Safety, UnderAnAddressLimitItWorksOrSaysWhy) {
  if (shell("ulimit -v 2000000; \"$KRIG\" --version").status != 0) GTEST_SKIP() << "a sanitizer needs more";
  write_sine("more.csv", 300);
  for (const int megabytes : {150, 260, 330, 600}) {
    const Outcome fit =
        shell(fmt::format("ulimit -v {}; ulimit -t 20; \"$KRIG\" fit more.csv -o m", megabytes << 10));
    EXPECT_TRUE(fit.status == 0 ||
                (megabytes < 600 && fit.status == 1 && fit.err.find("out of memory") != std::string::npos))
        << megabytes << ": " << fit.err;
  }
  // Its factor would take 650 MB, and rbf has no state-space form.
  write_sine("many.csv", 9000);
  const Outcome large = shell(
      "ulimit -v 600000; \"$KRIG\" fit many.csv --kernel 'rbf()' --no-optimize --cg-probes 2 --json -o m");
  ASSERT_EQ(large.status, 0) << large.err;
  EXPECT_EQ(large.json()["solver"], "cg");
}

TEST_F(Safety, OversizedInputIsRefused) {
  expect_failure("suggest m -q 1000000", 1, "must be from 1 to 4096");
  shell("truncate -s 5G sparse.csv");
  expect_failure("fit sparse.csv -o m", 1, "limit of 4 GiB");
  shell(
      "head -c 67108864 /dev/zero | tr '\\0' '\\n' | gzip -1 > one.gz; for i in $(seq 65); do cat one.gz; "
      "done > bomb.gz");
  EXPECT_THAT(shell("cat bomb.gz | \"$KRIG\" fit - -o m").err, HasSubstr("limit of 4 GiB"));
}

TEST_F(Safety, ControlCodesReachAFileButNoTerminal) {
  const std::string label = "\x1B]0;title\a\u009B2J";
  write_table("odd.csv", "c" + label + ",x,y", 6,
              [&](int i) { return fmt::format("{}{},{},{}", label, i % 2, i, std::sin(i)); });
  krig("fit odd.csv -o m");
  EXPECT_THAT(krig("predict m odd.csv").out, HasSubstr(label));
  for (const char* command : {"predict m odd.csv", "suggest m", "info m --json", "info m"}) {
    const Outcome shown = shell(fmt::format("script -qec \"'$KRIG' {}\" /dev/null", command));
    ASSERT_EQ(shown.status, 0) << shown.out << shown.err;
    EXPECT_THAT(shown.out, HasSubstr("title"));
    for (const char* code : {"\x1B]", "\a", "\u009B"})
      EXPECT_THAT(shown.out, Not(HasSubstr(code))) << command;
  }
}

class TableFlags : public CommandTest {};

TEST_F(TableFlags, KeepCarriesIdentifiersThrough) {
  write_sine("train.csv", 10);
  krig("fit train.csv -o m");
  files.write("sites.csv", "site,x,mean\n007,2,a\nA2,NA,b\n=A3,6,c\n");
  const Outcome kept = krig("predict m sites.csv --drop-missing --keep site,x,mean --mean-only");
  EXPECT_THAT(kept.out, testing::StartsWith("site,input_mean,x,mean\n007,a,2,"));
  EXPECT_THAT(kept.cells("site"), testing::ElementsAre("007", "'=A3"));
  expect_failure("predict m train.csv --keep site", 1, "has no column 'site'");
}

TEST_F(TableFlags, ErrorBarsNeedASingleTarget) {
  files.write("two.csv", "x,e,a,b\n1,1,1,2\n2,1,2,1\n");
  const std::string fit = "fit two.csv --inputs x --target a --target b --no-optimize -o m";
  krig(fit);
  for (const std::string& command : {fit, std::string("update m two.csv -o m")})
    expect_failure(command + " --error-column e", 2, "--error-column needs a single target");
}

TEST_F(TableFlags, AModelKeepsItsCodesErrorBarsAndNames) {
  files.write("old.csv", "\xE4\xE5\xED\xFC,err,y\n1,0.02,1\n2,0.02,-9999\n3,0.02,2\n");
  const Json fit =
      krig("fit old.csv --encoding cp1251 --error-column err --missing -9999,-99 --drop-missing --json -o m")
          .json();
  EXPECT_EQ(fit["inputs"][0], "день");
  EXPECT_EQ(fit["rows"], 2);
  EXPECT_DOUBLE_EQ(fit["noise"].get<double>(), 0.0004);
  files.write("new.csv", "день,err,y\n4,0.05,3\n5,0.05,-99\n");
  expect_failure("update m new.csv -o m", 1, "the value is missing ('-99')");
  EXPECT_DOUBLE_EQ(krig("update m new.csv --drop-missing --json -o m").json()["noise"].get<double>(), 0.0011);
  EXPECT_THAT(attempt("fit old.csv -o m").err, HasSubstr("encoding is guessed to be Windows-1252"));
}

}  // namespace
}  // namespace krig::test
