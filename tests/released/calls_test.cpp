#include <gtest/gtest.h>
#include <unistd.h>

#include "krig/custom_kernel.hpp"
#include "krig/krig.hpp"

// Each header stands on its own name.
#include "krig/acquisition.hpp"
#include "krig/columns.hpp"
#include "krig/diagnostics.hpp"
#include "krig/dual.hpp"
#include "krig/errors.hpp"
#include "krig/export.hpp"
#include "krig/fantasy.hpp"
#include "krig/gaussian.hpp"
#include "krig/gp.hpp"
#include "krig/info.hpp"
#include "krig/iterative.hpp"
#include "krig/kernel.hpp"
#include "krig/likelihood.hpp"
#include "krig/matrix.hpp"
#include "krig/mean.hpp"
#include "krig/model_file.hpp"
#include "krig/online_posterior.hpp"
#include "krig/operators.hpp"
#include "krig/options.hpp"
#include "krig/outputs.hpp"
#include "krig/parameter.hpp"
#include "krig/posterior.hpp"
#include "krig/prior.hpp"
#include "krig/summary.hpp"

namespace krig {
namespace {

bool same(const Matrix& a, const Matrix& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) return false;
  return std::equal(a.data(), a.data() + a.size(), b.data(),
                    [](double p, double q) { return std::abs(p - q) < 1e-9; });
}

Matrix filled(Index rows, Index columns, double value) { return Matrix::Constant(rows, columns, value); }

class ReleasedCalls : public testing::Test {
 protected:
  const Options cpu{.device = Device::cpu()};
  const ProgressCallback go_on = [](const Progress&) { return true; };
  const Vector x{{0, 0.2, 0.5, 0.7, 0.9, 1}};
  const Vector y{{0.1, 0.7, 1, 0.8, 0.3, 0.1}};
  const Vector at{{0.3, 0.6}};
  const Vector noise{{0.1, 0.1}};
  const Kernel kernel = 2.0 * rbf({.lengthscale = 0.5});
  const Posterior posterior = GP(kernel, GaussianLikelihood(0.1)).condition(x, y);
};

TEST_F(ReleasedCalls, OptionsAndValues) {
  EXPECT_EQ(Device::parse("cuda:1"), Device::cuda(1));
  EXPECT_TRUE(Device::cuda().kind() == Device::Kind::cuda && Device::cuda().index() == 0);
  EXPECT_EQ(Device::automatic().to_string() + Device::cpu().to_string() + Device::cuda().to_string(),
            "autocpucuda:0");
  for (const char* name : {"auto", "float64", "float32"}) EXPECT_EQ(to_string(parse_precision(name)), name);
  for (const char* name : {"auto", "cholesky", "cg", "kronecker"})
    EXPECT_EQ(to_string(parse_solver(name)), name);
  EXPECT_EQ(to_string(Method::exact) + to_string(Method::laplace) + to_string(Method::sgpr),
            "exactlaplacesgpr");
  EXPECT_EQ(system_info().version, version());

  EXPECT_FALSE(Value().is_given() || Value(1).is_list() || Value(1).is_fixed());
  EXPECT_TRUE(fixed({1, 2}).is_fixed() && Value(std::vector<double>{1}).is_list());
  EXPECT_EQ(Value({1, 2}).numbers(), (std::vector<double>{1, 2}));
  EXPECT_EQ((Parameters{{"a", 1}, {"b", 2, true}}).value("b"), 2);

  EXPECT_NEAR(Prior::normal(1, 2).log_density_slope(3), -0.5, 1e-12);
  EXPECT_NEAR(Prior::log_normal(0, 1).log_density_slope(1), -1, 1e-12);
  EXPECT_NEAR(Prior::gamma(1, 2).log_density(1), std::log(2) - 2, 1e-12);
  EXPECT_NEAR(Prior::half_cauchy(1).log_density(1), -std::log(M_PI), 1e-12);
}

TEST_F(ReleasedCalls, KernelsAndTheirText) {
  const std::pair<Kernel, const char*> kernels[] = {
      {rbf(), "rbf()"},
      {matern(), "matern(nu=2.5)"},
      {rq(), "rq()"},
      {periodic(), "periodic()"},
      {linear(), "linear()"},
      {polynomial(), "polynomial(degree=2)"},
      {constant(), "constant()"},
      {cosine(), "cosine()"},
      {spectral_mixture(), "spectral_mixture(components=3)"},
      {wendland(), "wendland(smoothness=2)"},
      {white(), "white()"},
      {categorical(), "categorical()"},
      {coregional(), "coregional(outputs=2, rank=1)"},
      {rbf({2, {0}, 1}), "rbf(lengthscale=2, dims=[0], derivative=1)"},
      {matern({2.5, {1, 2}, {0, 1}, 2}), "matern(nu=2.5, lengthscale=[1, 2], dims=[0, 1], derivative=2)"},
      {rq({1, 2, {0}}), "rq(lengthscale=1, alpha=2, dims=[0])"},
      {periodic({1, fixed(2), {0}}), "periodic(lengthscale=1, period=fixed(2), dims=[0])"},
      {linear({{1}}), "linear(dims=[1])"},
      {polynomial({3, 2, {0}}), "polynomial(degree=3, offset=2, dims=[0])"},
      {constant({2}), "constant(value=2)"},
      {cosine({2, {0}}), "cosine(period=2, dims=[0])"},
      {spectral_mixture({2, {1, 2}, {3, 4}, {5, 6}, {0}}),
       "spectral_mixture(components=2, weight=[1, 2], frequency=[3, 4], bandwidth=[5, 6], dims=[0])"},
      {wendland({1, 2, {0}}), "wendland(smoothness=1, lengthscale=2, dims=[0])"},
      {white({{1}}), "white(dims=[1])"},
      {categorical({2, {0}}), "categorical(lengthscale=2, dims=[0])"},
      {coregional({2, 1, {1, 2}, {3, 4}, {1}}),
       "coregional(outputs=2, rank=1, w=[1, 2], kappa=[3, 4], dims=[1])"},
      {Value() * rbf() + linear() * white() * fixed(2), "auto * rbf() + linear() * white() * fixed(2)"}};
  for (const auto& [made, text] : kernels) EXPECT_EQ(made.to_string(), Kernel::parse(text).to_string());
  EXPECT_EQ(kernel.with_parameters({3, 4}).parameters().value("rbf.lengthscale"), 4);
}

TEST_F(ReleasedCalls, LikelihoodsMeansAndModels) {
  const Likelihood rows = GaussianLikelihood::per_row(noise);
  EXPECT_TRUE(rows.is_gaussian() && rows.is_per_row() && rows.needs_row_noise() &&
              same(rows.row_noise(), noise));
  EXPECT_EQ(GaussianLikelihood::per_row(noise, 2).noise().numbers().at(0), 2);
  EXPECT_EQ(StudentTLikelihood(1, 5).degrees_of_freedom().numbers().at(0), 5);
  const NoiseShape shape{Vector{{0.0}}, Vector{{1.0}}, filled(10, 1, 0.5)};
  EXPECT_TRUE(same(HeteroskedasticLikelihood(1, shape).noise_shape().weights, shape.weights));
  int kind = 0;
  for (const Likelihood& likelihood :
       std::initializer_list<Likelihood>{GaussianLikelihood(), HeteroskedasticLikelihood(),
                                         StudentTLikelihood(), BernoulliLikelihood(), PoissonLikelihood()}) {
    EXPECT_EQ(static_cast<int>(likelihood.kind()), kind++);
  }

  const Mean own = Mean::function("released", {[](const MatrixRef& points) -> Vector { return points; }});
  EXPECT_EQ(Mean::function("released").name(), "released");
  EXPECT_TRUE(same(own.user_function().value(x), x));
  EXPECT_EQ(Mean::constant(2).value().numbers().at(0), 2);
  kind = 0;
  for (const Mean& mean :
       {Mean::automatic(), Mean::zero(), Mean::constant(), Mean::linear(), Mean::quadratic(), own}) {
    EXPECT_EQ(static_cast<int>(mean.kind()), kind++);
  }

  for (const GP& gp : std::initializer_list<GP>{GP(), ExactGP()}) {
    EXPECT_EQ(gp.kernel().to_string(), (Value() * matern()).to_string());
    EXPECT_TRUE(gp.likelihood().kind() == Likelihood::Kind::gaussian &&
                gp.mean().kind() == Mean::Kind::automatic);
  }
  const GaussianLikelihood given(0.1);
  EXPECT_EQ(GP(kernel).inducing_count(), 0);
  EXPECT_EQ(GP(kernel, given, own).condition(x, y, cpu).mean().name(), "released");
  EXPECT_EQ(ExactGP(kernel).fit(x, y).summary.rows, 6);
  EXPECT_EQ(ExactGP(kernel, given, own).fit(x, y, cpu, {.restarts = false}).posterior.x().rows(), 6);
  EXPECT_EQ(SparseGP(kernel, given, 3).inducing_count(), SparseGP(kernel, given, 3, own).inducing_count());
  EXPECT_TRUE(same(SparseGP(kernel, given, at).inducing_points(),
                   SparseGP(kernel, given, at, own).inducing_points()));

  const auto [stacked_x, stacked_y] = stack_outputs(at, Matrix{{1, 2}, {NAN, 4}});
  EXPECT_TRUE(same(stacked_x, Matrix{{0.3, 0}, {0.3, 1}, {0.6, 1}}) && same(stacked_y, Vector{{1, 2, 4}}));
  EXPECT_TRUE(same(at_output(at, 1), Matrix{{0.3, 1}, {0.6, 1}}));
}

TEST_F(ReleasedCalls, Posteriors) {
  const auto [mean, variance] = posterior.predict(at);
  EXPECT_TRUE(same(posterior.predict_mean(at), mean));
  EXPECT_TRUE(same(posterior.predict_noisy(at).variance, posterior.predict_noisy(at, noise).variance));
  const auto [lower, upper] = posterior.predict_interval(at);
  EXPECT_TRUE(same(lower, posterior.predict_interval(at, 0.95).lower));
  EXPECT_TRUE(same(upper, posterior.predict_interval(at, noise).upper));
  EXPECT_TRUE(same(upper, posterior.predict_interval(at, noise, 0.95).upper));
  EXPECT_TRUE(same(posterior.predict_joint(at).variance(), variance));
  EXPECT_TRUE(same(posterior.predict_joint_noisy(at).covariance(),
                   posterior.predict_joint_noisy(at, noise).covariance()));
  EXPECT_TRUE(same(posterior.predict_with_gradient(at).mean, mean));
  EXPECT_TRUE(
      same(posterior.with_variance_cache().with_variance_cache(0.1, go_on).predict(at).variance, variance));
  EXPECT_TRUE(
      same(posterior.update(at, mean).predict_mean(at), posterior.update(at, mean, noise).predict_mean(at)));

  const Vector densities = posterior.log_predictive_density(at, mean);
  EXPECT_NEAR(score(posterior, at, mean).nlpd, -(densities[0] + densities[1]) / 2, 1e-9);
  EXPECT_NEAR(score(posterior, at, mean, noise).rmse, 0, 1e-9);
  EXPECT_EQ(score_leave_one_out(posterior).calibration.size(), 5);
  EXPECT_EQ(posterior.leave_one_out().mean.size(), 6);
  EXPECT_TRUE(same(input_relevance(posterior), filled(1, 1, 1)));
  EXPECT_LT(posterior.log_marginal_likelihood(), posterior.log_marginal_likelihood_error());
  EXPECT_EQ(posterior.log_marginal_likelihood_gradient().size(), posterior.parameters().size());
  EXPECT_EQ(posterior.parameters().value("noise"), posterior.likelihood().noise().numbers().at(0));
  EXPECT_EQ(posterior.model().kernel().to_string(), posterior.kernel().to_string());
  EXPECT_TRUE(same(posterior.x(), x) && same(posterior.y(), y) && posterior.summary().rows == 6);

  const Columns columns{{{"x"}}, {"y"}};
  const Posterior named = posterior.with_columns(columns);
  const auto path = std::filesystem::temp_directory_path() / ("krig-released-" + std::to_string(getpid()));
  save(named, path);
  for (const Posterior& again :
       {load(path), load(path, cpu), from_bytes(to_bytes(named)), from_bytes(to_bytes(named), cpu)}) {
    EXPECT_TRUE(again.columns() == columns && again.columns().inputs[0] == Column{"x"});
  }
  std::filesystem::remove(path);
}

TEST_F(ReleasedCalls, FantasiesAndStreams) {
  const Vector seen{{0.5, 0.4}};
  const Prediction updated = posterior.update(at, seen).predict(x);
  for (const Fantasy& fantasy : {posterior.fantasize(at, seen), posterior.fantasize(at, seen, noise),
                                 posterior.fantasize({.x_new = at, .y_samples = seen})}) {
    EXPECT_TRUE(same(fantasy.predict(x).mean, updated.mean));
    EXPECT_TRUE(same(fantasy.predict(x, TestPoints::per_set).variance, updated.variance));
    EXPECT_TRUE(same(fantasy.predict_joint(x).mean, fantasy.predict_joint(x, TestPoints::per_set).mean));
    EXPECT_TRUE(same(fantasy.gradient(x, y, y).x_new, fantasy.gradient(x, FantasyWeights{y, y}).x_new));
    EXPECT_TRUE(
        same(fantasy.gradient(x, FantasyWeights{y}, TestPoints::per_set).prediction.mean, updated.mean));
    EXPECT_TRUE(same(fantasy.to_posterior(0).y(), fantasy.to_posterior(0, 0).y()));
    EXPECT_TRUE(same(fantasy.fantasize(at, seen).y_samples(),
                     fantasy.fantasize(Candidates{at, 1, seen}).y_samples()));
    EXPECT_TRUE(fantasy.sets() == 1 && fantasy.samples() == 1 && fantasy.jitter()[0] == 0);
  }
  EXPECT_TRUE(same(sobol_normal(2, 4), sobol_normal(2, 4, 0)));

  OnlinePosterior online(posterior);
  online.add(at, seen);
  EXPECT_TRUE(same(online.predict(x).mean, updated.mean) && same(online.predict_noisy(x).mean, updated.mean));
  EXPECT_NEAR(online.log_marginal_likelihood(), online.snapshot().log_marginal_likelihood(), 1e-9);
  online.remove(0);
  EXPECT_TRUE(online.refit().rows == 7 && online.refit({}, go_on).rows == 7 && online.summary().rows == 7);
  online = OnlinePosterior(posterior, 6);
  online.add(at, seen, noise);
  EXPECT_EQ(online.rows(), 6);
}

TEST_F(ReleasedCalls, Acquisitions) {
  const Box box{Vector{{0.0}}, Vector{{1.0}}};
  const std::pair<Acquisition, Acquisition> pairs[] = {
      {log_expected_improvement(posterior, box), log_expected_improvement(posterior, box, {Goal::maximize})},
      {upper_confidence_bound(posterior, box), upper_confidence_bound(posterior, box, {Goal::maximize, 2})},
      {knowledge_gradient(posterior, box), knowledge_gradient(posterior, box, {Goal::maximize})},
      {variance_reduction(posterior, box), variance_reduction(posterior, box, {.seed = 0})},
      {thompson_sampling(posterior, box), thompson_sampling(posterior, box, {Goal::maximize})}};
  for (const auto& [plain, spelled_out] : pairs) {
    EXPECT_TRUE(same(plain.value(at), spelled_out.value(at, 1)));
    EXPECT_TRUE(
        same(plain.value_with_gradient(at).gradient, spelled_out.value_with_gradient(at, 1).gradient));
  }
  EXPECT_TRUE(pairs[0].first.scores_sets());
  EXPECT_EQ(suggest(pairs[1].first).x.rows(), 1);
  EXPECT_EQ(suggest(pairs[1].first, 2, {32, 2, 10, go_on}).x.rows(), 2);

  const SamplePaths path(posterior);
  EXPECT_TRUE(path.count() == 1 && same(path.value(at), SamplePaths(posterior, 1, 0).value(at)));
  EXPECT_TRUE(same(path.gradient(at), path.gradient(at, 0)));
  EXPECT_EQ(SamplePaths(posterior, 3, 1, 64).value(at).cols(), 3);
}

TEST_F(ReleasedCalls, Gaussians) {
  const Matrix covariance{{4, 0}, {0, 9}};
  const Gaussian p(at, covariance);
  const Gaussian q(Vector{{3.3, 4.6}}, covariance, cpu, 1e-12);
  EXPECT_TRUE(p.size() == 2 && p.rank() == 2 && p.rounding() == 0 && same(p.covariance(), covariance));
  EXPECT_TRUE(same(p.marginal({1}).variance(), filled(1, 1, 9)));
  EXPECT_NEAR(p.log_density(p.mean())[0], -std::log(12 * M_PI), 1e-12);
  EXPECT_NEAR(kl_divergence(p, q), (9.0 / 4 + 16.0 / 9) / 2, 1e-9);
  EXPECT_NEAR(wasserstein2(p, q), 5, 1e-9);
  const Matrix samples = p.sample(5);
  EXPECT_TRUE(same(samples, p.sample(5, 0)));
  EXPECT_TRUE(same(Gaussian::from_samples(samples).mean(), Gaussian::from_samples(samples, cpu).mean()));
  const GaussianLoss loss = wasserstein2_loss(p, q);
  EXPECT_TRUE(same(gradient_by_samples(samples, loss), gradient_by_samples(samples, loss, cpu)));
  for (const Matrix& root : {symmetric_sqrt(covariance), symmetric_sqrt(covariance, cpu)})
    EXPECT_TRUE(same(root, Matrix{{2, 0}, {0, 3}}));
  EXPECT_TRUE(
      same(nearest_positive_semidefinite(covariance), nearest_positive_semidefinite(covariance, cpu)));
}

TEST_F(ReleasedCalls, Operators) {
  const Matrix k = kernel_operator(kernel, at).to_dense();
  for (const CovarianceOperator& a :
       {kernel_operator(kernel, at, cpu), matrix_free_operator(kernel, at),
        matrix_free_operator(kernel, at, cpu), dense_operator(k), dense_operator(k, cpu),
        low_rank_operator(symmetric_sqrt(k)), low_rank_operator(symmetric_sqrt(k), cpu)}) {
    EXPECT_TRUE(same(a.to_dense(), k));
  }
  const CovarianceOperator a =
      kronecker(identity_operator(1), diagonal_operator(noise) + diagonal_operator(noise, cpu)) +
      0.8 * identity_operator(2, cpu);
  EXPECT_TRUE(a.size() == 2 && a.device() == Device::cpu() && a.precision() == Precision::float64 &&
              !a.is_iterative());
  for (const Matrix& product : {a.multiply(at), a.solve(at), a.solve(at, go_on), a.inverse().multiply(at),
                                a.with_options(cpu).with_parameters(a.parameters()).multiply(at)}) {
    EXPECT_TRUE(same(product, at));
  }
  EXPECT_TRUE(same(a.diagonal(), filled(2, 1, 1)));
  EXPECT_NEAR(a.log_determinant().value, a.log_determinant(go_on).standard_error, 1e-12);
  const Matrix z = filled(a.root_size(), 1, 1);
  EXPECT_TRUE(same(a.root_multiply(z), a.root_multiply(z, go_on)) &&
              same(a.sample(3), a.sample(3, 0, go_on)));
  EXPECT_NEAR(a.gradient(at, at).value, 0.45, 1e-12);
}

struct ScaledProduct {
  template <class T>
  KRIG_ANY_DEVICE T operator()(Numbers<T> a, Numbers<T> b, Numbers<T> parameters) const {
    return parameters[0] * a[a.size() - 1] * b[0];
  }
};

TEST_F(ReleasedCalls, OwnKernelsAndDualNumbers) {
  const CustomFunctions functions{&CustomFunctions::evaluate_on_cpu<ScaledProduct>};
  const std::vector<CustomParameter> parameters{{"scale", 2.0}};
  for (const Kernel& own : {custom_kernel<ScaledProduct>("released_a", parameters),
                            custom_kernel<ScaledProduct>("released_b", parameters, {0}),
                            register_kernel("released_c", functions, parameters),
                            register_kernel("released_d", functions, parameters, {0})}) {
    EXPECT_NEAR(kernel_operator(own, at).diagonal()[1], 0.72, 1e-12);
  }
  double cells[] = {3, 5, 0};
  const CustomTile tile{{cells, 1, 1}, {cells + 1, 1, 1}, {cells + 2, 1, 1}, 1, 1, 1, 1, -1, 0, 1, {2}};
  tile.evaluate<ScaledProduct>(0, 0, 0);
  EXPECT_EQ(cells[2], 6);
  EXPECT_EQ(Numbers<Dual>(cells, 1, 2, 1)[1].slope, 1);

  const auto formula = [](auto t) {
    auto sum = -exp(t) + expm1(t) * log(t) - log1p(t) / sqrt(t) + sin(t) + cos(t) + asin(t) * acos(t);
    sum += atan(t) + tanh(t) + erf(t) + fabs(t) + fmin(t, 2.0) + fmax(t, 2.0) + pow(t, t);
    sum -= t;
    sum *= t;
    return sum /= 1 + t;
  };
  EXPECT_NEAR(formula(Dual(0.5)).value, formula(0.5), 1e-12);
  EXPECT_NEAR(formula(Dual(0.5, 1)).slope, (formula(0.5 + 1e-6) - formula(0.5 - 1e-6)) / 2e-6, 1e-7);
  const Dual zero;
  EXPECT_TRUE(zero == 0 && zero != 1 && zero < 1 && zero > -1 && zero <= 0 && zero >= 0);
}

}  // namespace
}  // namespace krig
