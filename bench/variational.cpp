// A minibatch step of SVGP, as inside a fit.

#include "krig/krig.hpp"
#include "steps.hpp"

namespace krig::bench {
namespace {

// Classes are bands of the target.
void svgp_step(Case& run) {
  const Index classes = run.size("classes");
  Sample data(run.size("n", 36000), 8, 0);
  if (!run.text("data").empty()) {
    const Matrix table = run.read_table(run.text("data") + "-train.csv.gz");
    data.x = table.leftCols(table.cols() - 1);
    data.y = table.rightCols(1);
  }
  if (classes > 0) data.y = (static_cast<double>(classes) / (1 + (-1.7 * data.y.array()).exp())).floor();
  const VariationalGP gp(1.0 * matern({.lengthscale = std::vector(data.x.cols(), 2.0)}),
                         classes > 0 ? Likelihood(SoftmaxLikelihood(classes)) : GaussianLikelihood(0.05),
                         data.x.topRows(run.size("inducing", 512)), Mean::zero());
  const auto problem = problem_for(gp, data, run.options);
  measure_step(run, *problem, detail::svgp_method().steps_of_fit(*problem, run.size("batch", 1024)));
}

[[maybe_unused]] const bool variational_added = add_workload("svgp_step", svgp_step, {"n:36000"});

}  // namespace
}  // namespace krig::bench
