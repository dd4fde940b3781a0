#include "methods/kronecker/grid_system.hpp"

#include "krig/errors.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {

Grid required_grid(const Problem& problem) {
  Grid grid = find_grid(problem, problem.rows());
  if (grid.obstacle.empty()) return grid;
  throw Unsupported("the kronecker solver cannot be used: " + grid.obstacle +
                    "; use the solver auto (--solver auto)");
}

GridSystem::GridSystem(const Problem& problem, const Grid& grid, double jitter)
    : problem_(problem),
      grid_(grid),
      backend_(problem.backend()),
      reference_(line_features(0, problem.x, {&grid.reference, 1})),
      reference_variance_(downloaded(backend_, problem.kernel().matrix(reference_, reference_))(0, 0)) {
  // Jitter can follow the outputs only if the noise follows no other axis.
  const bool follows_outputs =
      grid.noise_axis >= 0 &&
      std::ranges::count(grid.axes[grid.noise_axis].columns, problem.model.layout().index_column()) > 0;
  const Vector by_row = follows_outputs ? problem.noise_with(jitter) : Vector(problem.noise.array() + jitter);
  SeparableNoise noise{by_row[0], std::vector<Vector>(grid.axes.size())};
  if (grid.noise_axis >= 0 && by_row.minCoeff() < by_row.maxCoeff()) {
    if (!(by_row.minCoeff() > 0)) return;
    noise.level = by_row.maxCoeff();
    noise.profiles[grid.noise_axis] = by_row(grid.axes[grid.noise_axis].rows) / noise.level;
  }
  std::vector<DeviceMatrix> factors;
  for (std::size_t axis = 0; axis < grid.axes.size(); ++axis) {
    features_.push_back(line_features(axis, problem.x, grid.axes[axis].rows));
    factors.push_back(factor(axis, features_[axis]));
  }
  spectrum_.emplace(backend_, std::move(factors), noise);
  if (!spectrum_->is_singular()) solve();
}

DeviceMatrix GridSystem::line_features(std::size_t axis, const MatrixRef& x,
                                       std::span<const Index> rows) const {
  Matrix points = problem_.x.row(grid_.reference).replicate(std::ssize(rows), 1);
  for (const int column : grid_.axes[axis].columns) {
    for (Index i = 0; i < points.rows(); ++i) points(i, column) = x(rows[i], column);
  }
  return problem_.kernel().embed(view_of(points), Real::f64);
}

DeviceMatrix GridSystem::factor(std::size_t axis, const View& features) const {
  DeviceMatrix result = problem_.kernel().matrix(features_[axis], features);
  if (axis > 0) rescale(backend_, scale_of(axis), result);
  return result;
}

DeviceMatrix GridSystem::cross(std::size_t axis, const MatrixRef& x, std::span<const Index> rows) const {
  return factor(axis, line_features(axis, x, rows));
}

void GridSystem::solve() {
  const Size n = problem_.rows();
  const Size terms = problem_.model.mean.basis_size();
  const Matrix basis = terms > 0 ? problem_.model.mean.basis(problem_.x) : Matrix();
  Matrix host(n, 1 + terms);
  for (Index cell = 0; cell < n; ++cell) {
    host(cell, 0) = problem_.residual[grid_.order[cell]];
    for (Index j = 0; j < terms; ++j) host(cell, 1 + j) = basis(grid_.order[cell], j);
  }
  whitened_ = spectrum_->whitened(uploaded(backend_, Real::f64, view_of(host)));
  if (terms > 0) {
    Trend& trend = trend_.emplace(problem_.model, whitened_);
    copy(backend_, trend.remainder, whitened_.col_range(0, 1));
    copy(backend_, trend.directions, whitened_.col_range(1, terms));
    trend.directions = in_precision(backend_, problem_.real(), std::move(trend.directions));
    log_evidence_ = trend.log_evidence_share;
  }
  solved_ = spectrum_->unwhitened(whitened_);
  download(backend_, {{whitened_, view_of(host)}});
  log_evidence_ += gaussian_log_evidence(host.col(0).squaredNorm(), spectrum_->log_determinant(), n);
  const Vector signal = outer_product(spectrum_->factor_values()).cwiseQuotient(spectrum_->values());
  by_log_variance_ = 0.5 * (signal.dot(host.rowwise().squaredNorm()) - signal.sum());
}

void GridSystem::weights_and_precision(Vector& weights, Vector& precision) const {
  const Size n = problem_.rows();
  Matrix solved(n, solved_.cols);
  Vector diagonal(n);
  download(backend_, {{solved_, view_of(solved)}, {spectrum_->inverse_diagonal(), view_of(diagonal)}});
  diagonal -= solved.rightCols(solved.cols() - 1).rowwise().squaredNorm();
  weights.resize(n);
  precision.resize(n);
  for (Index cell = 0; cell < n; ++cell) {
    weights[grid_.order[cell]] = solved(cell, 0);
    precision[grid_.order[cell]] = diagonal[cell];
  }
}

// ααᵀ + U Uᵀ − K⁻¹, contracted with every other factor. In the basis ⊗ R those are their eigenvalues.
DeviceMatrix GridSystem::factor_weights(std::size_t axis) const {
  const KroneckerSpectrum& spectrum = *spectrum_;
  const View& basis = spectrum.basis(axis);
  const auto unfold = [&](const View& v) { return unfolded(backend_, spectrum.shape(), axis, v); };
  std::vector<Vector> values = spectrum.factor_values();
  values[axis].setOnes();
  const DeviceMatrix others = uploaded(backend_, Real::f64, view_of(outer_product(values)));

  const DeviceMatrix coefficients = cloned(backend_, whitened_);
  multiply_elementwise(backend_, coefficients, spectrum.inverse_roots(), coefficients);
  const DeviceMatrix left = product(backend_, basis, unfold(coefficients));
  multiply_elementwise(backend_, coefficients, others, coefficients);
  DeviceMatrix weights = product(backend_, left, product(backend_, basis, unfold(coefficients)).t());

  multiply_elementwise(backend_, others, spectrum.inverse_values(), others);
  const DeviceMatrix traces =
      product(backend_, unfold(others), filled(backend_, Real::f64, others.rows / basis.rows, 1, 1));
  const DeviceMatrix scaled(backend_, Real::f64, basis.rows, basis.cols);
  multiply_elementwise(backend_, basis, traces.t(), scaled);
  backend_.gemm(-1, scaled, basis.t(), 1, weights);
  return weights;
}

Vector GridSystem::kernel_gradient() const {
  const DeviceKernel& kernel = problem_.kernel();
  const DeviceMatrix sums = kernel.new_sums();
  for (std::size_t axis = 0; axis < features_.size(); ++axis) {
    kernel.contract_parameters(features_[axis], features_[axis], {factor_weights(axis), 0.5 * scale_of(axis)},
                               Pairs::all, sums);
  }
  const double by_reference =
      -static_cast<double>(features_.size() - 1) * by_log_variance_ / reference_variance_;
  kernel.contract_parameters(reference_, reference_, {filled(backend_, Real::f64, 1, 1, by_reference)},
                             Pairs::all, sums);
  return parameter_gradient(kernel, sums);
}

}  // namespace krig::detail
