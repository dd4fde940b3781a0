// Works with a model's covariance matrices directly: a solve, a new row, and the posterior's main direction.

#include "example.hpp"

namespace {

bool use_operators(const example::Flags& flags) {
  const krig::Options options = flags.options();
  const krig::Vector x = krig::Vector::LinSpaced(21, 0, 4);
  const krig::Vector y = x.array().sin();
  const krig::Vector x_test = krig::Vector::LinSpaced(60, 0, 6);
  const krig::ExactGP gp(krig::matern({.lengthscale = 1}), krig::GaussianLikelihood(0.01));

  const krig::Posterior posterior = gp.condition(x.head(20), y.head(20), options);
  const krig::CovarianceOperator a = posterior.training_covariance();  // Already factorised

  // One more row, in O(n²).
  const krig::Matrix column = gp.covariance(x, options).multiply(krig::Vector::Unit(21, 20));
  const krig::CovarianceOperator larger = a.bordered(column.topRows(20), column.bottomRows(1));
  const double loss = y.dot(larger.solve(y).col(0)) + larger.log_determinant().value;

  // Power iteration finds where the posterior is least sure, with no m × m matrix.
  const krig::CovarianceOperator latent = posterior.latent_covariance(x_test);
  krig::Vector direction = krig::Vector::Ones(x_test.size());
  for (int step = 0; step < 10; ++step) direction = latent.multiply(direction).normalized();

  krig::Index peak = 0;
  direction.maxCoeff(&peak);
  const double log_likelihood = -0.5 * (loss + 21 * std::log(2 * M_PI));
  std::cout << "log marginal likelihood with the last row: " << log_likelihood << '\n'
            << "the main direction of uncertainty peaks at x = " << x_test(peak) << '\n';
  return std::abs(log_likelihood - gp.condition(x, y, options).log_marginal_likelihood()) < 1e-9 &&
         x_test(peak) > 4;
}

}  // namespace

int main(int count, char** words) { return example::run(count, words, use_operators); }
