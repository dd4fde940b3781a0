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
      latent_(state.latent()),
      first_(first),
      count_(count),
      pairings_(shape.point_groups == 1 ? 1 : state.table.sets()),
      x_(gathered(x_test, shape.point_groups)),
      probe_(latent_.probe(x_, ProbeUse::latent)),
      cross_(backend_, real_, state.table.x.rows(), shape.groups * count / state.table.sets()),
      solved_(backend_, real_, state.table.points(), shape.groups * count),
      means_(backend_, real_, shape.groups * count, shape.columns),
      variances_(backend_, Real::f64, shape.groups * count),
      host_means_(means_.rows, means_.cols),
      host_variances_(variances_.rows) {
  // One wide product where the sets share their points.
  latent_.queue_covariance(*state.probe, *probe_, cross_.split_rows(pairings_));
}

void TestBlock::queue_means() const {
  const Size groups = shape_.groups;
  copy(backend_, cross_.split_rows(state_.table.sets()), state_.by_set(solved_));
  backend_.solve_triangular(state_.by_set(state_.factor), state_.by_set(solved_));
  copy(backend_, probe_->means.split_rows(shape_.point_groups), means_.split_rows(groups));
  backend_.gemm(1, solved_.split_cols(groups).t(), state_.whitened.split_cols(groups), 1,
                means_.split_rows(groups));
}

void TestBlock::queue_prediction() {
  backend_.item_by_item(state_.table.sets(), [&] { queue_means(); });
}

void TestBlock::download(std::vector<Transfer> transfers) {
  if (by_points_) by_points_->queue_transfers(transfers);
  copy(backend_, probe_->variances.split_rows(shape_.point_groups), variances_.split_rows(shape_.groups));
  backend_.column_dots(-1, solved_, solved_, 1, variances_);
  transfers.insert(transfers.end(), {{means_, view_of(host_means_)},
                                     {variances_, view_of(host_variances_)},
                                     {covariance_, view_of(host_covariance_)}});
  backend_.download(transfers);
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
  latent_.queue_covariance(*probe_, *probe_, parent.split_rows(parts));
  covariance_ = DeviceMatrix(backend_, real_, means_.rows, count_);
  const View solved = solved_.split_cols(shape_.groups);
  copy(backend_, parent.split_rows(parts), covariance_.split_rows(shape_.groups));
  backend_.gemm(-1, solved.t(), solved, 1, covariance_.split_rows(shape_.groups));
  host_covariance_.resize(covariance_.rows, covariance_.cols);
}

// With weights M̄, v̄ and C̄: ū = D M̄, D̄ = u M̄ᵀ − 2 D diag(v̄) − D(C̄ + C̄ᵀ), c̄ = R⁻ᵀD̄ and R̄ = −c̄ Dᵀ.
void TestBlock::queue_gradient(const FantasyWeights& weights, FantasyAdjoint& adjoint) {
  const Size groups = shape_.groups;
  const Matrix mean = gathered(weights.mean, groups);
  const Matrix variance = gathered(weights.variance, groups);
  const Matrix covariance = plus_transposes(weights.covariance);
  const DeviceMatrix by_mean = upload(mean);
  const DeviceMatrix by_variance = upload(variance);
  const DeviceMatrix by_covariance = upload(covariance);
  const DeviceMatrix by_solved_storage(backend_, real_, solved_.rows, solved_.cols);
  // c̄ᵀ, with a column for each candidate.
  const DeviceMatrix by_cross(backend_, real_, cross_.cols, cross_.rows);

  backend_.item_by_item(state_.table.sets(), [&] {
    queue_means();
    const View solved = solved_.split_cols(groups);
    const View by_solved = by_solved_storage.split_cols(groups);
    set(backend_, by_solved, 0);
    if (mean.size() > 0) {
      backend_.gemm(1, solved, by_mean.split_rows(groups), 1, adjoint.by_whitened.split_cols(groups));
      backend_.gemm(1, state_.whitened.split_cols(groups), by_mean.split_rows(groups).t(), 1, by_solved);
    }
    if (variance.size() > 0)
      add_elementwise_product(backend_, -2, solved, by_variance.split_rows(groups).t(), by_solved);
    if (covariance.size() > 0) backend_.gemm(-1, solved, by_covariance.split_rows(groups), 1, by_solved);
    const View of_sets = state_.by_set(by_solved_storage);
    backend_.solve_triangular(state_.by_set(state_.factor).t(), of_sets);
    backend_.gemm(-1, of_sets, state_.by_set(solved_).t(), 1, state_.by_set(adjoint.by_factor));
    copy(backend_, of_sets.t(), state_.by_set(by_cross));
  });

  adjoint.by_points->add_covariance(*probe_, by_cross.split_cols(pairings_));
  if (weights.by_x_test) queue_test_gradient(mean, variance, covariance, by_cross);
}

void TestBlock::queue_test_gradient(const Matrix& mean, const Matrix& variance, const Matrix& covariance,
                                    const View& by_cross) {
  by_points_ = latent_.new_adjoint(*probe_);
  by_points_->add_covariance(*state_.probe, cloned(backend_, by_cross.t()).split_rows(pairings_));
  by_known_mean_ = Vector::Zero(x_.rows());
  if (mean.size() > 0) {
    by_known_mean_ = by_point(mean).rowwise().sum();
    by_means_ = upload(by_known_mean_);
    by_points_->add_means(by_means_);
  }
  if (variance.size() > 0) by_points_->add_variances(upload(by_point(variance)));
  if (covariance.size() > 0)
    by_points_->add_covariance(*probe_, upload(by_point(covariance)).split_rows(shape_.point_groups));
}

void TestBlock::collect(FantasyPrediction& prediction) const {
  Matrix means = host_means_;
  const Vector known = latent_.known_mean(x_);
  for (Size first = 0; first < means.rows(); first += known.size())
    means.middleRows(first, known.size()).colwise() += known;
  check_result(means);
  check_result(host_variances_);
  scatter(means, prediction.mean);
  scatter(host_variances_.cwiseMax(0), prediction.variance);
}

void TestBlock::collect_gradient(Matrix& by_x_test) const {
  scatter(by_points_->gradient(x_, by_known_mean_), by_x_test);
}

Matrix TestBlock::covariance() const {
  check_result(host_covariance_);
  Matrix result = plus_transposes(host_covariance_) / 2;
  for (Index row = 0; row < result.rows(); ++row)
    result(row, row % count_) = std::max(host_variances_(row), 0.0);
  return result;
}

}  // namespace krig::detail
