#include "cli/command_test.hpp"

namespace krig::test {
namespace {

using ModelFlags = CommandTest;

// The series' means are those of a dense solve in NumPy.
TEST_F(ModelFlags, ComeBackFromFilesOfVersion2) {
  std::filesystem::copy("tests/data/models", files.folder());
  files.write("at.csv", "t,x,kind\n2,4.5,dog\n6,4.5,dog\n");
  files.write("more.csv", "t,y,error\n6,-999,0.1\n7,0.5,0.2\n");
  EXPECT_EQ(krig("info version-2-series.krig --json").json()["solver"], "state-space");
  EXPECT_NEAR(krig("predict version-2-series.krig at.csv").numbers("mean").at(0), 0.7551374639621824, 1e-12);
  krig("update version-2-series.krig more.csv --drop-missing -o m");
  EXPECT_NEAR(krig("predict m at.csv").numbers("mean").at(1), -0.3119860336868516, 1e-12);
  EXPECT_NEAR(krig("score version-2-classes.krig at.csv --json").json()["nlpd"], -std::log(0.77558027), 1e-6);
}

TEST_F(ModelFlags, AVecchiaModelOfFormatVersion3Opens) {
  std::filesystem::copy("tests/data/models", files.folder());
  files.write("at.csv", "a,b\n0.5,0.5\n");
  EXPECT_EQ(krig("info version-3-vecchia.krig --json").json()["prediction_neighbours"], 4);
  EXPECT_NEAR(krig("predict version-3-vecchia.krig at.csv").numbers("mean").at(0), 1.477102863055265, 1e-12);
}

TEST_F(ModelFlags, VariationalAndSampledModelsOfFormatVersion3Open) {
  std::filesystem::copy("tests/data/models", files.folder());
  files.write("at.csv", "x,years\n2.5,3\n");
  EXPECT_NEAR(krig("predict version-3-counts.krig at.csv").numbers("mean").at(0), 15.221855, 1e-4);
  EXPECT_NEAR(krig("predict version-3-labels.krig at.csv").numbers("probability_oak").at(0), 0.9903867, 1e-5);
  EXPECT_NEAR(krig("predict version-3-draws.krig at.csv").numbers("median").at(0), 21.9955235, 1e-5);
}

// The mean is that of the formulas in NumPy.
TEST_F(ModelFlags, AModelOfFormatVersion3WithAnAngleAndARadiusOpens) {
  std::filesystem::copy("tests/data/models", files.folder());
  files.write("at.csv", "x,y\n5,4\n");
  EXPECT_NEAR(krig("predict version-3-places.krig at.csv").numbers("mean").at(0), -0.527340578594, 1e-9);
}

TEST_F(ModelFlags, NeighboursAskForVecchiasApproximation) {
  const auto row = [&](int) {
    const double a = uniform();
    const double b = uniform();
    return fmt::format("{},{},{}", a, b, std::sin(6 * a) * b + 0.05 * normal());
  };
  write_table("a.csv", "a,b,y", 120, row);
  write_table("b.csv", "a,b,y", 30, row);
  const Json report = krig("fit a.csv -o m --neighbors 8 --json").json();
  EXPECT_EQ(report["method"], "vecchia");
  EXPECT_EQ(report["neighbours"], 8);
  EXPECT_EQ(report["prediction_neighbours"], 16);
  EXPECT_THAT(krig("info m").out, HasSubstr("approximation"));
  for (const std::string flags : {"b.csv", "b.csv --joint", "--loo"})
    EXPECT_LT(krig("score m --json " + flags).json()["rmse"], 0.08);
  const Numbers own = krig("predict m b.csv").numbers("mean");
  EXPECT_NE(krig("predict m b.csv --joint").numbers("mean"), own);
  // With every row as a neighbour both ways are exact.
  EXPECT_THAT(krig("predict m b.csv --prediction-neighbours 150 --joint").numbers("mean"),
              near(krig("predict m b.csv --prediction-neighbours 150").numbers("mean"), 1e-8));
  EXPECT_EQ(krig("update m b.csv -o m --json").json()["rows"], 150);
  EXPECT_EQ(krig("suggest m -q 2").numbers("a").size(), 2);

  expect_failure("fit a.csv -o m --neighbours 0", 2, "--neighbours: '0' is out of range");
  expect_failure("fit a.csv -o m --neighbours 5 --inducing 5", 2, "not both");
  expect_failure("fit a.csv -o m --prediction-neighbours 5", 2, "needs --neighbours");
  expect_failure("fit a.csv -o m --neighbours 5 --likelihood poisson", 2, "needs --likelihood gaussian");
}

TEST_F(ModelFlags, ALongFitIsAnnouncedWithoutATerminal) {
  write_table("a.csv", "a,b,y", 9000,
              [&](int) { return fmt::format("{},{},{}", uniform(), uniform(), normal()); });
  shell(
      "\"$KRIG\" fit a.csv -o m --threads 1 --device cpu 2>log & "
      "for i in $(seq 300); do grep -q note log && break; sleep 0.1; done; kill $!; wait");
  EXPECT_THAT(
      files.read("log"),
      testing::ContainsRegex(
          "^krig: note: fitting 9000 rows will take about [^\n]*--neighbours 30[^\n]*\nkrig: interrupted"));
}

TEST_F(ModelFlags, TrendsExtrapolate) {
  write_table("a.csv", "x,y", 20,
              [&](int i) { return fmt::format("{},{}", i, 3 + 2 * i - 0.5 * i * i + 0.01 * normal()); });
  files.write("far.csv", "x\n100\n");
  krig("fit a.csv -o m --mean quadratic");
  EXPECT_THAT(krig("predict m far.csv").numbers("mean"), near({3 + 200 - 5000}, 5));
  EXPECT_EQ(krig("fit a.csv -o m --mean linear --json").json()["mean"], "linear");
}

TEST_F(ModelFlags, LabelsGiveProbabilities) {
  write_table("a.csv", "x,y", 40, [](int i) { return fmt::format("{},{}", i, i < 20 ? "no" : "yes"); });
  files.write("b.csv", "x\n5\n35\n");
  krig("fit a.csv -o m --likelihood bernoulli");
  const Outcome predicted = krig("predict m b.csv");
  EXPECT_THAT(predicted.numbers("mean"), near({0.1, 0.9}, 0.1));
  EXPECT_LT(predicted.numbers("latent_mean").front(), -1);
  files.write("bad.csv", "x,y\n1,0\n2,2\n");
  expect_failure("fit bad.csv -o m --likelihood bernoulli", 1,
                 "row 2 (line 3), column 'y': '2' does not suit the bernoulli likelihood");
  expect_failure("update m bad.csv -o m", 1, "row 2 (line 3)");
}

TEST_F(ModelFlags, CountsGiveRates) {
  write_table("a.csv", "x,y", 60, [&](int i) {
    return fmt::format("{},{}", i, std::poisson_distribution<int>(i < 30 ? 20 : 4)(random));
  });
  files.write("b.csv", "x\n12\n48\n");
  krig("fit a.csv -o m --likelihood poisson");
  const Outcome predicted = krig("predict m b.csv");
  EXPECT_THAT(predicted.numbers("mean"), near({20, 4}, 4));
  for (const double end : predicted.numbers("upper")) EXPECT_EQ(end, std::round(end));
  files.write("bad.csv", "x,y\n1,0.5\n");
  expect_failure("fit bad.csv -o m --likelihood poisson", 1, "'0.5' does not suit the poisson likelihood");
}

TEST_F(ModelFlags, StudentTIgnoresAnOutlier) {
  write_table("a.csv", "x,y", 40, [&](int i) {
    return fmt::format("{},{}", 0.15 * i, i == 10 ? 30 : std::sin(0.15 * i) + 0.05 * normal());
  });
  files.write("b.csv", "x\n1.5\n");
  krig("fit a.csv -o m --likelihood student-t");
  EXPECT_THAT(krig("predict m b.csv").numbers("mean"), near({std::sin(1.5)}, 0.1));
}

TEST_F(ModelFlags, LearnedNoiseWidensTheIntervalWhereItShould) {
  write_table("a.csv", "x,y", 100,
              [&](int i) { return fmt::format("{},{}", i, (i < 50 ? 0.1 : 1) * normal()); });
  files.write("b.csv", "x\n20\n80\n");
  krig("fit a.csv -o m --likelihood heteroskedastic");
  const Outcome predicted = krig("predict m b.csv");
  const auto width = [&](int i) { return predicted.numbers("upper")[i] - predicted.numbers("lower")[i]; };
  EXPECT_GT(width(1), 4 * width(0));
}

TEST_F(ModelFlags, OneTargetFillsTheGapsOfAnother) {
  write_table("a.csv", "x,a,b", 40, [&](int i) {
    const double wave = std::sin(0.4 * i);
    return fmt::format("{},{},{}", i, wave + 0.02 * normal(),
                       i < 25 ? fmt::format("{}", 500 - 100 * wave + 2 * normal()) : "");
  });
  files.write("b.csv", fmt::format("x,a,b\n35,,{}\n", 500 - 100 * std::sin(14)));
  const Json fit = krig("fit a.csv --target a --target b -o m --json").json();
  EXPECT_EQ(fit["rows"], 65);
  EXPECT_EQ(fit["inputs"], Json::array({"x"}));
  const Outcome predicted = krig("predict m b.csv");
  EXPECT_THAT(predicted.numbers("a_mean"), near({std::sin(14)}, 0.05));
  EXPECT_THAT(predicted.numbers("b_mean"), near({500 - 100 * std::sin(14)}, 8));
  EXPECT_LT(krig("score m b.csv --json").json()["targets"]["b"]["rmse"], 8);
  EXPECT_LT(krig("score m --loo --json").json()["targets"]["a"]["rmse"], 0.05);
  EXPECT_EQ(krig("update m b.csv -o m --json").json()["rows"], 66);
  krig("plot m --target b -o p.svg");
}

TEST_F(ModelFlags, LeaveOneOutEqualsRefitsAndFindsTheInputThatMatters) {
  write_table("a.csv", "u,v,y", 6, [&](int i) { return fmt::format("{},{},{}", i, uniform(), std::sin(i)); });
  const std::string model = " --kernel 'rbf(lengthscale=[1.5, 30])' --noise 0.1 --no-optimize --mean zero";
  double squares = 0;
  double nlpd = 0;
  for (int line = 2; line <= 7; ++line) {
    shell(fmt::format("sed {0}d a.csv >rest.csv; sed -n '1p;{0}p' a.csv >one.csv", line));
    krig("fit rest.csv -o m" + model);
    const Json score = krig("score m one.csv --json").json();
    squares += std::pow(score["rmse"].get<double>(), 2) / 6;
    nlpd += score["nlpd"].get<double>() / 6;
  }
  krig("fit a.csv -o m" + model);
  const Json score = krig("score m --loo --json").json();
  EXPECT_NEAR(score["rmse"], std::sqrt(squares), 1e-12);
  EXPECT_NEAR(score["nlpd"], nlpd, 1e-12);
  EXPECT_EQ(score["calibration"].size(), 5);
  EXPECT_GT(krig("info m --json").json()["relevance"]["u"], 0.9);
}

TEST_F(ModelFlags, ApproximationsAgreeWithCholesky) {
  write_sine("a.csv", 120);
  krig("fit a.csv -o exact");
  const Numbers exact = krig("predict exact a.csv").numbers("mean");
  EXPECT_EQ(krig("fit a.csv -o m --inducing 15 --json").json()["method"], "sgpr");
  expect_failure("fit a.csv -o m --inducing 15 --method laplace", 2, "--inducing needs --method variational");
  EXPECT_THAT(krig("predict m a.csv").numbers("mean"), near(exact, 0.02));
  EXPECT_EQ(krig("fit a.csv -o m --solver cg --all-rows --json").json()["fit_rows"], 120);
  EXPECT_EQ(krig("info m --json").json()["solver"], "cg");
  EXPECT_THAT(krig("predict m a.csv").numbers("mean"), near(exact, 0.02));
  const Numbers solved = krig("predict m a.csv").numbers("variance");
  const Numbers cached = krig("predict m a.csv --cg-variance-cache 0.01").numbers("variance");
  for (std::size_t i = 0; i < solved.size(); ++i) EXPECT_NEAR(cached.at(i), solved[i], 0.03 * solved[i]);
  EXPECT_THAT(krig("predict exact a.csv --solver cg --cg-tolerance 1e-7").numbers("mean"), near(exact, 1e-7));
  EXPECT_THAT(krig("predict exact a.csv --solver state-space").numbers("mean"), near(exact, 1e-7));
  EXPECT_EQ(krig("fit a.csv -o m --solver state-space --json").json()["solver"], "state-space");
}

}  // namespace
}  // namespace krig::test
