// An exact GP by conjugate gradients, which never stores the covariance matrix.
// Test arguments: --rows 100

#include "example.hpp"

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const example::Flags& flags) {
    const krig::Matrix normal = krig::sobol_normal(3, flags.number("rows", 20000)).transpose();
    const krig::Matrix x = normal.leftCols(2);
    const krig::Vector y = x.rowwise().sum().array().sin() + 0.2 * normal.col(2).array();
    const krig::Matrix x_test = 0.5 * x.topRows(5);
    const krig::ExactGP gp(krig::Kernel::parse("1 * rbf(lengthscale=1.5)"), krig::GaussianLikelihood(0.04));

    krig::Options options = flags.options();
    options.solver = krig::Solver::cg;
    options.precision = krig::Precision::float32;  // For the products only
    const krig::Posterior posterior = gp.condition(x, y, options);
    const double bound = posterior.summary().iterative.mean_error;  // At most options.iterative.tolerance

    const krig::Posterior cached = posterior.with_variance_cache(0.01);
    const krig::Prediction prediction = cached.predict(x_test);  // No further solves

    const krig::IterativeSummary& summary = cached.summary().iterative;
    std::cout << summary.iterations << " iterations; means are within " << bound << " of y's spread\n"
              << "a cache of rank " << summary.variance_cache_rank << " has variances within "
              << 100 * summary.variance_cache_error << "%\nmean and variance:\n";
    for (krig::Index i = 0; i < x_test.rows(); ++i)
      std::cout << prediction.mean(i) << ' ' << prediction.variance(i) << '\n';
    const krig::Vector truth = x_test.rowwise().sum().array().sin();
    return cached.summary().converged &&
           ((prediction.mean - truth).array().square() < 25 * prediction.variance.array()).all();
  });
}
