// Values from GPyTorch, scikit-learn and mpmath at fixed parameters.

#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

class Reference : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(Reference);

void expect_reference(const Case& c, const std::string& key, const Matrix& got) {
  EXPECT_TRUE(near(got, c.matrix("expected/" + key), c.number("tolerance"))) << c.text("name") << ": " << key;
}

void expect_moments(const Case& c, const Posterior& posterior, const Matrix& x_test) {
  expect_reference(c, "mean", posterior.predict_mean(x_test));
  expect_reference(c, "mean", posterior.predict(x_test).mean);
  expect_reference(c, "variance", posterior.predict(x_test).variance);
  if (c.has("expected/covariance"))
    expect_reference(c, "covariance", posterior.predict_joint(x_test).covariance());
}

void expect_moments_and_evidence(const Case& c, const Posterior& posterior, const Matrix& x_test) {
  expect_reference(c, "log_marginal_likelihood", Matrix::Constant(1, 1, posterior.log_marginal_likelihood()));
  const Index count = c.matrix("expected/gradient").rows();
  expect_reference(c, "gradient", values_of(posterior.log_marginal_likelihood_gradient()).head(count));
  EXPECT_TRUE(near(values_of(posterior.parameters()).head(count), c.matrix("parameter_values"), 0));
  expect_moments(c, posterior, x_test);
}

Posterior exact_reference(const Case& c, const Options& options) {
  const Matrix x_test = c.matrix("x_test");
  Posterior posterior =
      ExactGP(Kernel::parse(c.text("kernel")), c.likelihood(), Mean::constant(c.number("mean")))
          .condition(c.matrix("x"), c.matrix("y"), options);
  EXPECT_EQ(posterior.summary().jitter, 0);
  EXPECT_EQ(posterior.summary().device, options.device);
  expect_moments_and_evidence(c, posterior, x_test);
  expect_reference(c, "gradient_mean",
                   Matrix::Constant(1, 1, posterior.log_marginal_likelihood_gradient().value("mean")));
  const PredictionWithGradient slopes = posterior.predict_with_gradient(x_test);
  expect_reference(c, "dmean_dx", slopes.mean_gradient);
  expect_reference(c, "dvariance_dx", slopes.variance_gradient);
  expect_reference(c, "loo_mean", posterior.leave_one_out().mean);
  expect_reference(c, "loo_variance", posterior.leave_one_out().variance);
  return posterior;
}

TEST_P(Reference, Exact) {
  for (const std::string& name : Case::names("reference", "exact"))
    exact_reference(Case("reference", name), options());
}

TEST(SeriesReference, StateSpace) {
  for (const std::string& name : Case::names("reference", "state-space")) {
    const Case c("reference", name);
    const Posterior posterior =
        ExactGP(Kernel::parse(c.text("kernel")), c.likelihood(), Mean::constant(c.number("mean")))
            .condition(c.matrix("x"), c.matrix("y"), {.solver = Solver::state_space});
    expect_moments_and_evidence(c, posterior, c.matrix("x_test"));
    const Vector by_logarithm = values_of(posterior.log_marginal_likelihood_gradient())
                                    .cwiseProduct(values_of(posterior.parameters()));
    expect_reference(c, "log_gradient", by_logarithm.head(by_logarithm.size() - 1));
    expect_reference(c, "loo_mean", posterior.leave_one_out().mean);
    expect_reference(c, "loo_variance", posterior.leave_one_out().variance);
  }
}

TEST_P(Reference, Vecchia) {
  for (const std::string& name : Case::names("reference", "vecchia")) {
    const Case c("reference", name);
    const Matrix order = c.matrix("order");
    VecchiaOptions settings{std::lround(c.number("neighbours")),
                            std::lround(c.number("prediction_neighbours"))};
    if (!c.flag("order_is_maximin")) settings.order.assign(order.data(), order.data() + order.size());
    Posterior posterior =
        VecchiaGP(Kernel::parse(c.text("kernel")), c.likelihood(), settings, Mean::constant(c.number("mean")))
            .condition(c.matrix("x"), c.matrix("y"), options());
    EXPECT_EQ(posterior.summary().device, options().device);
    const Vector gradient = values_of(posterior.log_marginal_likelihood_gradient());
    expect_reference(c, "log_likelihood", Matrix::Constant(1, 1, posterior.log_marginal_likelihood()));
    expect_reference(c, "gradient", gradient.head(gradient.size() - 1));
    expect_reference(c, "gradient_mean", gradient.tail(1));
    if (c.text("prediction") == "joint") {
      const Gaussian joint = posterior.predict_joint(c.matrix("x_test"));
      expect_reference(c, "mean", joint.mean());
      expect_reference(c, "variance", joint.covariance().diagonal());
      posterior = posterior.with_joint_prediction();
    }
    expect_moments(c, posterior, c.matrix("x_test"));
  }
}

TEST_P(Reference, Fantasy) {
  for (const std::string& name : Case::names("reference", "fantasy")) {
    const Case c("reference", name);
    const Posterior posterior = exact_reference(c, options());
    const Matrix x_test = c.matrix("x_test");
    const Matrix y_samples = c.matrix("y_new").transpose();
    const Fantasy fantasy = c.has("noise_new")
                                ? posterior.fantasize(c.matrix("x_new"), y_samples, c.matrix("noise_new"))
                                : posterior.fantasize(c.matrix("x_new"), y_samples);
    expect_reference(c, "fantasy_mean", fantasy.predict(x_test).mean.transpose());
    expect_reference(c, "fantasy_variance", fantasy.predict(x_test).variance);
    expect_reference(c, "fantasy_variance", fantasy.to_posterior(0).predict(x_test).variance);
    const Matrix ones = Matrix::Ones(x_test.rows(), y_samples.cols());
    const FantasyGradient of_means = fantasy.gradient(x_test, ones, 0 * ones.col(0));
    expect_reference(c, "dsum_mean_dx_new", of_means.x_new);
    expect_reference(c, "dsum_mean_dy_new", of_means.y_new.transpose());
    const FantasyGradient of_variances = fantasy.gradient(x_test, 0 * ones, ones.col(0));
    expect_reference(c, "dsum_variance_dx_new", of_variances.x_new);
    expect_reference(c, "dsum_variance_dy_new", of_variances.y_new.transpose());
  }
}

TEST_P(Reference, Coregionalised) {
  for (const std::string& name : Case::names("reference", "icm")) {
    const Case c("reference", name);
    const auto list = [](const Matrix& m) { return std::vector(m.data(), m.data() + m.size()); };
    const auto with_task = [&](const char* x, const char* task) {
      return Matrix(above(c.matrix(x).transpose(), c.matrix(task).transpose()).transpose());
    };
    const Matrix w = c.matrix("w");
    const Kernel kernel =
        Kernel::parse(c.text("kernel")) * coregional({static_cast<int>(w.rows()), static_cast<int>(w.cols()),
                                                      list(w.transpose()), list(c.matrix("kappa"))});
    const ExactGP gp(kernel, GaussianLikelihood(list(c.matrix("noise"))));
    expect_moments_and_evidence(c, gp.condition(with_task("x", "task"), c.matrix("y"), options()),
                                with_task("x_test", "task_test"));
    if (!c.flag("complete")) continue;
    Options on_grid = options();
    on_grid.solver = Solver::kronecker;
    expect_moments_and_evidence(c, gp.condition(with_task("x", "task"), c.matrix("y"), on_grid),
                                with_task("x_test", "task_test"));
  }
}

TEST_P(Reference, Sgpr) {
  for (const std::string& name : Case::names("reference", "sgpr")) {
    const Case c("reference", name);
    const Matrix z = c.matrix("z");
    const Posterior posterior = SparseGP(Kernel::parse(c.text("kernel")), c.likelihood(), z)
                                    .condition(c.matrix("x"), c.matrix("y"), options());
    const Vector gradient = values_of(posterior.log_marginal_likelihood_gradient());
    expect_reference(c, "bound", Matrix::Constant(1, 1, posterior.log_marginal_likelihood()));
    expect_reference(c, "gradient", gradient.head(gradient.size() - z.size()));
    expect_reference(c, "dbound_dz", Matrix::Map(gradient.tail(z.size()).data(), z.rows(), z.cols()));
    expect_moments(c, posterior, c.matrix("x_test"));
  }
}

TEST_P(Reference, Laplace) {
  for (const std::string& name : Case::names("reference", "laplace")) {
    const Case c("reference", name);
    const GP gp(Kernel::parse(c.text("kernel")), BernoulliLikelihood());
    expect_moments_and_evidence(c, gp.condition(c.matrix("x"), c.matrix("y"), options()), c.matrix("x_test"));
  }
}

}  // namespace
}  // namespace krig::test
