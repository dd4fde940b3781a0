#include "devices/scene.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "devices/allocations.hpp"

namespace krig::test {
namespace {

void keep_prediction(const Scene& s, const Posterior& posterior, Results& out) {
  const Prediction p = posterior.predict(s.x_test);
  out.keep_all(p.mean, p.variance, posterior.log_marginal_likelihood());
}

void stream_rows(const Scene& s, Results& out) {
  OnlinePosterior stream(s.posterior);
  stream.add(s.x_new, s.y_new);
  stream.remove(0);
  const Prediction p = stream.predict(s.x_test);
  out.keep_all(p.mean, p.variance, stream.log_marginal_likelihood());
  keep_prediction(s, stream.snapshot(), out);
}

const Call kCalls[] = {
    {"condition",
     [](const Scene& s, Results& out) { keep_prediction(s, s.gp.condition(s.x, s.y, s.options), out); }},
    {"trend", [](const Scene& s,
                 Results& out) { keep_prediction(s, s.with_trend.condition(s.x, s.y, s.options), out); }},
    {"fit",
     [](const Scene& s, Results& out) {
       const Fit fit = s.gp.fit(s.x, s.y, s.options, {.restarts = false, .max_evaluations = 2});
       out.keep(fit.posterior.parameters());
     }},
    {"likelihood_gradient",
     [](const Scene& s, Results& out) { out.keep(s.posterior.log_marginal_likelihood_gradient()); }},
    {"predict_mean", [](const Scene& s, Results& out) { out.keep(s.posterior.predict_mean(s.x_test)); }},
    {"predict", [](const Scene& s, Results& out) { keep_prediction(s, s.posterior, out); }},
    {"observations",
     [](const Scene& s, Results& out) {
       const Interval interval = s.posterior.predict_interval(s.x_test);
       out.keep_all(interval.lower, interval.upper, s.posterior.predict_noisy(s.x_test).variance,
                    s.posterior.log_predictive_density(s.x_new, s.y_new));
     }},
    {"predict_with_gradient",
     [](const Scene& s, Results& out) {
       const PredictionWithGradient p = s.posterior.predict_with_gradient(s.x_test);
       out.keep_all(p.mean, p.variance, p.mean_gradient, p.variance_gradient);
     }},
    {"predict_joint",
     [](const Scene& s, Results& out) {
       const Gaussian joint = s.posterior.predict_joint_noisy(s.x_test);
       out.keep_all(joint.mean(), joint.covariance(), joint.sample(2, 7));
     }},
    {"leave_one_out",
     [](const Scene& s, Results& out) {
       const Prediction p = s.posterior.leave_one_out();
       out.keep_all(p.mean, p.variance);
     }},
    {"update",
     [](const Scene& s, Results& out) { keep_prediction(s, s.posterior.update(s.x_new, s.y_new), out); }},
    {"fantasy",
     [](const Scene& s, Results& out) {
       const Fantasy fantasy = s.posterior.fantasize(s.x_new, s.y_new);
       const FantasyJointPrediction joint = fantasy.predict_joint(s.x_test);
       out.keep_all(joint.mean, joint.covariance);
       keep_prediction(s, fantasy.to_posterior(0), out);
     }},
    {"fantasy_batch",
     [](const Scene& s, Results& out) {
       const Fantasy fantasy = s.posterior.fantasize(s.candidates);
       const FantasyPrediction p = fantasy.predict(s.x_test);
       const FantasyGradient g = fantasy.gradient(s.x_test, s.weights);
       out.keep_all(p.mean, p.variance, g.x_new, g.y_new, g.x_test);
     }},
    {"stream", stream_rows},
};

}  // namespace

Scene::Scene(Index rows, Options settings, Index sets, Index test_points)
    : options(std::move(settings)),
      gp(1.3 * matern({.lengthscale = {0.7, 1.1, 0.9}}), GaussianLikelihood(0.1)),
      with_trend(gp.kernel(), gp.likelihood(), Mean::linear()),
      x(uniform(rows, 3, 1)),
      y(wave(x, 0.1)),
      x_test(uniform(test_points, 3, 2)),
      x_new(uniform(1, 3, 3)),
      y_new(wave(x_new, 0.1)),
      candidates{.x_new = uniform(4 * sets, 3, 4), .sets = sets, .base_samples = uniform(4, 2, 5)},
      weights{.mean = uniform(sets * test_points, 2, 6), .variance = uniform(sets * test_points, 1, 7)},
      posterior(gp.condition(x, y, options)) {}

void Results::keep(const Matrix& part) {
  const FaultsPaused paused;
  parts_.push_back(part);
}

void Results::keep(const Vector& part) {
  const FaultsPaused paused;
  parts_.emplace_back(part);
}

void Results::keep(double part) {
  const FaultsPaused paused;
  parts_.emplace_back(1, 1)(0, 0) = part;
}

void Results::keep(const Parameters& part) {
  for (const Parameter& parameter : part) keep(parameter.value);
}

double Results::distance_from(const Results& expected) const {
  constexpr double kUnlike = std::numeric_limits<double>::infinity();
  if (parts_.empty() || parts_.size() != expected.parts_.size()) return kUnlike;
  double distance = 0;
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    const Matrix& own = parts_[k];
    const Matrix& other = expected.parts_[k];
    if (own.rows() != other.rows() || own.cols() != other.cols()) return kUnlike;
    double scale = 1;
    double difference = 0;
    for (Index i = 0; i < own.size(); ++i) {
      if (!std::isfinite(own(i) - other(i))) return kUnlike;
      scale = std::max(scale, std::abs(other(i)));
      difference = std::max(difference, std::abs(own(i) - other(i)));
    }
    distance = std::max(distance, difference / scale);
  }
  return distance;
}

std::span<const Call> public_calls() { return kCalls; }

const Call& public_call(std::string_view name) {
  return *std::ranges::find_if(kCalls, [&](const Call& call) { return call.name == name; });
}

}  // namespace krig::test
