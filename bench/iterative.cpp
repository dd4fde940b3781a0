// Large problems: conjugate gradients on their own, and beside Cholesky on real data.

#include <cmath>
#include <filesystem>
#include <limits>

#include "harness.hpp"
#include "krig/krig.hpp"

namespace krig::bench {
namespace {

struct RealData {
  explicit RealData(const Case& run) {
    const auto read = [&](const std::string& part, const std::string& key, Matrix& inputs, Vector& targets) {
      const std::string file = run.text("data") + "-" + part + ".csv";
      const Matrix table =
          run.read_table(std::filesystem::exists(run.data + "/" + file) ? file : file + ".gz");
      const Index rows = std::min(table.rows(), run.size(key, table.rows()));
      inputs = table.topLeftCorner(rows, table.cols() - 1);
      targets = table.col(table.cols() - 1).head(rows);
    };
    read("train", "n", x, y);
    read("test", "m", x_test, y_test);
  }
  Matrix x, x_test;
  Vector y, y_test;
};

Options with_solver(Options options, Solver solver) {
  options.solver = solver;
  return options;
}

void count_solve(Case& run, const Posterior& posterior) {
  const IterativeSummary& summary = posterior.summary().iterative;
  run.counters["rows"] = static_cast<double>(posterior.summary().rows);
  run.counters["iterations"] = static_cast<double>(summary.iterations);
  run.counters["rank"] = static_cast<double>(summary.preconditioner_rank);
  run.counters["residual"] = summary.residual;
  run.counters["mean_bound"] = summary.mean_error;
}

// `work` takes the most rows to use. With "warm:ROWS" it warms up on that many, which loads the GPU's code
// and libraries in a small part of the time of a whole call, and is then timed once.
void measure_on_rows(Case& run, const std::function<void(Index)>& work) {
  const auto on_all_rows = [&] {
    work(std::numeric_limits<Index>::max());
    return NAN;
  };
  if (run.size("warm") == 0) return run.measure(on_all_rows);
  work(run.size("warm"));
  run.measure_once(on_all_rows);
}

// Conditioning at lengthscales of 2: to a relative residual of 1e-3, or with "stop:error" to the default
// tolerance.
void million(Case& run) {
  const Sample data(run.size("n"), 8, 0);
  const ExactGP gp(Kernel::parse("1 * matern(nu=2.5, lengthscale=2)"), GaussianLikelihood(0.05));
  Options options = with_solver(run.options, Solver::cg);
  if (run.text("stop") != "error") options.iterative.residual_tolerance = 1e-3;
  measure_on_rows(run, [&](Index most) {
    const Index rows = std::min(most, data.x.rows());
    count_solve(run, gp.condition(data.x.topRows(rows), data.y.head(rows), options));
  });
}

// From the files to the scores, with default options.
void real_data(Case& run) {
  measure_on_rows(run, [&](Index most) {
    const RealData data(run);
    const Index rows = std::min(most, data.x.rows());
    const Index tests = std::min(most, data.x_test.rows());
    const Fit fit = ExactGP().fit(data.x.topRows(rows), data.y.head(rows), run.options);
    const Score scores = score(fit.posterior, data.x_test.topRows(tests), data.y_test.head(tests));
    run.counters["rmse"] = scores.rmse;
    run.counters["nlpd"] = scores.nlpd;
    run.counters["fit_rows"] = static_cast<double>(fit.summary.fit_rows);
  });
}

// CG's errors at its default options, at the parameters of a fit by Cholesky on `fit` rows.
void cg_accuracy(Case& run) {
  const RealData data(run);
  const Options dense = with_solver(run.options, Solver::cholesky);
  const Index rows = std::min(data.x.rows(), run.size("fit", data.x.rows()));
  const GP gp = ExactGP().fit(data.x.topRows(rows), data.y.head(rows), dense).posterior.model();
  const Posterior exact = gp.condition(data.x, data.y, dense);
  const Prediction wanted = exact.predict(data.x_test);
  const double spread = std::sqrt((data.y.array() - data.y.mean()).square().mean());
  Options options = with_solver(run.options, Solver::cg);
  options.iterative.estimate_likelihood = true;
  run.measure_once([&] {
    const Posterior posterior = gp.condition(data.x, data.y, options);
    const Prediction got = posterior.predict(data.x_test);
    count_solve(run, posterior);
    run.counters["mean_error"] = (got.mean - wanted.mean).cwiseAbs().maxCoeff() / spread;
    run.counters["variance_error"] =
        (got.variance.cwiseQuotient(wanted.variance).array() - 1).abs().maxCoeff();
    run.counters["likelihood_error"] = posterior.log_marginal_likelihood() - exact.log_marginal_likelihood();
    run.counters["standard_error"] = posterior.log_marginal_likelihood_error();
    return NAN;
  });
}

// The scores of the parameters that a fit by one solver finds. Cholesky makes the predictions for both.
void solver_fit(Case& run) {
  const RealData data(run);
  GP gp;
  run.measure_once([&] {
    const Fit fit = ExactGP().fit(data.x, data.y, with_solver(run.options, parse_solver(run.text("solver"))));
    gp = fit.posterior.model();
    run.counters["evaluations"] = static_cast<double>(fit.summary.evaluations);
    return NAN;
  });
  const Posterior exact = gp.condition(data.x, data.y, with_solver(run.options, Solver::cholesky));
  const Score scores = score(exact, data.x_test, data.y_test);
  run.counters["rows"] = static_cast<double>(data.x.rows());
  run.counters["rmse"] = scores.rmse;
  run.counters["nlpd"] = scores.nlpd;
  run.counters["likelihood"] = exact.log_marginal_likelihood();
}

const bool is_iterative_registered =
    add_workload("million", million, {"n:4096"}) && add_workload("real_data", real_data, {}) &&
    add_workload("cg_accuracy", cg_accuracy, {}) && add_workload("solver_fit", solver_fit, {});

}  // namespace
}  // namespace krig::bench
