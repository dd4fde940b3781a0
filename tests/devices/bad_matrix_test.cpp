// Singular and non-finite matrices. tests/custom_kernel has indefinite ones.

#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "devices/scene.hpp"
#include "support/simulator.hpp"

namespace krig::test {
namespace {

// The whole message is compared, so it is the same on every back end.
class BadMatrix : public OnEveryBackend {
 protected:
  template <class Expected>
  void expect_error(const std::function<void(const Options&)>& call, const std::string& words) const {
    const auto message = [&](const Options& settings) -> std::string {
      try {
        call(settings);
      } catch (const Expected& error) {
        return error.what();
      }
      return "no error";
    };
    const std::string on_cpu = message({.device = Device::cpu(), .precision = GetParam().precision});
    EXPECT_THAT(on_cpu, ::testing::HasSubstr(words));
    EXPECT_EQ(message(options()), on_cpu);
  }
};
KRIG_ON_EVERY_BACKEND(BadMatrix);

// A linear kernel is zero at the origin, and jitter is relative, so nothing can mend these.
TEST_P(BadMatrix, ASingularOneIsNamed) {
  const ExactGP gp(linear(), GaussianLikelihood(0.0));
  for (const Index n : {1, 4, 130}) {
    const Matrix zeros = Matrix::Zero(n, 1);
    expect_error<NotPositiveDefinite>([&](const Options& o) { gp.condition(zeros, zeros, o); },
                                      "(item 0, pivot 0)");
  }
}

TEST_P(BadMatrix, ASingularOneIsNamedAnywhereInABatch) {
  const ExactGP gp(linear(), GaussianLikelihood(0.1));
  for (const Index set : {0, 3, 6}) {
    Candidates candidates{
        .x_new = uniform(14, 2, 1), .sets = 7, .y_samples = uniform(2, 1, 2), .noise_new = Vector::Ones(14)};
    candidates.x_new.middleRows(2 * set, 2).setZero();
    candidates.noise_new.segment(2 * set, 2).setZero();
    expect_error<NotPositiveDefinite>(
        [&](const Options& o) { gp.condition(uniform(9, 2, 3), uniform(9, 1, 4), o).fantasize(candidates); },
        "(item " + std::to_string(set) + ", pivot 0)");
  }
}

// cuSOLVER's `info` stays 0 for an infinite diagonal.
TEST_P(BadMatrix, AnOverflowIsReportedAsThat) {
  const ExactGP gp(polynomial({.degree = 64, .offset = 0.5}), GaussianLikelihood(0.1));
  for (const Index n : {4, 130}) {
    Matrix x = 0.5 * uniform(n, 1, 1);
    x(n - 2, 0) = 300;
    expect_error<InvalidArgument>(
        [&](const Options& o) { gp.condition(x, x, o); },
        "overflowed in the covariance matrix (item 0, pivot " + std::to_string(n - 2));
  }
  const Matrix x = 0.5 * uniform(9, 1, 1);
  Candidates candidates{.x_new = 0.5 * uniform(15, 1, 2), .sets = 5, .y_samples = uniform(3, 1, 3)};
  candidates.x_new(3 * 3 + 1, 0) = 300;
  expect_error<InvalidArgument>([&](const Options& o) { gp.condition(x, x, o).fantasize(candidates); },
                                "(item 3, pivot 1)");
  expect_error<InvalidArgument>([&](const Options& o) { gp.condition(x, x, o).predict(candidates.x_new); },
                                "overflowed");
}

TEST_P(BadMatrix, NonFiniteInputIsNamedBeforeAnySolverSeesIt) {
  const Scene s(6, options());
  const Fantasy fantasy = s.posterior.fantasize(s.x_new, s.y_new);
  OnlinePosterior stream(s.posterior);
  const Matrix square = Matrix::Identity(3, 3);
  struct Case {
    std::string name;
    Matrix good;
    std::function<void(const Matrix&)> call;
  };
  const Case cases[] = {
      {"x", s.x, [&](const Matrix& bad) { s.gp.condition(bad, s.y, s.options); }},
      {"y", s.y, [&](const Matrix& bad) { s.gp.fit(s.x, bad, s.options); }},
      {"x_test", s.x, [&](const Matrix& bad) { s.posterior.predict_joint(bad); }},
      {"x_test", s.x, [&](const Matrix& bad) { fantasy.predict(bad); }},
      {"x_new", s.x, [&](const Matrix& bad) { s.posterior.update(bad, s.y); }},
      {"y_new", s.y, [&](const Matrix& bad) { stream.add(s.x, bad); }},
      {"y_samples", s.x, [&](const Matrix& bad) { s.posterior.fantasize(s.x, bad); }},
      {"noise_new", s.y.cwiseAbs(), [&](const Matrix& bad) { s.posterior.fantasize(s.x, s.y, bad); }},
      {"covariance", square, [&](const Matrix& bad) { Gaussian(square.col(0), bad, s.options); }},
      {"matrix", square, [&](const Matrix& bad) { symmetric_sqrt(bad, s.options); }},
      {"matrix", square, [&](const Matrix& bad) { nearest_positive_semidefinite(bad, s.options); }}};
  const auto work = [] {
    return is_simulated() ? simulator_count("launches:") + simulator_count("library calls:") : 0;
  };
  const unsigned long before = work();
  for (const Case& c : cases) {
    for (const double value : {std::nan(""), HUGE_VAL, -HUGE_VAL}) {
      Matrix bad = c.good;
      bad(2, bad.cols() - 1) = value;
      EXPECT_THAT([&] { c.call(bad); },
                  ::testing::ThrowsMessage<InvalidArgument>(::testing::HasSubstr(
                      c.name + " is not finite at row 2, column " + std::to_string(bad.cols() - 1))));
    }
  }
  EXPECT_EQ(work(), before);
}

}  // namespace
}  // namespace krig::test
