// Inputs on which Gaussian-process software is known to break.

#include "support/cases.hpp"
#include "support/devices.hpp"

namespace krig::test {
namespace {

class HardCases : public OnEveryBackend {};
KRIG_ON_EVERY_DEVICE(HardCases);

void expect_within(const Case& c, const std::string& key, const Matrix& got) {
  if (!c.has("expect/" + key)) return;
  EXPECT_LE((got - c.matrix("expect/" + key)).cwiseAbs().maxCoeff<Eigen::PropagateNaN>(),
            c.number("expect/" + key + "_tol"))
      << key;
}

void expect_moments(const Case& c, const Prediction& got) {
  ASSERT_TRUE(got.mean.allFinite() && got.variance.allFinite());
  expect_within(c, "mean", got.mean);
  expect_within(c, "variance", got.variance);
  EXPECT_GE(got.variance.minCoeff(), c.number("expect/variance_at_least"));
  if (!c.has("expect/truth")) return;
  EXPECT_LE(got.variance.maxCoeff(), c.number("expect/variance_at_most"));
  EXPECT_LE(std::sqrt((got.mean - c.matrix("expect/truth")).array().square().mean()),
            c.number("expect/rmse_at_most"));
}

void expect_hard_case(const Case& c, const Posterior& posterior) {
  const Matrix x_test = c.matrix("x_test");
  const Prediction prediction = posterior.predict(x_test);
  expect_moments(c, prediction);
  expect_moments(c, {posterior.predict_mean(x_test), prediction.variance});
  expect_within(c, "covariance", posterior.predict_joint(x_test).covariance());
  expect_within(c, "mean_gradient", posterior.predict_with_gradient(x_test).mean_gradient);
  if (c.has("expect/log_marginal_likelihood")) {
    expect_within(c, "log_marginal_likelihood", Matrix::Constant(1, 1, posterior.log_marginal_likelihood()));
  }
  if (c.has("expect/gradient")) {
    expect_within(c, "gradient",
                  values_of(posterior.log_marginal_likelihood_gradient())
                      .cwiseProduct(values_of(posterior.parameters())));
  }
  if (c.flag("expect/reports_jitter")) {
    EXPECT_GT(posterior.summary().jitter, 0);
    EXPECT_TRUE(warns_of(posterior.summary(), "jitter"));
  }
}

// As a block, a row at a time, as a stream and as a fantasy.
void expect_after_new_rows(const Case& c, const Posterior& start) {
  const Matrix x = c.matrix("x_new");
  const Matrix y = c.matrix("y_new");
  const bool has_noise = c.has("noise_new");
  const Matrix noise = has_noise ? c.matrix("noise_new") : Matrix();
  expect_hard_case(c, has_noise ? start.update(x, y, noise) : start.update(x, y));
  Posterior singly = start;
  OnlinePosterior stream(start);
  for (Index i = 0; i < x.rows(); ++i) {
    singly = has_noise ? singly.update(x.row(i), y.row(i), noise.row(i)) : singly.update(x.row(i), y.row(i));
    has_noise ? stream.add(x.row(i), y.row(i), noise.row(i)) : stream.add(x.row(i), y.row(i));
  }
  expect_hard_case(c, singly);
  expect_hard_case(c, stream.snapshot());
  expect_moments(c, stream.predict(c.matrix("x_test")));
  const FantasyPrediction fantasy =
      (has_noise ? start.fantasize(x, y, noise) : start.fantasize(x, y)).predict(c.matrix("x_test"));
  expect_moments(c, {fantasy.mean, fantasy.variance});
}

void run_hard_case(const Case& c, Options options) {
  if (c.has("precision")) options.precision = parse_precision(c.text("precision"));
  if (c.has("solver")) options.solver = parse_solver(c.text("solver"));
  const ExactGP gp(Kernel::parse(c.text("kernel")), c.likelihood());
  const Posterior posterior = c.flag("fit") ? gp.fit(c.matrix("x"), c.matrix("y"), options).posterior
                                            : gp.condition(c.matrix("x"), c.matrix("y"), options);
  ASSERT_FALSE(c.has("expect/error_mentions"));
  EXPECT_EQ(posterior.summary().precision, options.precision);
  EXPECT_TRUE(posterior.summary().converged);
  c.has("x_new") ? expect_after_new_rows(c, posterior) : expect_hard_case(c, posterior);
}

TEST_P(HardCases, Pass) {
  for (const std::string& name : Case::names("hard-cases")) {
    SCOPED_TRACE(name);
    const Case c("hard-cases", name);
    try {
      run_hard_case(c, options());
    } catch (const InvalidArgument& error) {
      const std::string message = error.what();
      ASSERT_TRUE(c.has("expect/error_mentions")) << message;
      EXPECT_TRUE(std::ranges::any_of(c.texts("expect/error_mentions"), [&](const std::string& word) {
        return message.find(word) != std::string::npos;
      })) << message;
    }
  }
}

}  // namespace
}  // namespace krig::test
