// Estimates before long work.

#include "support/cases.hpp"

namespace krig::test {
namespace {

// The estimate that comes before the work, which is then cancelled.
Progress estimate_of(const std::function<void()>& work) {
  Progress estimate;
  const ProgressScope scope([&](const Progress& progress) {
    if (!progress.advice.empty()) estimate = progress;
    return progress.advice.empty();
  });
  EXPECT_FAILS(Cancelled, "estimating", work());
  return estimate;
}

bool advises(const Progress& estimate, const std::string& words) {
  return estimate.seconds > 60 && estimate.advice.find(words) != std::string::npos;
}

TEST(Estimates, ComeBeforeLongWorkAndNameTheQuickerMethod) {
  const Options slow{.device = Device::cpu(), .threads = 1};
  const Matrix x = uniform(70000, 2, 1);
  const GP gp(rbf({0.5}), GaussianLikelihood(0.1));
  EXPECT_TRUE(
      advises(estimate_of([&] { gp.condition(x, x.col(0), slow); }), "--neighbours 30) would take about"));
  EXPECT_TRUE(advises(estimate_of([&] { gp.fit(x.col(0), x.col(1), slow); }), "state-space"));
  EXPECT_TRUE(
      advises(estimate_of([&] { SparseGP(rbf(), GaussianLikelihood(), 5000).fit(x, x.col(0), slow); }),
              "fewer inducing points"));
  const GP cycles(
      Kernel::parse("periodic(period=fixed(0.1)) + periodic(period=fixed(0.3)) + periodic(period=fixed(1))"));
  EXPECT_TRUE(advises(estimate_of([&] { cycles.fit(x.col(0), x.col(1), slow); }), "fewer states"));
  const Posterior wide =
      VecchiaGP(gp.kernel(), gp.likelihood(), {2000}).condition(x.topRows(3000), x.col(0).head(3000), slow);
  EXPECT_TRUE(advises(estimate_of([&] { wide.predict(x); }), "predicting 70000 points"));
  EXPECT_TRUE(advises(estimate_of([&] { wide.log_marginal_likelihood(); }), "fewer neighbours"));

  const ProgressScope scope([](const Progress& progress) { return progress.advice.empty(); });
  EXPECT_NO_THROW(gp.fit(x.topRows(50), x.col(0).head(50), slow).posterior.predict(x.topRows(50)));
}

}  // namespace
}  // namespace krig::test
