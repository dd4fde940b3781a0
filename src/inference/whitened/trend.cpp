#include "inference/whitened/trend.hpp"

#include <numbers>

#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

void upload_targets(const BoundModel& model, const MatrixRef& x, const MatrixRef& residual,
                    const View& targets) {
  model.backend().upload(view_of(residual), targets.col_range(0, 1));
  if (targets.cols > 1)
    model.backend().upload(view_of(model.mean.basis(x)), targets.col_range(1, targets.cols - 1));
}

DeviceMatrix uploaded_targets(const BoundModel& model, const MatrixRef& x, const MatrixRef& residual) {
  DeviceMatrix targets(model.backend(), model.real(), x.rows(), 1 + model.mean.basis_size());
  upload_targets(model, x, residual, targets);
  return targets;
}

Trend::Trend(const BoundModel& model, const View& whitened, const View& weighted) {
  Backend& backend = model.backend();
  const Size count = whitened.cols - 1;
  const DeviceMatrix all = converted(backend, Real::f64, whitened);
  const View basis = all.col_range(1, count);
  const DeviceMatrix root = product(backend, basis.t(), weighted.empty() ? basis : weighted);
  if (!weighted.empty()) backend.gemm(0.5, weighted.t(), basis, 0.5, root);
  const DeviceMatrix report(backend, Real::f64, kReportRows);
  queue_cholesky(backend, root, report);
  backend.invert_triangular(root);
  const DeviceMatrix orthonormal = product(backend, basis, root.t());
  directions = weighted.empty() ? converted(backend, whitened.real, orthonormal)
                                : product(backend, weighted, root.t());
  const DeviceMatrix shares =
      product(backend, (weighted.empty() ? orthonormal : directions).t(), all.col_range(0, 1));
  backend.gemm(-1, orthonormal, shares, 1, all.col_range(0, 1));
  remainder = converted(backend, whitened.real, all.col_range(0, 1));

  Factorisation factorisation;
  inverse_root.resize(count, count);
  coefficients.resize(count);
  download(backend, {{report, factorisation.host()},
                     {root, view_of(inverse_root)},
                     {product(backend, root.t(), shares), view_of(coefficients)}});
  if (factorisation.failed()) {
    throw NotPositiveDefinite(
        "the rows do not determine the mean's coefficients; use a simpler mean or more rows", 0,
        factorisation.pivot());
  }
  log_evidence_share =
      0.5 * (static_cast<double>(count) * std::log(2 * std::numbers::pi) - factorisation.log_determinant()) -
      model.mean.basis_log_scale();
}

Matrix gradient_by_points(const BoundModel& model, const TrendCoefficients* trend, const MatrixRef& x,
                          const Matrix& by_features, const Matrix& by_trend, const MatrixRef& by_mean) {
  Matrix result = Matrix::Zero(x.rows(), x.cols());
  model.kernel->lowered().pull_back(view_of(x), view_of(by_features), view_of(result));
  if (model.mean.varies_with_x()) {
    Matrix by_basis(x.rows(), 0);
    if (trend != nullptr) {
      by_basis = by_mean.col(0).lazyProduct(trend->coefficients.transpose());
      if (by_trend.size() > 0) by_basis += by_trend.transpose().lazyProduct(trend->inverse_root);
    }
    model.mean.pull_back_points(x, by_mean, by_basis, result);
  }
  check_result(result);
  return result;
}

double gaussian_log_evidence(double squared_norm, double log_determinant, Size rows) {
  return -0.5 * (squared_norm + log_determinant + static_cast<double>(rows) * std::log(2 * std::numbers::pi));
}

}  // namespace krig::detail
