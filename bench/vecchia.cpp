// Vecchia's approximation, on real data and on up to a million places.

#include <numbers>
#include <numeric>

#include "krig/krig.hpp"
#include "methods/vecchia/likelihood.hpp"
#include "steps.hpp"

namespace krig::bench {
namespace {

// Without data, a rough field in two columns. Real rows are shuffled, and moved a little so that no two
// distances tie.
Sample places_of(const Case& run, const std::string& part = "train") {
  if (run.text("data").empty()) {
    Sample data(run.size("n"), 2, 0);
    data.y.array() += 0.5 * (40 * data.x.col(0)).array().sin() * (30 * data.x.col(1)).array().cos();
    return data;
  }
  constexpr Index kStride = 7919;  // A prime
  const Matrix table = run.read_table(run.text("data") + "-" + part + ".csv.gz");
  Sample data(part == "train" ? run.size("rows", table.rows()) : table.rows(), table.cols() - 1, 0);
  data.x *= 1e-4;
  for (Index i = 0; i < data.x.rows(); ++i) {
    data.x.row(i) += table.row(i * kStride % table.rows()).head(data.x.cols());
    data.y(i) = table(i * kStride % table.rows(), data.x.cols());
  }
  data.y.array() -= data.y.mean();
  return data;
}

// Real rows are taken in turn, as GPBoost takes them.
VecchiaGP places_model(const Case& run, const Sample& data) {
  VecchiaOptions options{run.size("neighbours", 30)};
  options.order.resize(run.text("data").empty() ? 0 : data.x.rows());
  std::iota(options.order.begin(), options.order.end(), 0);
  const Kernel kernel = data.x.cols() == 2 ? 4.0 * matern({.nu = 1.5, .lengthscale = 0.1})
                                           : 1.0 * matern({.lengthscale = std::vector(data.x.cols(), 2.0)});
  return VecchiaGP(kernel, GaussianLikelihood(0.05), options, Mean::zero());
}

void vecchia_step(Case& run) {
  const Sample data = places_of(run);
  const auto problem = problem_for(places_model(run, data), data, run.options);
  measure_step(run, *problem, detail::vecchia_method());
}

// With the sets at hand, or with `fresh`, finding the order and the sets too.
void vecchia_likelihood(Case& run) {
  const Sample data = places_of(run);
  const auto problem = problem_for(places_model(run, data), data, run.options);
  auto likelihood = std::make_unique<detail::VecchiaLikelihood>(*problem);
  run.measure([&] {
    if (run.size("fresh") > 0) likelihood = std::make_unique<detail::VecchiaLikelihood>(*problem);
    const auto value = likelihood->value(0);
    return value ? value->log_evidence : NAN;
  });
}

void vecchia_predict(Case& run) {
  const Sample data = places_of(run);
  const Sample test = places_of(run, "test");
  const VecchiaGP gp = places_model(run, data);
  run.measure([&] {
    const Prediction p = gp.condition(data.x, data.y, run.options).predict(test.x);
    return p.mean.sum() + p.variance.sum();
  });
}

// With the likelihood, which the command reports.
void vecchia_fit(Case& run) {
  const Sample data = places_of(run);
  run.measure_once([&] {
    const Fit fit = VecchiaGP().fit(data.x, data.y, run.options);
    run.counters["evaluations"] = static_cast<double>(fit.summary.evaluations);
    return fit.posterior.log_marginal_likelihood();
  });
}

// The scores of Heaton et al. 2019, and the NLPD.
void count_scores(Case& run, const Prediction& observed, const Vector& y) {
  constexpr double kQuantile = 1.959963984540054;
  const auto add = [&](const char* name, double value) {
    run.counters[name] += value / static_cast<double>(y.size());
  };
  for (Index i = 0; i < y.size(); ++i) {
    const double deviation = std::sqrt(observed.variance(i));
    const double z = std::abs(y(i) - observed.mean(i)) / deviation;
    const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    add("mae", z * deviation);
    add("rmse", std::pow(z * deviation, 2));
    add("crps", deviation * (z * std::erf(z / std::numbers::sqrt2) + 2 * density - std::numbers::inv_sqrtpi));
    add("interval", deviation * (2 * kQuantile + 40 * std::max(z - kQuantile, 0.0)));
    add("coverage", z <= kQuantile ? 1 : 0);
    add("nlpd", z * z / 2 + std::log(deviation * std::sqrt(2 * std::numbers::pi)));
  }
  run.counters["rmse"] = std::sqrt(run.counters["rmse"]);
}

// From the files to the scores.
void vecchia_scores(Case& run) {
  run.measure_once([&] {
    const Matrix train = run.read_table(run.text("data") + "-train.csv.gz");
    const Matrix test = run.read_table(run.text("data") + "-test.csv.gz");
    const Index d = train.cols() - 1;
    const VecchiaGP gp(Value() * matern({.nu = std::stod(run.text("nu", "2.5"))}), GaussianLikelihood(),
                       {.prediction_neighbours = run.size("predict")});
    Posterior posterior = gp.fit(train.leftCols(d), train.col(d), run.options).posterior;
    if (run.size("joint") > 0) posterior = posterior.with_joint_prediction();
    count_scores(run, posterior.predict_noisy(test.leftCols(d)), test.col(d));
    return NAN;
  });
}

[[maybe_unused]] const bool vecchia_added[] = {
    add_workload("vecchia_step", vecchia_step, {"n:100000"}),
    add_workload("vecchia_likelihood", vecchia_likelihood, {"n:100000"}),
    add_workload("vecchia_fit", vecchia_fit, {"n:100000"}),
    add_workload("vecchia_predict", vecchia_predict, {}), add_workload("vecchia_scores", vecchia_scores, {})};

}  // namespace
}  // namespace krig::bench
