// One suite for every method of inference, against its dense twin and finite differences.

#include "fit/fit.hpp"
#include "inference/dense_method.hpp"
#include "inference/dense_twins.hpp"
#include "methods/table.hpp"
#include "posterior/posterior_state.hpp"
#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

constexpr double kNoise = 0.1;

struct MethodCase {
  std::string name;
  const detail::InferenceMethod& method;
  std::function<GP(const Kernel&)> model;
  std::function<double(double)> target;  // From a noisy reading
  std::function<TwinPosterior(const PlainKernel&, const Matrix& x, const Vector& y)> twin;
};

std::vector<MethodCase> method_cases() {
  const auto with = [](const Likelihood& likelihood) {
    return [=](const Kernel& kernel) { return GP(kernel, likelihood); };
  };
  const auto same = [](double y) { return y; };
  const auto exact = [](const PlainKernel& k, const Matrix& x, const Vector& y) {
    return exact_twin(k, x, y, Vector::Constant(y.size(), kNoise));
  };
  const auto laplace = [](const PlainLikelihood& likelihood) {
    return [=](const PlainKernel& k, const Matrix& x, const Vector& y) {
      return laplace_twin(k, x, y, likelihood);
    };
  };
  const auto at_mode = [](const Likelihood& likelihood) {
    return [=](const Kernel& kernel) { return LaplaceGP(kernel, likelihood); };
  };
  const auto variational = [](const PlainLikelihood& likelihood) {
    return [=](const PlainKernel& k, const Matrix& x, const Vector& y) {
      return variational_twin(k, x, y, likelihood);
    };
  };
  const auto count = [](double y) { return std::round(std::exp(y + 0.5)); };
  const Matrix z = uniform(4, 2, 3);
  const auto sparse = [=](const PlainKernel& k, const Matrix& x, const Vector& y) {
    return sparse_twin(k, x, y, kNoise, z);
  };
  const GaussianLikelihood gaussian(kNoise);
  return {
      {"dense reference", dense_method(), with(gaussian), same, exact},
      {"cholesky", detail::cholesky_method(), with(gaussian), same, exact},
      {"cg", detail::cg_method(), with(gaussian), same, exact},
      {"kronecker", detail::kronecker_method(), with(gaussian), same, exact},
      {"state space", detail::state_space_method(), with(gaussian), same, exact},
      {"vecchia", detail::vecchia_method(), [=](const Kernel& kernel) { return VecchiaGP(kernel, gaussian); },
       same, exact},
      {"sgpr", detail::sgpr_method(), [=](const Kernel& kernel) { return SparseGP(kernel, gaussian, z); },
       same, sparse},
      {"svgp", detail::svgp_method(),
       [=](const Kernel& kernel) { return VariationalGP(kernel, gaussian, z); }, same, sparse},
      {"variational poisson", detail::variational_method(), with(PoissonLikelihood()), count,
       variational(plain_poisson())},
      {"variational student-t", detail::variational_method(), with(StudentTLikelihood(0.3, 4.5)), same,
       variational(plain_student_t(0.3, 4.5))},
      {"poisson", detail::laplace_method(), at_mode(PoissonLikelihood()), count, laplace(plain_poisson())},
      {"bernoulli", detail::laplace_method(), with(BernoulliLikelihood()),
       [](double y) { return y > 0 ? 1 : 0; }, laplace(plain_bernoulli())},
      {"student-t", detail::laplace_method(), at_mode(StudentTLikelihood(0.3, 4.5)), same,
       laplace(plain_student_t(0.3, 4.5))}};
}

TEST(MethodSuite, CoversTheTable) {
  const std::vector<MethodCase> cases = method_cases();
  for (const detail::InferenceMethod* method : detail::built_in_methods()) {
    EXPECT_TRUE(std::ranges::any_of(cases, [&](const MethodCase& one) { return &one.method == method; }))
        << to_string(method->traits().method) << " by " << to_string(method->traits().solver);
  }
}

class EveryMethod : public OnEveryBackend {
 protected:
  struct Subject {
    const MethodCase& of;
    PlainKernel kernel;
    Vector y;
    Posterior posterior;
    TwinPosterior twin;
  };

  // A grid, so that every method can serve.
  static Matrix grid() {
    return Matrix::NullaryExpr(
        12, 2, [](Index i, Index j) { return 0.6 * static_cast<double>(j == 0 ? i % 3 : i / 3) - 0.8; });
  }
  void for_each_method(const std::function<void(const Subject&)>& check) const {
    for (const MethodCase& one : method_cases()) {
      if (is_float32() && one.method.traits().method == Method::variational) continue;  // It runs in float64
      SCOPED_TRACE(one.name);
      const std::array alone{&one.method};
      Options own = options();
      own.solver = one.method.traits().solver;
      own.iterative = {.tolerance = 1e-10, .variance_tolerance = 1e-10, .probes = 8};
      const Vector y = wave(x, 0.3).unaryExpr(one.target);
      const PlainKernel kernel{1.3, Vector{{0.7, 1.1}}, one.method.traits().is_filter};
      const Kernel shape =
          kernel.is_series ? matern({2.5, 0.7, {0}}) * matern({1.5, 1.1, {0}}) : rbf({{0.7, 1.1}});
      const Posterior posterior =
          detail::conditioned(&one.method == &dense_method() ? alone : detail::built_in_methods(),
                              one.model(kernel.variance * shape), x, y, own);
      ASSERT_EQ(detail::state_of(posterior).method, &one.method);
      check({one, kernel, y, posterior, one.twin(kernel, x, y)});
    }
  }
  // The twins' finite differences and modes are good to about 1e-8.
  double allowed() const { return 1e-7 + tolerance(150); }

  const Matrix x = grid();
  const Matrix x_test = 1.5 * uniform(5, 2, 2);
};
KRIG_ON_EVERY_BACKEND(EveryMethod);

TEST_P(EveryMethod, HasItsTwinsEvidenceAndItsGradient) {
  for_each_method([&](const Subject& s) {
    const double error = s.posterior.log_marginal_likelihood_error();
    EXPECT_NEAR(s.posterior.log_marginal_likelihood(), s.twin.log_evidence, 10 * allowed() + 4 * error);
    if (s.of.method.traits().is_iterative) return;  // Its gradient is an estimate, with a test of its own
    const auto evidence = [&](const Matrix& p) {
      return s.of.twin({p(0), p.bottomRows(2), s.kernel.is_series}, x, s.y).log_evidence;
    };
    EXPECT_TRUE(near(values_of(s.posterior.log_marginal_likelihood_gradient()).head(3),
                     differences(evidence, Vector{{1.3, 0.7, 1.1}}), 10 * allowed()));
  });
}

TEST_P(EveryMethod, PredictsAsItsTwin) {
  for_each_method([&](const Subject& s) {
    const Matrix covariance = s.twin.covariance(x_test);
    EXPECT_TRUE(near(s.posterior.predict_mean(x_test), s.twin.mean(x_test), allowed()));
    EXPECT_TRUE(near(s.posterior.predict(x_test), {s.twin.mean(x_test), covariance.diagonal()}, allowed()));
    EXPECT_TRUE(near(s.posterior.predict_joint(x_test).covariance(), covariance, allowed()));
    const PredictionWithGradient slopes = s.posterior.predict_with_gradient(x_test);
    EXPECT_TRUE(near(slopes.mean_gradient,
                     differences([&](const Matrix& at) { return s.twin.mean(at).sum(); }, x_test),
                     allowed()));
    EXPECT_TRUE(near(slopes.variance_gradient,
                     differences([&](const Matrix& at) { return s.twin.covariance(at).trace(); }, x_test),
                     allowed()));
  });
}

TEST_P(EveryMethod, UpdatesAndMakesFantasiesAsItsTwinRefits) {
  const Matrix x_new = uniform(2, 2, 4);
  const Vector on_means = normal(5, 1, 5);
  const Vector on_variances = normal(5, 1, 6);
  for_each_method([&](const Subject& s) {
    const Vector y_new = s.y.head(2);
    const auto refit = [&](const Matrix& at) { return s.of.twin(s.kernel, above(x, at), above(s.y, y_new)); };
    const Prediction want{refit(x_new).mean(x_test), refit(x_new).covariance(x_test).diagonal()};
    EXPECT_TRUE(near(s.posterior.update(x_new, y_new).predict(x_test), want, allowed()));
    if (!s.posterior.likelihood().is_gaussian()) return;

    const FantasyGradient got = s.posterior.fantasize(x_new, y_new).gradient(x_test, on_means, on_variances);
    EXPECT_TRUE(near({got.prediction.mean, got.prediction.variance}, want, allowed()));
    const auto loss = [&](const Matrix& at) {
      const TwinPosterior twin = refit(at);
      return on_means.dot(twin.mean(x_test)) + on_variances.dot(twin.covariance(x_test).diagonal());
    };
    EXPECT_TRUE(near(got.x_new, differences(loss, x_new), allowed()));
  });
}

// Shares of one kernel have those shares of its mean. What the data explain of a share falls with its square.
TEST_P(EveryMethod, PredictsEachTerm) {
  for_each_method([&](const Subject& s) {
    if (&s.of.method == &dense_method()) return;
    const Kernel split = s.posterior.kernel() * (constant({0.25}) + constant({0.75}));
    Options own = options();
    own.iterative = {.tolerance = 1e-10, .variance_tolerance = 1e-10};
    own.solver = s.of.method.traits().solver;
    const Prediction part = s.of.model(split).condition(x, s.y, own).predict_term(x_test, 1);
    const Vector explained = s.kernel.variance - s.twin.covariance(x_test).diagonal().array();
    EXPECT_TRUE(near(part,
                     {0.75 * s.twin.mean(x_test), 0.75 * s.kernel.variance - 0.75 * 0.75 * explained.array()},
                     allowed()));
  });
}

TEST_P(EveryMethod, CrossValidatesAsItsTwinRefits) {
  for_each_method([&](const Subject& s) {
    if (&s.of.method == &dense_method()) return;
    const CrossValidation got = cross_validate(s.posterior, {.groups = {7, 7, 7, 7, 7, 7, 7, 7, 7, 2, 2, 2}});
    EXPECT_EQ(got.fold.back(), 0);
    EXPECT_TRUE(near(got.score.rmse, got.residual.norm() / std::sqrt(12), 1e-12));
    if (!s.posterior.likelihood().is_gaussian()) return;
    const TwinPosterior rest = s.of.twin(s.kernel, x.topRows(9), s.y.head(9));
    EXPECT_TRUE(
        near(Prediction{got.mean.tail(3), got.variance.tail(3)},
             {rest.mean(x.bottomRows(3)), rest.covariance(x.bottomRows(3)).diagonal().array() + kNoise},
             allowed()));
  });
}

TEST_P(EveryMethod, BuildsItsTwinsOperators) {
  for_each_method([&](const Subject& s) {
    const Matrix covariance = s.twin.covariance(x_test);
    const Matrix v = normal(5, 3, 7);
    const CovarianceOperator latent = s.posterior.latent_covariance(x_test);
    EXPECT_TRUE(near(latent.multiply(v), covariance * v, allowed()));
    EXPECT_TRUE(near(latent.to_dense(), covariance, allowed()));
    EXPECT_TRUE(near(latent.diagonal(), covariance.diagonal(), allowed()));
    if (!s.of.method.traits().is_exact) {
      EXPECT_FAILS(Unsupported, "exact inference", s.posterior.training_covariance());
      return;
    }
    const Matrix a = s.kernel(x, x) + kNoise * Matrix::Identity(12, 12);
    const CovarianceOperator training = s.posterior.training_covariance();
    EXPECT_EQ(training.is_iterative(), s.of.method.traits().is_iterative);
    EXPECT_TRUE(near(training.to_dense(), a, allowed()));
    EXPECT_TRUE(near(a * training.solve(s.y), s.y, allowed()));
    const Matrix root = training.root_multiply(Matrix::Identity(12, 12));
    EXPECT_TRUE(near(root * root.transpose(), a, allowed()));
    const LogDeterminant log_determinant = training.log_determinant();
    EXPECT_NEAR(s.y.dot(training.solve(s.y).col(0)) + log_determinant.value + 12 * std::log(2 * M_PI),
                -2 * s.twin.log_evidence, 20 * allowed() + 4 * log_determinant.standard_error);
    EXPECT_TRUE(near(training.inverse().diagonal(), training.inverse().to_dense().diagonal(), allowed()));
  });
}

// With two rows the true evidence is an integral over the plane. Laplace's approximation nears it as counts
// grow, and as a t distribution nears the normal.
TEST(LaplaceEvidence, NearsTheTrueIntegral) {
  const Matrix x{{0.0}, {1.0}};
  const Matrix prior = PlainKernel{1, Vector::Ones(1)}(x, x);
  const auto error = [&](const Likelihood& likelihood, const PlainLikelihood& plain, const Vector& y,
                         const Vector& centre) {
    constexpr double kStep = 0.02;
    const double determinant = 1 - prior(0, 1) * prior(0, 1);
    double integral = 0;
    for (int i = -60; i <= 60; ++i) {
      for (int j = -60; j <= 60; ++j) {
        const double f = centre(0) + i * kStep;
        const double g = centre(1) + j * kStep;
        integral += std::exp(plain.log_density(y(0), f) + plain.log_density(y(1), g) -
                             (f * f - 2 * prior(0, 1) * f * g + g * g) / (2 * determinant));
      }
    }
    return LaplaceGP(rbf({1.0}), likelihood).condition(x, y).log_marginal_likelihood() -
           std::log(integral * kStep * kStep / (2 * M_PI * std::sqrt(determinant)));
  };
  const Vector counts{{150, 90}};
  EXPECT_NEAR(error(PoissonLikelihood(), plain_poisson(), counts, counts.array().log()), 0, 1.0 / 90);
  const Vector readings{{0.3, -0.2}};
  EXPECT_NEAR(error(StudentTLikelihood(0.01, 200), plain_student_t(0.01, 200), readings, readings), 0,
              3.0 / 200);
}

}  // namespace
}  // namespace krig::test
