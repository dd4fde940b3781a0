#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <optional>

#include "backend/select.hpp"
#include "floors.hpp"
#include "harness.hpp"
#include "krig/krig.hpp"
#include "steps.hpp"

namespace krig::bench {
namespace {

using detail::DeviceMatrix;

// Lengthscales are 1 in eight dimensions, and grow as √d to keep the same correlations.
ExactGP model_of(const Case& run) {
  const Index d = run.size("d", 8);
  const double scale = std::sqrt(static_cast<double>(d) / 8) / static_cast<double>(run.size("shorter", 1));
  const std::string each = fmt::format("lengthscale=[{}]", fmt::join(std::vector<double>(d, scale), ", "));
  std::string text = fmt::format("1 * matern(nu=2.5, {})", each);
  if (run.size("terms", 1) == 4) {
    text += fmt::format(
        " + 0.5 * rbf({0}) + 0.25 * matern(nu=1.5, {0}) + 0.125 * rq(lengthscale={1}, alpha=1)", each, scale);
  }
  return ExactGP(Kernel::parse(text), GaussianLikelihood(std::stod(run.text("noise", "0.05"))), Mean::zero());
}

Sample training_data(const Case& run) { return {run.size("n"), run.size("d", 8), 0}; }
Matrix test_points(const Case& run, Index m) { return Sample(m, run.size("d", 8), 1).x; }
Sample new_data(const Case& run, Index q) { return {q, run.size("d", 8), 2}; }

Posterior posterior_of(const Case& run) {
  const Sample data = training_data(run);
  Options options = run.options;
  options.solver = Solver::cholesky;
  return model_of(run).condition(data.x, data.y, options);
}

std::shared_ptr<detail::Problem> problem_of(const Case& run) {
  return problem_for(model_of(run), training_data(run), run.options);
}

void step(Case& run) {
  measure_step(run, *problem_of(run), detail::cholesky_method(),
               [&] { return inverse_floor(run.size("n")); });
}

void predict(Case& run) {
  const Posterior posterior = posterior_of(run);
  const Matrix x_test = test_points(run, run.size("m"));
  run.measure(
      [&] {
        const Prediction p = posterior.predict(x_test);
        return p.mean.sum() + p.variance.sum();
      },
      {}, [&] { return solve_floor(run.size("n"), run.size("m")); });
}

void fantasy(Case& run) {
  const Posterior posterior = posterior_of(run);
  const Matrix x_test = test_points(run, 128);
  const Sample added = new_data(run, 1);
  run.measure(
      [&] {
        const FantasyPrediction p = posterior.fantasize(added.x, added.y).predict(x_test);
        return p.mean.sum() + p.variance.sum();
      },
      {}, [&] { return solve_floor(run.size("n"), 129); });
}

void fantasy_batch(Case& run) {
  constexpr Index kSets = 32;
  constexpr Index kPoints = 4;
  constexpr Index kTests = 128;
  const Posterior posterior = posterior_of(run);
  const Matrix x_test = test_points(run, kTests);
  const Index samples = run.size("samples");
  const Candidates candidates{.x_new = new_data(run, kSets * kPoints).x,
                              .sets = kSets,
                              .y_samples = normal_matrix(kSets * kPoints, samples, 9, 1)};
  const FantasyWeights ones{.mean = Matrix::Ones(kSets * kTests, samples),
                            .variance = Vector::Ones(kSets * kTests),
                            .by_x_test = false};
  run.measure(
      [&] {
        const FantasyGradient g = posterior.fantasize(candidates).gradient(x_test, ones);
        return g.prediction.mean.sum() + g.prediction.variance.sum() + g.x_new.sum();
      },
      // The candidates go forwards and back, and the test points forwards.
      {}, [&] { return solve_floor(run.size("n"), 2 * kSets * kPoints + kTests); });
}

void stream(Case& run) {
  const Posterior posterior = posterior_of(run);
  const Index steps = run.size("updates");
  const bool predicts = run.size("predict") > 0;
  const Sample added = new_data(run, steps);
  const Matrix x_test = test_points(run, 1);
  std::optional<OnlinePosterior> online;
  run.measure(
      [&] {
        double check = 0;
        for (Index k = 0; k < steps && online; ++k) {
          online->add(added.x.middleRows(k, 1), added.y.segment(k, 1));
          if (predicts) check += online->predict(x_test).variance[0];
        }
        return check;
      },
      [&] { online.emplace(posterior); },
      [&] { return stream_floor(run.size("n"), steps, predicts ? 2 : 1); });
  // Updates return nothing, so their result is checked outside the timing.
  if (!online) return;
  const Prediction last = online->predict(test_points(run, 128));
  run.counters["check_after"] = last.mean.norm() + last.variance.sum();
}

// K(X, X) V without storing K.
void product(Case& run) {
  const auto owner = problem_of(run);
  const detail::Problem& problem = *owner;
  detail::Backend& backend = problem.backend();
  Matrix host = normal_matrix(problem.rows(), run.size("columns"), 9, 1);
  const detail::View on_host = detail::host_view(host.data(), host.rows(), host.cols());
  const DeviceMatrix v = uploaded(backend, problem.real(), on_host);
  const DeviceMatrix out(backend, problem.real(), v.rows, v.cols);
  run.measure([&] {
    problem.kernel().product(problem.features, problem.features, v, out);
    download(backend, {{out, on_host}});
    return host.norm();
  });
}

// The device's arithmetic rate, to judge the other times by.
void gemm(Case& run) {
  detail::Backend& backend = *detail::select_backend(run.options.device, run.options.threads, 0).backend;
  const auto real = run.options.precision == Precision::float32 ? detail::Real::f32 : detail::Real::f64;
  const Index n = run.size("n");
  const DeviceMatrix a = filled(backend, real, n, n, 1);
  const DeviceMatrix c(backend, a.real, n, n);
  run.measure(
      [&] {
        double corner = 0;
        backend.gemm(1, a, a, 0, c);
        download(backend, {{c.block(0, 0, 1, 1), detail::host_view(&corner, 1)}});
        return corner;
      },
      {}, [&] { return gemm_floor(n); });
  run.counters["gflops"] = 2 * std::pow(static_cast<double>(n), 3) / run.counters["ms"] / 1e6;
}

// The default model and options, restarts included.
void fit(Case& run) {
  if (run.size("n") > 0) {
    const Sample data = training_data(run);
    return run.measure(
        [&] { return ExactGP().fit(data.x, data.y, run.options).posterior.log_marginal_likelihood(); });
  }
  const Matrix train = run.read_table(run.text("data") + "-train.csv");
  const Matrix test = run.read_table(run.text("data") + "-test.csv");
  const Index d = train.cols() - 1;
  run.measure([&] {
    const Fit result = ExactGP().fit(train.leftCols(d), train.col(d), run.options);
    const Vector error = result.posterior.predict_mean(test.leftCols(d)) - test.col(d);
    run.counters["rmse"] = std::sqrt(error.array().square().mean());
    run.counters["nlpd"] = -result.posterior.log_predictive_density(test.leftCols(d), test.col(d)).mean();
    run.counters["evaluations"] = static_cast<double>(result.summary.evaluations);
    return NAN;  // Optimisers differ, so there is no number to reproduce
  });
}

[[maybe_unused]] const bool workloads_added[] = {
    add_workload("step", step, {"n:128", "n:512", "n:2048"}),
    add_workload("predict", predict, {"n:2048/m:1", "n:512/m:1024", "n:2048/m:1/noise:1e-6"}),
    add_workload("fantasy", fantasy, {"n:2048", "n:2048/noise:1e-6"}),
    add_workload("fantasy_batch", fantasy_batch, {"n:2048/samples:16"}),
    add_workload("stream", stream,
                 {"n:100/updates:500/predict:1", "n:2048/updates:100", "n:2048/updates:100/noise:1e-6"}),
    add_workload("product", product, {"n:8192/columns:1", "n:8192/columns:16"}),
    add_workload("fit", fit, {"data:concrete", "data:airfoil"}),
    add_workload("gemm", gemm, {"n:1024"})};

}  // namespace
}  // namespace krig::bench
