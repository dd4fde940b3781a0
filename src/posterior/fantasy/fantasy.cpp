#include "krig/fantasy.hpp"

#include <fmt/core.h>

#include "core/memory_error.hpp"
#include "posterior/composite.hpp"
#include "posterior/fantasy/test_block.hpp"

namespace krig {

using detail::FantasyState;
using detail::guarded;
using detail::Size;
using detail::TestBlock;
using detail::TestShape;

namespace {

TestShape checked_shape(const FantasyState& state, const MatrixRef& x_test, TestPoints layout) {
  state.model().check_points("x_test", x_test);
  return {state.table, x_test.rows(), layout};
}

FantasyPrediction room_for(const TestShape& shape) {
  return {Matrix(shape.groups * shape.points, shape.columns), Vector(shape.groups * shape.points)};
}

// How many points of each group a block takes, so that memory does not grow with m.
Size block_points(const FantasyState& state, const TestShape& shape) {
  return std::max<Size>(state.latent().chunk_size() / shape.point_groups, 1);
}

void check_weights(const FantasyState& state, const TestShape& shape, const FantasyWeights& weights) {
  const auto check = [](std::string_view name, const MatrixRef& value, Size rows, Size cols) {
    if (value.size() > 0) detail::check_matrix(name, value, rows, cols);
  };
  const Size rows = shape.groups * shape.points;
  check("mean_weights", weights.mean, rows, shape.columns);
  check("variance_weights", weights.variance, rows, 1);
  check("the weights on the covariance", weights.covariance, rows, shape.points);
  if (state.sites && weights.y_samples.size() > 0)
    throw Unsupported("weights on y_samples need Gaussian noise");
  check("the weights on y_samples", weights.y_samples, state.y_samples.rows(), state.y_samples.cols());
}

void check_for_likelihood(const Likelihood& likelihood, const Candidates& candidates) {
  if (likelihood.is_gaussian()) return;
  if (candidates.base_samples.size() > 0 || candidates.noise_new.size() > 0)
    throw Unsupported(
        "base_samples and noise_new need Gaussian noise; under other likelihoods give y_samples");
  const Matrix& y = candidates.y_samples;
  for (Index j = 0; j < y.cols(); ++j) detail::check_targets(likelihood, "y_samples", y.col(j), y.rows());
}

}  // namespace

Fantasy Posterior::fantasize(const Candidates& candidates) const {
  require_plain(*state_, "fantasies");
  check_for_likelihood(likelihood(), candidates);
  return detail::make_fantasy(*this, nullptr, candidates);
}

Fantasy Posterior::fantasize(const MatrixRef& x_new, const MatrixRef& y_samples) const {
  return guarded([&] { return fantasize({.x_new = x_new, .y_samples = y_samples}); });
}

Fantasy Posterior::fantasize(const MatrixRef& x_new, const MatrixRef& y_samples,
                             const MatrixRef& noise_new) const {
  detail::check_shape("noise_new", noise_new, x_new.rows(), 1);
  return guarded([&] { return fantasize({.x_new = x_new, .y_samples = y_samples, .noise_new = noise_new}); });
}

Fantasy Fantasy::fantasize(const Candidates& candidates) const {
  check_for_likelihood(state_->parent.likelihood(), candidates);
  return make_fantasy(state_->parent, &state_->table, candidates);
}

Fantasy Fantasy::fantasize(const MatrixRef& x_new, const MatrixRef& y_samples) const {
  return guarded([&] { return fantasize({.x_new = x_new, .sets = sets(), .y_samples = y_samples}); });
}

FantasyPrediction Fantasy::predict(const MatrixRef& x_test, TestPoints layout) const {
  return guarded([&] {
    const TestShape shape = checked_shape(*state_, x_test, layout);
    FantasyPrediction result = room_for(shape);
    const Size step = block_points(*state_, shape);
    for (Size first = 0; first < shape.points; first += step) {
      TestBlock block(*state_, shape, x_test, first, std::min(step, shape.points - first));
      block.queue_prediction();
      block.download();
      block.collect(result);
    }
    return result;
  });
}

FantasyJointPrediction Fantasy::predict_joint(const MatrixRef& x_test, TestPoints layout) const {
  return guarded([&]() -> FantasyJointPrediction {
    const TestShape shape = checked_shape(*state_, x_test, layout);
    detail::check_reach(state_->model(), "x_test", x_test);
    FantasyPrediction marginals = room_for(shape);
    if (shape.points == 0) return {marginals.mean, {}};
    TestBlock block(*state_, shape, x_test, 0, shape.points);
    block.queue_prediction();
    block.queue_covariance();
    block.download();
    block.collect(marginals);
    return {std::move(marginals.mean), block.covariance()};
  });
}

FantasyGradient Fantasy::gradient(const MatrixRef& x_test, const MatrixRef& mean_weights,
                                  const MatrixRef& variance_weights) const {
  if (variance_weights.size() == 0) return guarded([&] { return gradient(x_test, {.mean = mean_weights}); });
  detail::check_shape("variance_weights", variance_weights, detail::kAnySize, 1);
  return guarded([&] { return gradient(x_test, {.mean = mean_weights, .variance = variance_weights}); });
}

FantasyGradient Fantasy::gradient(const MatrixRef& x_test, const FantasyWeights& weights,
                                  TestPoints layout) const {
  return guarded([&] {
    const TestShape shape = checked_shape(*state_, x_test, layout);
    check_weights(*state_, shape, weights);
    const bool is_joint = weights.covariance.size() > 0;
    if (is_joint) detail::check_reach(state_->model(), "x_test", x_test);
    FantasyGradient result;
    result.prediction = room_for(shape);
    if (weights.by_x_test) result.x_test.resize(x_test.rows(), x_test.cols());

    detail::FantasyAdjoint adjoint(*state_, weights.y_samples);
    const Size step = is_joint ? shape.points : block_points(*state_, shape);
    for (Size first = 0; first < shape.points; first += step) {
      TestBlock block(*state_, shape, x_test, first, std::min(step, shape.points - first));
      block.queue_gradient(weights, adjoint);
      // The last block's wait serves the candidates too.
      std::vector<detail::Transfer> transfers;
      if (first + step >= shape.points) adjoint.queue_candidates(transfers);
      block.download(std::move(transfers));
      block.collect(result.prediction);
      if (weights.by_x_test) block.collect_gradient(result.x_test);
    }
    if (shape.points == 0) {
      std::vector<detail::Transfer> transfers;
      adjoint.queue_candidates(transfers);
      state_->model().backend().download(transfers);
    }
    adjoint.collect(result);
    return result;
  });
}

Posterior Fantasy::to_posterior(Index sample, Index set) const {
  if (sample < 0 || sample >= samples() || set < 0 || set >= sets()) {
    throw InvalidArgument(
        fmt::format("there is no sample {} of set {}: the fantasy has {} sample(s) of {} set(s)", sample, set,
                    samples(), sets()));
  }
  const detail::CandidateTable& table = state_->table;
  const MatrixRef x_new = table.x.middleRows(set * table.points(), table.points());
  const MatrixRef y_new = state_->all_targets.col(set * samples() + sample);
  if (!table.has_own_noise()) return state_->parent.update(x_new, y_new);
  return state_->parent.update(x_new, y_new, table.noise.segment(set * table.points(), table.points()));
}

Index Fantasy::sets() const { return state_->table.sets(); }
Index Fantasy::samples() const { return state_->table.samples(); }
const Matrix& Fantasy::y_samples() const { return state_->y_samples; }
const Vector& Fantasy::jitter() const { return state_->jitter; }

}  // namespace krig
