#include "cli/command_test.hpp"
#include "krig/krig.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

using Commands = CommandTest;
using testing::ElementsAre;
using testing::Not;
using testing::StartsWith;

const std::string given_model = " --kernel '2 * rbf(lengthscale=1.5)' --noise 0.5 --no-optimize --mean zero";

TEST_F(Commands, OneRowGivesTheClosedForm) {
  files.write("a.csv", "x,y\n1,3\n");
  files.write("b.csv", "y,x\n1,2.5\n");
  const Json fit = krig("fit a.csv -o m --json" + given_model).json();
  EXPECT_NEAR(fit["log_marginal_likelihood"], -0.5 * (9 / 2.5 + std::log(2 * M_PI * 2.5)), 1e-13);
  EXPECT_EQ(fit["noise"], 0.5);
  EXPECT_EQ(fit["jitter"], 0);
  EXPECT_EQ(fit["rows"], 1);
  EXPECT_EQ(fit["converged"], true);
  EXPECT_EQ(fit["warnings"], Json::array());
  EXPECT_EQ(fit["device"], "cpu");
  EXPECT_EQ(fit["solver"], "cholesky");
  EXPECT_EQ(fit["precision"], "float64");
  EXPECT_EQ(fit["kernel"], "2 * rbf(lengthscale=1.5)");

  const double k = 2 * std::exp(-0.5);
  const double mean = k * 3 / 2.5;
  const double variance = 2 - k * k / 2.5;
  const Outcome predicted = krig("predict m b.csv");
  EXPECT_THAT(predicted.out, StartsWith("x,mean,variance,lower,upper\n2.5,"));
  EXPECT_THAT(predicted.numbers("mean"), near({mean}, 1e-14));
  EXPECT_THAT(predicted.numbers("variance"), near({variance}, 1e-14));
  EXPECT_THAT(predicted.numbers("upper"), near({mean + 1.959964 * std::sqrt(variance + 0.5)}, 1e-6));
  EXPECT_EQ(predicted.err, "");
  const Outcome mean_only = krig("predict m b.csv --mean-only");
  EXPECT_THAT(mean_only.out, StartsWith("x,mean\n"));
  EXPECT_THAT(mean_only.numbers("mean"), near({mean}, 1e-14));

  const Json score = krig("score m b.csv --json").json();
  EXPECT_NEAR(score["rmse"], mean - 1, 1e-14);
  EXPECT_NEAR(score["nlpd"],
              0.5 * (std::pow(mean - 1, 2) / (variance + 0.5) + std::log(2 * M_PI * (variance + 0.5))),
              1e-13);
  EXPECT_EQ(score["coverage95"], 1);
}

TEST_F(Commands, UpdateEqualsConditioningOnAllRows) {
  write_sine("all.csv", 30);
  shell("head -n 21 all.csv >old.csv; tail -n 10 all.csv >new.csv");
  const Json whole = krig("fit all.csv -o whole --json" + given_model).json();
  krig("fit - -o m <old.csv" + given_model);
  const Json updated = krig("update m new.csv -o m --json").json();
  EXPECT_EQ(updated["rows"], 30);
  EXPECT_NEAR(updated["log_marginal_likelihood"], whole["log_marginal_likelihood"], 1e-11);
  EXPECT_THAT(krig("predict m all.csv").numbers("mean"),
              near(krig("predict whole all.csv").numbers("mean"), 1e-12));
}

TEST_F(Commands, ModelsPassBetweenTheCommandAndTheLibraryExactly) {
  write_sine("a.csv", 25);
  krig("fit a.csv -o m");
  const Posterior loaded = load(files / "m");
  const Vector mean = loaded.predict(loaded.x()).mean;
  const Vector upper = loaded.predict_interval(loaded.x()).upper;
  const Outcome predicted = krig("predict m a.csv");
  EXPECT_EQ(predicted.numbers("mean"), Numbers(mean.begin(), mean.end()));
  EXPECT_THAT(predicted.numbers("upper"), near({upper.begin(), upper.end()}, 1e-13));

  save(loaded.with_columns({}), files / "unnamed");
  EXPECT_EQ(krig("predict unnamed a.csv").numbers("mean"), predicted.numbers("mean"));
  EXPECT_EQ(krig("score unnamed a.csv").out, krig("score m a.csv").out);
}

TEST_F(Commands, ModelsPassBetweenCpuAndCuda) {
  KRIG_SKIP_WITHOUT_GPU();
  write_sine("a.csv", 25);
  for (const std::string device : {"cpu", "cuda"}) {
    EXPECT_THAT(krig("fit a.csv -o m --json --device " + device).json()["device"].get<std::string>(),
                StartsWith(device));
    const Outcome on_cpu = krig("predict m a.csv --device cpu");
    const Outcome on_gpu = krig("predict m a.csv --device cuda");
    for (const char* name : {"mean", "variance"})
      EXPECT_THAT(on_gpu.numbers(name), near(on_cpu.numbers(name), tolerance(Precision::float64, 1e4)));
  }
}

TEST_F(Commands, AModelRemembersItsPrecisionAndHeldNoise) {
  write_sine("a.csv", 20);
  krig("fit a.csv -o m --precision float32 --noise 0.125 --fix-noise");
  const Json info = krig("info m --json").json();
  EXPECT_EQ(info["precision"], "float32");
  EXPECT_EQ(info["noise"], 0.125);
  EXPECT_EQ(krig("info m --json --precision float64").json()["precision"], "float64");
  EXPECT_THAT(krig("info m").out, testing::ContainsRegex("\nnoise +0.125\n"));
}

TEST_F(Commands, DatesAndTextComeBackAsTyped) {
  write_table("a.csv", "when;site;remark;y", 20, [](int i) {
    return fmt::format("{0}.1.2024;{1};note {2};{2},5", i + 1, i % 2 ? "=north" : "south", i);
  });
  expect_failure("fit a.csv -o m", 1, "--inputs");
  EXPECT_THAT(krig("fit --inputs when site a.csv -o m").out, HasSubstr("categorical("));
  files.write("b.csv", "Site,When\n=north,10 Jan 2024\n");
  const Outcome predicted = krig("predict m b.csv");
  EXPECT_THAT(predicted.out, HasSubstr("\n10 Jan 2024,'=north,"));
  EXPECT_THAT(predicted.numbers("mean"), near({9.5}, 0.1));
  files.write("c.csv", predicted.out);
  EXPECT_EQ(krig("predict m c.csv").out, predicted.out);

  files.write("d.csv", "site,when,y\nwest,2024-01-05,4\n");
  expect_failure("predict m d.csv", 1, "'west' is not among the model's categories");
  expect_failure("fit a.csv --inputs when,site --kernel 'rbf()' -o m", 1, "categorical(dims=[1])");
  EXPECT_THAT(krig("update m d.csv -o m").err, HasSubstr("new categories: 'west'"));
  EXPECT_THAT(krig("predict m d.csv").cells("site"), ElementsAre("west"));
}

TEST_F(Commands, MissingValuesAreAnErrorOrAreCounted) {
  files.write("a.csv", "x,y\n1,1\n2,NA\n3,2\n");
  expect_failure("fit a.csv -o m", 1, "a.csv, row 2 (line 3), column 'y'");
  const Outcome fit = krig("fit a.csv -o m --drop-missing --json");
  EXPECT_EQ(fit.json()["rows"], 2);
  EXPECT_EQ(fit.json()["dropped_rows"], 1);
  EXPECT_THAT(fit.err, HasSubstr("dropped 1 row"));
}

TEST_F(Commands, FailuresLeaveTheOldFilesWhole) {
  write_sine("a.csv", 200);
  files.write("bad.csv", "x,y\n1,2\n2,oops\n3,4\n");
  krig("fit a.csv -o m" + given_model);
  const std::string before = files.read("m");
  expect_failure("fit bad.csv -o m", 1, "'oops' is not a number");
  expect_failure("update m bad.csv -o m", 1, "row 2");
  expect_failure("fit a.csv -o m --kernel 'rbf(lengthscale='", 1, "kernel");
  expect_failure("fit a.csv -o m --device cuda:99", 1, "krig: ");  // The cause depends on the machine.
  expect_failure("fit a.csv -o a.csv", 1, "would replace");
  expect_failure("plot m -o m", 1, "would replace");
  expect_failure("fit a.csv -o absent/m", 1, "No such file");
  expect_failure("predict a.csv a.csv", 1, "not a krig model");
  expect_failure("predict m m", 1, "not a table");
  expect_failure("predict m a.csv >/dev/full", 1, "No space left");
  const Outcome full = shell("ulimit -f 2; \"$KRIG\" update m a.csv -o m");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("cannot write 'm'"));
  EXPECT_EQ(files.read("m"), before);
  EXPECT_THAT(shell("ls -A").out, Not(HasSubstr(".tmp")));
}

TEST_F(Commands, WrongUsageHasStatus2) {
  for (const auto& [arguments, cause] :
       std::vector<std::pair<std::string, std::string>>{{"", "a command is required"},
                                                        {"train a.csv", "train"},
                                                        {"fit a.csv", "--output"},
                                                        {"fit -o m", "a table is required"},
                                                        {"fit a.csv -o m --device gpu", "unknown device"},
                                                        {"fit a.csv -o m --threads 1.5", "--threads"},
                                                        {"fit a.csv -o m --seed -1", "--seed"},
                                                        {"fit a.csv -o m --noise abc", "--noise"},
                                                        {"fit a.csv -o m --likelihood normal", "student-t"},
                                                        {"fit a.csv -o m --fix-noise", "needs --noise"},
                                                        {"fit a.csv -o m --unknown", "--unknown"},
                                                        {"fit a.csv -o -", "name of a file"},
                                                        {"score m", "--loo"}}) {
    expect_failure(arguments, 2, cause);
  }
}

TEST_F(Commands, HelpHasAnExampleForEachCommand) {
  EXPECT_EQ(krig("--version").out, "krig " + version() + "\n");
  EXPECT_EQ(krig("info --json").json()["version"], version());
  const std::string overview = krig("--help").out;
  for (const std::string command : {"fit", "predict", "score", "update", "suggest", "plot", "info"}) {
    EXPECT_THAT(overview, HasSubstr("  " + command + " "));
    EXPECT_THAT(krig(command + " --help").out, HasSubstr("Example:\n  krig " + command + " "));
  }
}

TEST_F(Commands, ProgressShowsOnlyOnATerminal) {
  write_sine("a.csv", 30);
  EXPECT_EQ(krig("fit a.csv -o m").err, "");
  if (shell("command -v script").status != 0) GTEST_SKIP() << "script(1) is needed to make a terminal";
  const Outcome on_terminal = shell("KRIG=$KRIG script -qec '\"$KRIG\" fit a.csv -o m' /dev/null");
  EXPECT_THAT(on_terminal.out, StartsWith("\r["));
  EXPECT_THAT(on_terminal.out, HasSubstr(" \rrows "));
}

TEST_F(Commands, AnInterruptEndsItAndLeavesTheOldModel) {
  files.write("m", "\x89KRIG old");
  // Opening the pipe to write waits until krig has opened it, and so has set its handler.
  const Outcome outcome = shell("mkfifo rows; \"$KRIG\" fit rows -o m & exec 3>rows; kill -TERM $!; wait $!");
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.err, StartsWith("krig: interrupted\n"));
  EXPECT_EQ(files.read("m"), "\x89KRIG old");
}

TEST_F(Commands, PlotsSuitTheNumberOfInputs) {
  write_table("a.csv", "a<b,c&d,e,y", 30, [&](int) {
    const double a = uniform();
    return fmt::format("{},{},{},{}", a, uniform(), uniform(), std::sin(4 * a));
  });
  const auto count = [&](const std::string& part) {
    const std::string svg = files.read("p.svg");
    int found = 0;
    for (std::size_t at = svg.find(part); at != std::string::npos; at = svg.find(part, at + 1)) ++found;
    return found;
  };
  krig("fit a.csv --inputs 1 -o m && \"$KRIG\" plot m -o p.svg");
  EXPECT_EQ(count("<circle"), 30);
  EXPECT_EQ(count("<polygon"), 1);
  EXPECT_EQ(count(">a&lt;b<"), 1);
  krig("fit a.csv --inputs 1,2 -o m && \"$KRIG\" plot m -o p.svg");
  EXPECT_EQ(count(">c&amp;d<"), 2);
  EXPECT_EQ(count("standard deviation of y"), 1);
  krig("fit a.csv -o m && \"$KRIG\" plot m -o p.svg");
  EXPECT_EQ(count("<polygon"), 3);
  EXPECT_EQ(count("Leave-one-out"), 1);
  krig("plot --bounds 2=0.5 e=0.5 'a<b=10:20' m -o p.svg");
  EXPECT_EQ(count("<polygon"), 1);
  EXPECT_EQ(count(">16<"), 1);
  expect_failure("plot m --bounds e=2:1 -o p.svg", 1, "reversed");
  expect_failure("plot m --bounds z=1:2 -o p.svg", 1, "no column 'z'");
}

}  // namespace
}  // namespace krig::test
