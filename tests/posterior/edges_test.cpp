// Precision, long calls, forks and wide tables.

#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>
#include <utility>

#include "support/cases.hpp"

namespace krig::test {
namespace {

const Options kSingle{.device = Device::cpu(), .precision = Precision::float32};

TEST(Float32, KeepsNearlyEqualLabelsApart) {
  const Vector x{{0, 100, 200}};
  const Vector y{{0, 0, 5}};
  const Posterior white = GP(Kernel::parse("white()"), GaussianLikelihood(0.01)).condition(x, y, kSingle);
  EXPECT_EQ(white.predict_mean(Vector::Constant(1, 200.000001))(0), 0);
  EXPECT_TRUE(warns_of(white.summary(), "float64 was used"));
  const Vector labels{{0, 1, 1 + 1e-9}};
  const GP categories(Kernel::parse("categorical(lengthscale=0.01)"), GaussianLikelihood(1e-6));
  EXPECT_TRUE(near(categories.condition(labels, y, kSingle).predict_mean(labels), y, 1e-5));
}

TEST(Float32, SgprAgreesWithFloat64OrSaysSo) {
  const Matrix x = uniform(1500, 2, 1);
  const Matrix at = uniform(50, 2, 2);
  int warned = 0;
  for (const auto& [kernel, noise] : {std::pair{rbf({1.0}), 1.0},
                                      {rbf({1.0}), 1e-4},
                                      {rbf({0.2}), 0.1},
                                      {rbf({0.5}), 1e-2},
                                      {matern({.lengthscale = 1}), 0.1},
                                      {matern({.lengthscale = 5}), 1e-4}}) {
    const SparseGP gp(kernel, GaussianLikelihood(noise), Matrix(x.topRows(40)));
    const Posterior narrow = gp.condition(x, wave(x, 0.01), kSingle);
    const Vector ratios =
        narrow.predict(at).variance.cwiseQuotient(gp.condition(x, wave(x, 0.01)).predict(at).variance);
    const bool warns = warns_of(narrow.summary(), "float32 cannot resolve");
    warned += warns ? 1 : 0;
    EXPECT_TRUE(warns || (ratios.array() - 1).abs().maxCoeff() < 0.2) << noise << ": " << ratios.maxCoeff();
  }
  EXPECT_GT(warned, 0);
  EXPECT_LE(warned, 4);
}

TEST(SgprUpdates, KeepEveryRowInOrderAndEachBranchItsOwn) {
  const Matrix x = uniform(60, 2, 1);
  const Vector y = wave(x, 0.1);
  const SparseGP gp(rbf({0.8}), GaussianLikelihood(0.1), uniform(5, 2, 2));
  Posterior posterior = gp.condition(x.topRows(7), y.head(7));
  for (Index row = 7; row < 60; ++row) {
    EXPECT_EQ(posterior.update(x.topRows(2), y.head(2)).x().rows(), row + 2);
    posterior = posterior.update(x.row(row), y.row(row));
  }
  const Posterior want = gp.condition(x, y);
  EXPECT_EQ(posterior.x(), x);
  EXPECT_EQ(posterior.y(), y);
  EXPECT_EQ(posterior.summary().rows, 60);
  EXPECT_TRUE(near(posterior.log_marginal_likelihood(), want.log_marginal_likelihood(), 1e-10));
  EXPECT_TRUE(near(values_of(posterior.log_marginal_likelihood_gradient()),
                   values_of(want.log_marginal_likelihood_gradient()), 1e-8));
  const Matrix noise = Matrix::Constant(1, 1, 0.3);
  EXPECT_TRUE(near(posterior.update(x.row(0), y.row(0), noise).predict(x),
                   want.update(x.row(0), y.row(0), noise).predict(x), 1e-10));
}

TEST(Relevance, FindsTheInputsThatMatterAmongHundreds) {
  Matrix x = uniform(30, 300, 1);
  std::vector<double> lengthscales(300, 1e3);
  lengthscales[7] = lengthscales[250] = 2;
  const Vector y = 2 * x.col(7) + x.col(250);
  const Vector shares = input_relevance(GP(rbf({lengthscales}), GaussianLikelihood(1e-3)).condition(x, y));
  const auto spread = [&](Index column) {
    return (x.col(column).array() - x.col(column).mean()).square().sum();
  };
  const double want = 4 * spread(7) / (4 * spread(7) + spread(250));
  EXPECT_NEAR(shares(7), want, 0.05);
  EXPECT_NEAR(shares(250), 1 - want, 0.05);
}

TEST(ProgressScopes, ReachAndStopCallsThatTakeNoCallback) {
  const Matrix x = uniform(1200, 2, 1);
  const Vector y = wave(x, 0.1);
  const GP gp(matern({.lengthscale = 0.3}), GaussianLikelihood(0.01));
  const Posterior exact = gp.condition(x, y, {.device = Device::cpu()});
  const Posterior iterative =
      gp.condition(x.topRows(50), y.head(50), {.device = Device::cpu(), .solver = Solver::cg});
  const auto stopped_in = [](const std::function<void()>& call) {
    std::string stage;
    const ProgressScope scope([&](const Progress& now) {
      stage = now.stage;
      return false;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(60));  // Until a report is due
    EXPECT_THROW(call(), Cancelled);
    return stage;
  };
  EXPECT_EQ(stopped_in([&] { exact.predict(x); }), "predicting");
  EXPECT_EQ(stopped_in([&] { exact.leave_one_out(); }), "leaving rows out");
  EXPECT_EQ(stopped_in([&] { SamplePaths(exact, 2); }), "drawing paths");
  EXPECT_NE(stopped_in([&] { gp.condition(x, y, {.device = Device::cpu(), .threads = 1}); }), "");
  EXPECT_NE(stopped_in([&] { exact.update(x, y); }), "");
  EXPECT_NE(stopped_in([&] { iterative.update(x, y); }), "");
  EXPECT_NE(stopped_in([&] { exact.training_covariance().multiply(y); }), "");
  EXPECT_TRUE(near(exact.predict(x.topRows(3)), gp.condition(x, y).predict(x.topRows(3)), 1e-9));
}

// The thread is held inside the lock under which the log likelihood is first computed.
TEST(Forks, AChildInheritsNoHeldLock) {
  const Matrix x = uniform(60, 2, 1);
  const Posterior posterior =
      GP(matern({.lengthscale = 0.3}), GaussianLikelihood(0.01))
          .condition(x, wave(x, 0.1), {.device = Device::cpu(), .solver = Solver::cg, .threads = 1});
  std::promise<void> entered;
  std::promise<void> forked;
  std::thread holder([&] {
    bool is_first = true;
    const ProgressScope scope([&](const Progress&) {
      if (std::exchange(is_first, false)) {
        entered.set_value();
        forked.get_future().wait();
      }
      return true;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
    posterior.log_marginal_likelihood();
  });
  ASSERT_EQ(entered.get_future().wait_for(std::chrono::seconds(20)), std::future_status::ready);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(std::isfinite(posterior.log_marginal_likelihood()) ? 0 : 1);
  }
  forked.set_value();
  holder.join();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(MeanFunctions, AFileRefusesAnotherFunctionOfTheSameName) {
  const auto line = [](double slope) {
    return Mean::function("a line", {[slope](const MatrixRef& x) { return Vector(slope * x.col(0)); }});
  };
  const Matrix x = uniform(5, 1, 1);
  const std::string bytes = to_bytes(GP(rbf({0.2}), GaussianLikelihood(0.01), line(2)).condition(x, 2 * x));
  line(-5);
  EXPECT_FAILS(Unsupported, "is not the one that the model was saved with", from_bytes(bytes));
  line(2);
  EXPECT_NEAR(from_bytes(bytes).predict_mean(Matrix{{3.0}})(0), 6, 1e-12);
}

}  // namespace
}  // namespace krig::test
