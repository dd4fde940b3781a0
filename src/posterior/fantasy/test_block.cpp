#include "posterior/fantasy/test_block.hpp"

#include <fmt/core.h>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// Each square block of a stack, plus its transpose.
Matrix plus_transposes(Matrix blocks) {
  const Index m = blocks.cols();
  for (Index first = 0; first < blocks.rows(); first += m) {
    blocks.middleRows(first, m) += Matrix(blocks.middleRows(first, m).transpose());
  }
  return blocks;
}

}  // namespace

TestShape::TestShape(const CandidateTable& table, Index rows, TestPoints layout)
    : groups(table.sets() * (layout == TestPoints::per_sample ? table.samples() : 1)),
      point_groups(layout == TestPoints::shared ? 1 : groups),
      points(rows / point_groups),
      columns(layout == TestPoints::per_sample ? 1 : table.samples()) {
  if (rows % point_groups != 0) {
    throw InvalidArgument(fmt::format("x_test has {} rows, which {} {} cannot share", rows, groups,
                                      layout == TestPoints::per_set ? "sets" : "samples"));
  }
}

TestBlock::TestBlock(const FantasyState& state, const TestShape& shape, const MatrixRef& x_test, Size first,
                     Size count)
    : state_(state),
      shape_(shape),
      backend_(state.model().backend()),
      real_(state.model().real()),
      predictor_(state.predictor()),
      first_(first),
      count_(count),
      pairings_(shape.point_groups == 1 ? 1 : state.table.sets()),
      x_(gathered(x_test, shape.point_groups)),
      probe_(predictor_.probe(x_)),
      solved_(backend_, real_, state.table.points(), shape.groups * count),
      means_(backend_, real_, shape.groups * count, shape.columns),
      variances_(backend_, Real::f64, shape.groups * count),
      host_means_(means_.rows, means_.cols),
      host_variances_(variances_.rows) {
  // c, in one wide product where the sets share their points.
  const Size sets = state.table.sets();
  const DeviceMatrix cross(backend_, real_, state.table.x.rows(), solved_.cols / sets);
  if (!state.is_sparse()) {
    state.model().kernel->fill(state.probe.features.split_rows(pairings_),
                               probe_.features.split_rows(pairings_), cross.split_rows(pairings_));
  }
  backend_.gemm(-1, state.probe.right().split_cols(pairings_).t(), probe_.left.split_cols(pairings_),
                state.is_sparse() ? 0 : 1, cross.split_rows(pairings_));
  copy(backend_, cross.split_rows(sets), state.by_set(solved_));
  backend_.solve_triangular(state.by_set(state.factor), state.by_set(solved_));

  const DeviceMatrix parent(backend_, Real::f64, x_.rows(), 2);
  predictor_.queue_means(probe_, parent.col_range(0, 1));
  predictor_.queue_variances(probe_, parent.col_range(1, 1));
  copy(backend_, parent.col_range(0, 1).split_rows(shape.point_groups), means_.split_rows(shape.groups));
  copy(backend_, parent.col_range(1, 1).split_rows(shape.point_groups), variances_.split_rows(shape.groups));
  backend_.gemm(1, solved_.split_cols(shape.groups).t(), state.whitened.split_cols(shape.groups), 1,
                means_.split_rows(shape.groups));
  backend_.column_dots(-1, solved_, solved_, 1, variances_);
  transfers_ = {{means_, view_of(host_means_)}, {variances_, view_of(host_variances_)}};
}

Matrix TestBlock::gathered(const MatrixRef& whole, Size groups) const {
  if (whole.size() == 0) return {};
  Matrix block(groups * count_, whole.cols());
  for (Size group = 0; group < groups; ++group) {
    block.middleRows(group * count_, count_) = whole.middleRows(group * shape_.points + first_, count_);
  }
  return block;
}

void TestBlock::scatter(const MatrixRef& block, Eigen::Ref<Matrix> whole) const {
  for (Size group = 0; group * count_ < block.rows(); ++group) {
    whole.middleRows(group * shape_.points + first_, count_) = block.middleRows(group * count_, count_);
  }
}

Matrix TestBlock::by_point(const Matrix& by_group) const {
  if (shape_.point_groups > 1) return by_group;
  Matrix sum = Matrix::Zero(count_, by_group.cols());
  for (Size group = 0; group < shape_.groups; ++group) sum += by_group.middleRows(group * count_, count_);
  return sum;
}

void TestBlock::queue_covariance() {
  const DeviceMatrix parent(backend_, real_, x_.rows(), count_);
  const Size parts = shape_.point_groups;
  state_.model().kernel->fill(probe_.features.split_rows(parts), probe_.features.split_rows(parts),
                              parent.split_rows(parts));
  backend_.gemm(-1, probe_.left.split_cols(parts).t(), probe_.right().split_cols(parts), 1,
                parent.split_rows(parts));
  covariance_ = DeviceMatrix(backend_, real_, means_.rows, count_);
  const View solved = solved_.split_cols(shape_.groups);
  copy(backend_, parent.split_rows(parts), covariance_.split_rows(shape_.groups));
  backend_.gemm(-1, solved.t(), solved, 1, covariance_.split_rows(shape_.groups));
  host_covariance_.resize(covariance_.rows, covariance_.cols);
  transfers_.push_back({covariance_, view_of(host_covariance_)});
}

// With weights M̄, v̄ and C̄: ū = D M̄, D̄ = u M̄ᵀ − 2 D diag(v̄) − D(C̄ + C̄ᵀ), c̄ = R⁻ᵀD̄ and R̄ = −c̄ Dᵀ.
void TestBlock::queue_gradient(const FantasyWeights& weights, FantasyAdjoint& adjoint) {
  const Size groups = shape_.groups;
  const Matrix mean = gathered(weights.mean, groups);
  const Matrix variance = gathered(weights.variance, groups);
  const Matrix covariance = plus_transposes(weights.covariance);
  const View solved = solved_.split_cols(groups);
  const DeviceMatrix by_solved = filled(backend_, real_, solved_.rows, solved_.cols, 0);
  if (mean.size() > 0) {
    const DeviceMatrix own = upload(mean);
    backend_.gemm(1, solved, own.split_rows(groups), 1, adjoint.by_whitened.split_cols(groups));
    backend_.gemm(1, state_.whitened.split_cols(groups), own.split_rows(groups).t(), 1,
                  by_solved.split_cols(groups));
  }
  if (variance.size() > 0) backend_.combine(-2, solved_, upload(variance).t(), 1, by_solved);
  if (covariance.size() > 0)
    backend_.gemm(-1, solved, upload(covariance).split_rows(groups), 1, by_solved.split_cols(groups));
  backend_.solve_triangular(state_.by_set(state_.factor).t(), state_.by_set(by_solved));
  backend_.gemm(-1, state_.by_set(by_solved), state_.by_set(solved_).t(), 1,
                state_.by_set(adjoint.by_factor));

  // c̄ᵀ, with a column for each candidate.
  const DeviceMatrix by_cross(backend_, real_, solved_.cols / state_.table.sets(), state_.table.x.rows());
  copy(backend_, state_.by_set(by_solved).t(), state_.by_set(by_cross));
  backend_.gemm(-1, probe_.right().split_cols(pairings_), by_cross.split_cols(pairings_), 1,
                adjoint.by_left.split_cols(pairings_));
  if (state_.is_sparse()) {
    backend_.gemm(1, probe_.left.split_cols(pairings_), by_cross.split_cols(pairings_), 1,
                  adjoint.by_left.split_cols(pairings_));
  } else {
    state_.model().kernel->contract_points(
        probe_.features.split_rows(pairings_), state_.probe.features.split_rows(pairings_),
        {by_cross.split_cols(pairings_)}, adjoint.by_points.by_features.split_rows(pairings_));
  }
  if (weights.by_x_test) queue_test_gradient(mean, variance, covariance, by_cross);
}

void TestBlock::queue_test_gradient(const Matrix& mean, const Matrix& variance, const Matrix& covariance,
                                    const View& by_cross) {
  const DeviceKernel& kernel = *state_.model().kernel;
  by_points_ = predictor_.new_adjoint(x_.rows());
  DeviceMatrix by_left(backend_, real_, probe_.left.rows, probe_.left.cols);
  const DeviceMatrix by_rows = cloned(backend_, by_cross.t());
  backend_.gemm(-1, state_.probe.right().split_cols(pairings_), by_rows.split_rows(pairings_), 0,
                by_left.split_cols(pairings_));
  if (!state_.is_sparse()) {
    kernel.contract_points(state_.probe.features.split_rows(pairings_), probe_.features.split_rows(pairings_),
                           {by_rows.split_rows(pairings_)}, by_points_.by_features.split_rows(pairings_));
  }
  by_known_mean_ = Vector::Zero(x_.rows());
  if (mean.size() > 0) {
    by_known_mean_ = by_point(mean).rowwise().sum();
    predictor_.weigh_means(upload(by_known_mean_), by_left);
  }
  if (variance.size() > 0)
    predictor_.weigh_variances(probe_, upload(by_point(variance)), by_left, by_points_);
  if (covariance.size() > 0) {
    const Size parts = shape_.point_groups;
    const DeviceMatrix twice = upload(by_point(covariance));
    backend_.gemm(-1, probe_.right().split_cols(parts), twice.split_rows(parts), 1,
                  by_left.split_cols(parts));
    kernel.contract_points(probe_.features.split_rows(parts), probe_.features.split_rows(parts),
                           {twice.split_rows(parts)}, by_points_.by_features.split_rows(parts));
  }
  predictor_.pull_back(probe_, std::move(by_left), by_points_);
  std::ranges::copy(by_points_.transfers(), std::back_inserter(transfers_));
}

void TestBlock::collect(FantasyPrediction& prediction) const {
  Matrix means = host_means_;
  const Vector known = predictor_.known_mean(x_);
  for (Size first = 0; first < means.rows(); first += known.size())
    means.middleRows(first, known.size()).colwise() += known;
  check_result(means);
  check_result(host_variances_);
  scatter(means, prediction.mean);
  scatter(host_variances_.cwiseMax(0), prediction.variance);
}

void TestBlock::collect_gradient(Matrix& by_x_test) const {
  scatter(predictor_.points_gradient(x_, by_points_, by_known_mean_), by_x_test);
}

Matrix TestBlock::covariance() const {
  check_result(host_covariance_);
  Matrix result = plus_transposes(host_covariance_) / 2;
  for (Index row = 0; row < result.rows(); ++row)
    result(row, row % count_) = std::max(host_variances_(row), 0.0);
  return result;
}

}  // namespace krig::detail
