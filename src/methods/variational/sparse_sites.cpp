#include "methods/variational/sparse_sites.hpp"

#include "backend/matrices.hpp"
#include "core/progress.hpp"

namespace krig::detail {

InducingBasis::InducingBasis(const BoundModel& model)
    : kernel(*model.kernel),
      features(kernel.embed(view_of(InducingPoints::of(model)))),
      nugget(usual_nugget(Real::f64)),
      inverse_root(kernel.backend(), Real::f64, features.rows, features.rows),
      factorisation(factorise_with_nugget(kernel, features, nugget, inverse_root)) {
  if (!factorisation.failed()) kernel.backend().invert_triangular(inverse_root);
}

DeviceMatrix InducingBasis::project(const View& rows) const {
  return triangular_product(kernel.backend(), inverse_root, kernel.matrix(features, rows));
}

DeviceMatrix inverse_root_of(Backend& backend, const View& precision, double* log_determinant) {
  DeviceMatrix root = cloned(backend, precision);
  const Factorisation result = try_cholesky(backend, root);
  if (result.failed()) return {};
  if (log_determinant != nullptr) *log_determinant = result.log_determinant();
  backend.invert_triangular(root);
  return root;
}

Size inducing_chunk(const InducingBasis& basis) {
  return std::clamp<Size>(
      tuning_of(basis.kernel.backend()).sgpr_chunk_entries / basis.features.rows / 64 * 64, 512, 65536);
}

SparseSites::SparseSites(const Problem& problem)
    : problem_(problem), backend_(problem.backend()), basis_(problem.model) {
  if (basis_.factorisation.failed())
    throw_unfactorisable("the inducing points' covariance", basis_.factorisation);
}

bool SparseSites::factorise(const Vector& precisions) {
  const Size n = problem_.rows();
  const Size chunk = inducing_chunk(basis_);
  precisions_ = precisions;
  const DeviceMatrix precision = identity(backend_, Real::f64, basis_.features.rows);
  const DeviceMatrix unexplained(backend_, Real::f64, n);
  basis_.kernel.diagonal(problem_.features, unexplained);
  for (Size first = 0; first < n; first += chunk) {
    note_progress("summing over the rows", first, n);
    const Size count = std::min(chunk, n - first);
    const DeviceMatrix v = basis_.project(problem_.features.row_range(first, count));
    backend_.column_dots(-1, v, v, 1, unexplained.row_range(first, count));
    add_gram(backend_, v, scaled_columns(backend_, v, precisions.segment(first, count)), precision);
  }
  inverse_root_ = inverse_root_of(backend_, precision, &complexity);
  if (inverse_root_.empty()) return false;

  const DeviceMatrix both = triangular_product(backend_, inverse_root_, basis_.inverse_root);
  const DeviceMatrix explained(backend_, Real::f64, n);
  for (Size first = 0; first < n; first += chunk) {
    note_progress("summing over the rows", first, n);
    const View rows = problem_.features.row_range(first, std::min(chunk, n - first));
    const DeviceMatrix a = triangular_product(backend_, both, basis_.kernel.matrix(basis_.features, rows));
    backend_.column_dots(1, a, a, 0, explained.row_range(first, rows.rows));
  }
  variances = downloaded(backend_, explained);
  complexity -= precisions.dot(variances);
  variances += downloaded(backend_, unexplained);
  return true;
}

DeviceMatrix SparseSites::solve(const Matrix& b) const {
  DeviceMatrix v(backend_, Real::f64, basis_.features.rows, b.cols());
  basis_.kernel.product(basis_.features, problem_.features, uploaded_doubles(backend_, b), v);
  for (const View& factor : {View(basis_.inverse_root), View(inverse_root_), inverse_root_.t()})
    v = triangular_product(backend_, factor, v);
  return v;
}

// f = VᵀP⁻¹V b, and α = b − Λ f.
LatentMeans SparseSites::covariance_times(const Matrix& b) const {
  const DeviceMatrix values(backend_, Real::f64, b.rows(), b.cols());
  basis_.kernel.product(problem_.features, basis_.features,
                        triangular_product(backend_, basis_.inverse_root.t(), solve(b)), values);
  Matrix f = downloaded(backend_, values);
  Matrix alpha = b - precisions_.asDiagonal() * f;
  return {std::move(f), std::move(alpha)};
}

DeviceMatrix SparseSites::inducing_means(const LatentMeans& means) const {
  return solve(precisions_.asDiagonal() * means.f + means.alpha);
}

SiteFactors SparseSites::factors(const LatentMeans& means) {
  DeviceMatrix weights = triangular_product(backend_, basis_.inverse_root.t(), inducing_means(means));
  return {std::move(basis_.features), std::move(basis_.inverse_root), cloned(backend_, inverse_root_.t()),
          std::move(weights)};
}

}  // namespace krig::detail
