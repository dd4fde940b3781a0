// Gradients against finite differences, and every back end against the CPU in float64.

#include "support.hpp"

namespace krig::test {
namespace {

void expect_gradient(const NamedAcquisition& named, const Matrix& x, Index q) {
  SCOPED_TRACE(named.name + " with q = " + std::to_string(q));
  const auto values = [&](const Matrix& at) { return named.acquisition.value(at, q); };
  const AcquisitionGradient result = named.acquisition.value_with_gradient(x, q);
  EXPECT_LT(relative_error(result.value, values(x)), 1e-10);
  // The knowledge gradient's value is itself the end of a search.
  const bool is_searched = named.name == "kg";
  EXPECT_LT(relative_error(result.gradient, numerical_gradient(values, x, q, is_searched ? 1e-4 : 1e-6)),
            is_searched ? 5e-3 : 1e-6);
}

void expect_gradients(const Posterior& posterior, Goal goal, Index pending, Index sets) {
  const Index d = posterior.x().cols();
  for (const NamedAcquisition& named :
       every_acquisition(posterior, unit_box(d), goal, unit_points(pending, d, 11))) {
    expect_gradient(named, unit_points(sets, d, 12), 1);
    if (named.acquisition.scores_sets()) expect_gradient(named, unit_points(3 * sets, d, 13), 3);
  }
}

TEST(AcquisitionGradients, MatchFiniteDifferences) {
  expect_gradients(rippled(9, 2), Goal::maximize, 0, 3);
  expect_gradients(rippled(12, 3), Goal::minimize, 2, 2);
  expect_gradients(rippled(1, 1), Goal::maximize, 1, 1);
}

TEST(AcquisitionGradients, MatchFiniteDifferencesWithATrendAndASparseModel) {
  const Matrix x = unit_points(12, 2, 1);
  const Kernel kernel =
      1.2 * rbf({.lengthscale = {0.2, 0.3}}) + 0.3 * linear() * rq({.lengthscale = 0.5, .alpha = 2.0});
  expect_gradients(ExactGP(kernel, GaussianLikelihood(0.05), Mean::linear()).condition(x, ripples(x)),
                   Goal::minimize, 1, 2);
  expect_gradients(SparseGP(kernel, GaussianLikelihood(0.05), x.topRows(6)).condition(x, ripples(x)),
                   Goal::maximize, 1, 2);
}

Acquisition doubly_constrained(const Options& options, Index pending) {
  return log_expected_improvement(
      rippled(9, 2, options), unit_box(2),
      {.goal = Goal::minimize,
       .constraints = {{rippled(7, 2, options, 1), {.upper = 0.5}}, {rippled(6, 2, options, 2), {-1, 1}}},
       .pending = unit_points(pending, 2, 3),
       .samples = 16});
}

TEST(AcquisitionGradients, MatchFiniteDifferencesUnderConstraints) {
  for (const Index pending : {0, 2})
    expect_gradient({"constrained", doubly_constrained({}, pending)}, unit_points(4, 2, 4), 1);
}

class AcquisitionParity : public OnEveryBackend {
 protected:
  void expect_same(const NamedAcquisition& named, const Acquisition& reference, Index q) const {
    SCOPED_TRACE(named.name + " with q = " + std::to_string(q));
    const Matrix x = unit_points(3 * q, 2, 12);
    const AcquisitionGradient actual = named.acquisition.value_with_gradient(x, q);
    const AcquisitionGradient expected = reference.value_with_gradient(x, q);
    const bool is_searched = named.name == "kg";
    EXPECT_LT(relative_error(actual.value, expected.value),
              is_searched ? std::max(tolerance(1e4), 1e-6) : tolerance(3e3));
    EXPECT_LT(relative_error(actual.gradient, expected.gradient), is_searched ? 0.05 : tolerance(3e3));
  }
};
KRIG_ON_EVERY_BACKEND(AcquisitionParity);

TEST_P(AcquisitionParity, ValuesAndGradientsAgreeWithTheCpu) {
  const Matrix pending = unit_points(2, 2, 11);
  const auto references = every_acquisition(rippled(9, 2), unit_box(2), Goal::maximize, pending);
  const auto acquisitions = every_acquisition(rippled(9, 2, options()), unit_box(2), Goal::maximize, pending);
  for (std::size_t i = 0; i < acquisitions.size(); ++i) {
    expect_same(acquisitions[i], references[i].acquisition, 1);
    if (references[i].acquisition.scores_sets()) expect_same(acquisitions[i], references[i].acquisition, 2);
  }
  for (const Index count : {0, 2})
    expect_same({"constrained", doubly_constrained(options(), count)},
                doubly_constrained({.device = Device::cpu()}, count), 1);
}

TEST_P(AcquisitionParity, KnownAndRepeatedPointsStayFinite) {
  const Matrix x = unit_grid(5);
  const Posterior posterior =
      ExactGP(matern({.lengthscale = 0.3}), GaussianLikelihood(0.0)).condition(x, ripples(x), options());
  const Matrix pending{{0.25}, {0.4}, {0.4}};
  const Matrix at{{0.25}, {0.25}, {0.4}, {1.0}};
  for (const auto& [name, acquisition] : every_acquisition(posterior, unit_box(1), Goal::maximize, pending)) {
    const AcquisitionGradient result = acquisition.value_with_gradient(at, acquisition.scores_sets() ? 2 : 1);
    EXPECT_TRUE(result.value.allFinite() && result.gradient.allFinite()) << name;
  }
  EXPECT_LT(log_expected_improvement(posterior, unit_box(1), {.pending = pending})
                .value_with_gradient(at)
                .value.maxCoeff(),
            -5);
}

}  // namespace
}  // namespace krig::test
