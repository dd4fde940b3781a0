#include "devices/allocations.hpp"
#include "devices/scene.hpp"

namespace krig::test {
namespace {

template <class F>
auto unfailed(F make) {
  const FaultsPaused paused;
  return make();
}

void keep_method(const Scene& s, const GP& gp, const Matrix& x, const Matrix& y, Solver solver,
                 Results& out) {
  Options options = s.options;
  options.solver = solver;
  options.iterative.probes = 2;
  const Posterior posterior = gp.condition(x, y, options);
  const Prediction p = posterior.predict(s.x_new);
  out.keep_all(p.mean, p.variance, posterior.log_marginal_likelihood_gradient());
}

void by_cg(const Scene& s, Results& out) { keep_method(s, s.gp, s.x, s.y, Solver::cg, out); }

void by_sgpr(const Scene& s, Results& out) {
  const GP gp = unfailed([&] { return SparseGP(s.gp.kernel(), s.gp.likelihood(), s.x_test); });
  keep_method(s, gp, s.x, s.y, Solver::automatic, out);
}

void by_laplace(const Scene& s, Results& out) {
  const GP gp = unfailed([&] { return GP(s.gp.kernel(), BernoulliLikelihood()); });
  const Matrix labels = unfailed([&] { return Matrix((s.y.array() > 0).cast<double>()); });
  keep_method(s, gp, s.x, labels, Solver::automatic, out);
}

void on_a_grid(const Scene& s, Results& out) {
  const GP gp = unfailed([&] { return GP(rbf({.lengthscale = 0.9}), s.gp.likelihood()); });
  const Matrix grid = unfailed([] { return Matrix{{0, 0, 0}, {0, 1, 0}, {1, 0, 0}, {1, 1, 0}}; });
  keep_method(s, gp, grid, unfailed([&] { return Matrix(s.y.topRows(4)); }), Solver::kronecker, out);
}

void of_operators(const Scene& s, Results& out) {
  const CovarianceOperator a =
      kernel_operator(s.gp.kernel(), s.x, s.options) + 0.1 * identity_operator(s.x.rows(), s.options);
  out.keep_all(a.solve(s.y), a.log_determinant().value, a.gradient(s.y, s.y).parameters);
}

void of_model_operators(const Scene& s, Results& out) {
  const Matrix corner = unfailed([] { return Matrix(Matrix::Constant(1, 1, 200)); });
  const CovarianceOperator a = s.posterior.training_covariance();
  out.keep_all(a.bordered(s.y, corner).log_determinant().value,
               (2 * a).bordered(s.y, corner).log_determinant().value,
               s.posterior.latent_covariance(s.x).multiply(s.y));
}

void of_distributions(const Scene& s, Results& out) {
  const Gaussian p = s.posterior.predict_joint(s.x_test);
  const Gaussian q = s.posterior.predict_joint_noisy(s.x_test);
  out.keep_all(kl_divergence(p, q), wasserstein2_loss(p, q).covariance_gradient);
}

void of_acquisition(const Scene& s, Results& out) {
  const Box box = unfailed([] { return Box{Vector::Constant(3, -1), Vector::Constant(3, 1)}; });
  const AcquisitionGradient g = log_expected_improvement(s.posterior, box, {.best = 1, .samples = 4})
                                    .value_with_gradient(s.candidates.x_new, 4);
  out.keep_all(g.value, g.gradient, SamplePaths(s.posterior, 2, 0, 8).value(s.x_test));
}

void through_a_file(const Scene& s, Results& out) {
  out.keep(from_bytes(to_bytes(s.posterior), s.options).predict_mean(s.x_test));
}

const Call kOtherCalls[] = {{"cg", by_cg},
                            {"sgpr", by_sgpr},
                            {"laplace", by_laplace},
                            {"kronecker", on_a_grid},
                            {"operators", of_operators},
                            {"model_operators", of_model_operators},
                            {"distributions", of_distributions},
                            {"acquisition", of_acquisition},
                            {"file", through_a_file}};

}  // namespace

std::span<const Call> other_calls() { return kOtherCalls; }

}  // namespace krig::test
