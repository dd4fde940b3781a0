// Classes, counts, transforms, sampled hyperparameters and fidelities, from a table to its results.

#include "command_test.hpp"

namespace krig::test {
namespace {

class Uncertainty : public CommandTest {
 protected:
  void write_leaves(const std::vector<std::string>& kinds) {
    write_table("a.csv", "length,width,kind", 30, [&](int i) {
      return fmt::format("{},{},{}", 3 * (i % 3) + 0.6 * normal(), normal(), kinds[i % 3]);
    });
    files.write("at.csv", "length,width\n6,0\n0,0\n");
  }
};

TEST_F(Uncertainty, ATargetOfTextIsClassified) {
  write_leaves({"oak", "=ash", "elm"});
  const Json report = krig("fit a.csv -o m --json").json();
  EXPECT_EQ(report["classes"], Json({"=ash", "elm", "oak"}));
  EXPECT_EQ(report["method"], "variational");
  const Outcome predicted = krig("predict m at.csv");
  EXPECT_EQ(predicted.cells("label"), std::vector<std::string>({"elm", "oak"}));
  EXPECT_GT(predicted.numbers("probability_elm").at(0), 0.8);
  EXPECT_NEAR(predicted.numbers("probability_elm")[0] + predicted.numbers("probability_oak")[0] +
                  predicted.numbers("probability_=ash")[0],
              1, 1e-12);
  EXPECT_THAT(krig("predict m a.csv").out, testing::Not(HasSubstr(",=ash")));
  EXPECT_GT(krig("score m a.csv --json").json()["accuracy"], 0.95);
  EXPECT_EQ(krig("update m a.csv -o more --json").json()["rows"], 60);
  krig("plot m -o m.svg");
  EXPECT_THAT(files.read("m.svg"), HasSubstr("probability of oak"));
  files.write("new.csv", "length,width,kind\n1,1,yew\n");
  expect_failure("update m new.csv -o more", 1, "yew");
  expect_failure("suggest m", 1, "classes");
}

TEST_F(Uncertainty, NumbersAreClassesOnRequest) {
  write_leaves({"10", "2", "7"});
  const Json report =
      krig("fit a.csv -o m --likelihood robust-max --inducing 6 --batch-size 16 --json").json();
  EXPECT_EQ(report["classes"], Json({"2", "7", "10"}));
  EXPECT_EQ(report["inducing_points"], 6);
  EXPECT_EQ(krig("predict m at.csv").numbers("label"), Numbers({7, 10}));
  EXPECT_GT(krig("score m a.csv --json").json()["accuracy"], 0.9);
}

TEST_F(Uncertainty, CountsTakeAnExposure) {
  write_table("a.csv", "policies,age,claims", 40, [&](int i) {
    const int policies = 50 + 20 * (i * 7 % 40);
    return fmt::format("{},{},{}", policies, 20 + i, std::poisson_distribution(0.12 * policies)(random));
  });
  files.write("at.csv", "age,policies\n45,100\n45,10000\n");
  for (const std::string model : {"poisson", "poisson --method laplace", "negative-binomial"}) {
    EXPECT_EQ(krig("fit a.csv -o m --exposure policies --json --likelihood " + model).json()["exposure"],
              "policies");
    const Numbers means = krig("predict m at.csv").numbers("mean");
    EXPECT_NEAR(means.at(0), 12, 0.8);
    EXPECT_NEAR(means.at(1) / means[0], 100, 1e-8);
  }
  krig("plot m -o m.svg");
  files.write("at.csv", "age,policies\n45,0\n");
  expect_failure("predict m at.csv", 1, "row 1 (line 2), column 'policies'");
  expect_failure("fit a.csv -o m --exposure policies", 2, "--exposure needs");
}

TEST_F(Uncertainty, ATransformKeepsResultsPositiveAndInTheTargetsUnits) {
  write_table("a.csv", "x,y", 50, [&](int i) {
    return fmt::format("{},{}", i / 8.0, std::exp(2 + 2 * std::sin(i / 8.0) + 0.3 * normal()));
  });
  files.write("at.csv", "x\n4.71\n");
  EXPECT_EQ(krig("fit a.csv -o m --transform auto --json").json()["transform"], "log");
  const Outcome predicted = krig("predict m at.csv");
  EXPECT_GT(predicted.numbers("lower").at(0), 0);
  EXPECT_NEAR(predicted.numbers("median").at(0), 1, 0.25);
  EXPECT_GT(predicted.numbers("mean").at(0), predicted.numbers("median").at(0));
  krig("fit a.csv -o plain");
  EXPECT_LT(krig("score m --loo --json").json()["nlpd"], krig("score plain --loo --json").json()["nlpd"]);
  EXPECT_NEAR(krig("suggest m").numbers("x").at(0), 1.57, 0.6);
  krig("plot m -o m.svg");
  files.write("zero.csv", "x,y\n1,2\n2,0\n");
  expect_failure("update m zero.csv -o m", 1, "row 2 (line 3), column 'y'");
}

TEST_F(Uncertainty, FewRowsAreWarnedOfAndSampled) {
  write_sine("a.csv", 7);
  EXPECT_THAT(krig("fit a.csv -o m").err, HasSubstr("--hyperparameter-samples"));
  const Json report = krig("fit a.csv -o m --hyperparameter-samples 8 --json").json();
  EXPECT_EQ(report["hyperparameter_samples"], 8);
  EXPECT_LT(report["r_hat"], 1.1);
  EXPECT_EQ(krig("update m a.csv -o more --json").json()["hyperparameter_samples"], 8);
  EXPECT_EQ(krig("score m a.csv --json").json()["coverage95"], 1);
  EXPECT_EQ(krig("suggest m -q 2").numbers("x").size(), 2);
}

TEST_F(Uncertainty, FidelitiesLendTheirShape) {
  write_table("a.csv", "x,coarse,fine", 21, [&](int i) {
    const double x = i / 20.0;
    return fmt::format("{},{},{}", x, std::sin(14 * x),
                       i % 4 == 0 ? std::to_string(2 * std::sin(14 * x) + x) : "");
  });
  files.write("at.csv", "x\n0.1\n");
  krig("fit a.csv -o m --target coarse --target fine --fidelities");
  EXPECT_NEAR(krig("predict m at.csv").numbers("fine_mean").at(0), 2 * std::sin(1.4) + 0.1, 0.05);
}

}  // namespace
}  // namespace krig::test
