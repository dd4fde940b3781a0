#include "solvers/cg/preconditioner.hpp"

#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

Preconditioner::Preconditioner(PivotedCholesky factor, const Vector& prior, const Vector& noise,
                               RowSplit rows)
    : rows_(std::move(rows)), factor_(std::move(factor)) {
  Backend& backend = rows_.backend();
  const auto share_of = [&](const Vector& all) {
    return uploaded(backend, Real::f64, rows_.share_of(view_of(all)));
  };
  // The floor keeps the condition of I + BᵀB where Woodbury's formula has digits left.
  const Vector diagonal = (noise + factor_.remainder).cwiseMax(1e-12 * prior.sum());
  largest_ratio_ = diagonal.cwiseQuotient(noise).maxCoeff();
  scale_ = share_of(diagonal.cwiseSqrt().cwiseInverse());
  inverse_noise_ = share_of(noise.cwiseInverse());
  const View b = factor_.factor();
  multiply_elementwise(backend, b, scale_, b);

  root_ = filled(backend, Real::f64, rank(), rank(), 0);
  constexpr Size kPanel = 256;
  for (Size first = 0; first < rank(); first += kPanel) {
    const Size width = std::min(kPanel, rank() - first);
    backend.gemm(1, b.col_range(first, rank() - first).t(), b.col_range(first, width), 0,
                 root_.block(first, first, rank() - first, width));
  }
  rows_.sum(root_);
  add_to_diagonal(backend, 1, root_);
  log_determinant_ = diagonal.array().log().sum();
  if (rank() == 0) return;
  const DeviceMatrix report(backend, Real::f64, kReportRows);
  backend.cholesky(root_, filled(backend, Real::f64, rank(), 1, 1), 0.5, report);
  Factorisation result;
  download(backend, {{report, result.host()}});
  if (result.failed()) throw_unfactorisable("the preconditioner", result);
  log_determinant_ += result.log_determinant();
  rows_.agree({&log_determinant_, 1});
}

// P⁻¹ = Λ^−½ (I − B (I + BᵀB)⁻¹ Bᵀ) Λ^−½
void Preconditioner::solve(const View& v, const View& out) const {
  Backend& backend = rows_.backend();
  multiply_elementwise(backend, v, scale_, out);
  const DeviceMatrix shares = product(backend, factor_.factor().t(), out);
  rows_.sum(shares);
  backend.solve_triangular(root_, shares);
  backend.solve_triangular(root_.t(), shares);
  backend.gemm(-1, factor_.factor(), shares, 1, out);
  multiply_elementwise(backend, out, scale_, out);
}

// Λ^½ (g + B h)
DeviceMatrix Preconditioner::correlate(const MatrixRef& normal) const {
  Backend& backend = rows_.backend();
  DeviceMatrix result = uploaded(backend, Real::f64, rows_.share_of(view_of(normal)));
  backend.gemm(1, factor_.factor(),
               uploaded(backend, Real::f64, view_of(normal).row_range(rows_.total(), rank())), 1, result);
  Vector root(rows_.count());
  download(backend, {{scale_, view_of(root)}});
  root = root.cwiseInverse();
  multiply_elementwise(backend, result, uploaded(backend, Real::f64, view_of(root)), result);
  return result;
}

double Preconditioner::error_bound(double preconditioned, double by_noise) const {
  // rᵀP⁻¹r is a difference of terms that are at most rᵀD⁻¹r.
  const double rounding = 64 * epsilon_of(Real::f64) * by_noise;
  return std::min(by_noise, largest_ratio_ * (std::abs(preconditioned) + rounding));
}

// The total memory decides, so that results repeat, unless too little of it is free.
Size affordable_columns(const RowSplit& rows, double share) {
  const Backend& backend = rows.backend();
  const double bytes = std::min(share * static_cast<double>(backend.total_memory()),
                                0.7 * static_cast<double>(backend.available_memory()));
  const int sharers = tuning_of(backend).ranks_share_memory ? rows.local_processes() : 1;
  const Size column = size_of(Real::f64) * std::max<Size>(rows.largest_share(), 1) * sharers;
  return static_cast<Size>(rows.least(bytes / static_cast<double>(column)));
}

Size preconditioner_rank(const IterativeOptions& options, const RowSplit& rows, Real products) {
  if (options.preconditioner_rank) return std::min(*options.preconditioner_rank, rows.total());
  const Size in_time = CostModel::for_planning(rows.backend(), {}).affordable_rank(rows.total(), products);
  const Size in_memory = affordable_columns(rows, tuning_of(rows.backend()).preconditioner_memory_share);
  return std::min(static_cast<Size>(rows.least(static_cast<double>(in_time))), in_memory);
}

}  // namespace krig::detail
