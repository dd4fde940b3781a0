#include "methods/sgpr/sgpr_system.hpp"

#include <fmt/core.h>

#include "backend/matrices.hpp"
#include "backend/tuning.hpp"
#include "core/checks.hpp"
#include "inference/inducing_points.hpp"
#include "inference/whitened/trend.hpp"
#include "krig/errors.hpp"
#include "solvers/kernel_operator.hpp"

namespace krig::detail {
namespace {

void check_sgpr_noise(const Problem& problem) {
  Index row = 0;
  if (problem.noise.minCoeff(&row) > 0) return;
  throw InvalidArgument(fmt::format("inducing points need noise above 0, but row {} has none", row));
}

}  // namespace

// Rows [first, first + count). Its vectors are on the host.
struct SgprSystem::Chunk {
  Size first;
  Size count;
  View features;
  Vector scales;   // D^−½
  Vector targets;  // t
  DeviceMatrix device_scales{};
  DeviceMatrix prior{};  // k(x_i, x_i)
  DeviceMatrix cross{};  // K(Z, X) D^−½
  DeviceMatrix v{};
};

SgprSystem::SgprSystem(const Problem& problem, double jitter, const ProgressCallback& progress)
    : problem_(problem),
      kernel_(problem.kernel()),
      backend_(problem.backend()),
      jitter_(jitter),
      nugget_(usual_nugget(problem.real())),
      features_(kernel_.embed(view_of(InducingPoints::of(problem.model)))),
      factor_(backend_, Real::f64, features_.rows, features_.rows),
      gram_(filled(backend_, Real::f64, features_.rows, features_.rows, 0)),
      projected_(filled(backend_, Real::f64, features_.rows, 1, 0)) {
  check_sgpr_noise(problem);
  factorisation_ = factorise_with_nugget(kernel_, features_, nugget_, factor_);
  if (failed()) return;
  add_rows(0, progress);
  solve();
}

SgprSystem::SgprSystem(const Problem& problem, Size first_row, const SgprSystem& smaller)
    : problem_(problem),
      kernel_(problem.kernel()),
      backend_(problem.backend()),
      jitter_(smaller.jitter_),
      nugget_(smaller.nugget_),
      features_(cloned(backend_, smaller.features_)),
      factor_(cloned(backend_, smaller.factor_)),
      gram_(cloned(backend_, smaller.gram_)),
      projected_(cloned(backend_, smaller.projected_)),
      rows_(smaller.rows_),
      row_terms_(smaller.row_terms_) {
  check_sgpr_noise(problem);
  add_rows(first_row, {});
  solve();
}

bool SgprSystem::has_raised_nugget() const { return nugget_ > usual_nugget(problem_.real()); }

Vector SgprSystem::variance_from_nugget(const MatrixRef& x) const {
  const DeviceMatrix finer(backend_, Real::f64, factor_.rows, factor_.rows);
  if (factorise_inducing(kernel_, features_, usual_nugget(Real::f64), finer).failed())
    return Vector::Constant(x.rows(), HUGE_VAL);
  const DeviceMatrix cross =
      kernel_.matrix(Converted(backend_, Real::f64, features_), kernel_.embed(view_of(x), Real::f64));
  const DeviceMatrix difference = filled(backend_, Real::f64, x.rows(), 1, 0);
  for (const auto& [factor, sign] : {std::pair<View, double>{finer, 1}, {factor_, -1}}) {
    const DeviceMatrix whitened = cloned(backend_, cross);
    backend_.solve_triangular(factor, whitened);
    backend_.column_dots(sign, whitened, whitened, 1, difference);
  }
  return downloaded(backend_, difference);
}

template <class F>
void SgprSystem::for_each_chunk(Size first_row, F&& use) const {
  const Real real = problem_.real();
  const Size entries = tuning_of(backend_).sgpr_chunk_entries;
  const Size width = std::clamp<Size>(entries / features_.rows / 64 * 64, 512, 65536);
  const Converted factor(backend_, real, factor_);
  for (Size first = first_row; first < problem_.rows(); first += width) {
    const Size count = std::min(width, problem_.rows() - first);
    Vector scales = problem_.noise.segment(first, count);
    problem_.model.add_jitter(problem_.x.middleRows(first, count), jitter_, scales);
    scales = scales.array().rsqrt();
    Chunk chunk{first, count, problem_.features.row_range(first, count), scales,
                scales.cwiseProduct(problem_.residual.segment(first, count))};
    chunk.device_scales = uploaded(backend_, Real::f64, view_of(scales));
    chunk.prior = DeviceMatrix(backend_, real, count);
    kernel_.diagonal(chunk.features, chunk.prior);
    chunk.cross = kernel_.matrix(features_, chunk.features);
    multiply_elementwise(backend_, chunk.cross, chunk.device_scales.t(), chunk.cross);
    chunk.v = cloned(backend_, chunk.cross);
    backend_.solve_triangular(factor, chunk.v);
    use(chunk);
  }
}

void SgprSystem::add_rows(Size first_row, const ProgressCallback& progress) {
  rows_ += problem_.rows() - first_row;
  for_each_chunk(first_row, [&](const Chunk& chunk) {
    add_gram(backend_, chunk.v, chunk.v, gram_);
    add(backend_, 1, product(backend_, chunk.v, uploaded(backend_, chunk.v.real, view_of(chunk.targets))),
        projected_);
    // Row by row, since the two traces nearly cancel.
    const DeviceMatrix unexplained = squared(backend_, chunk.device_scales);
    multiply_elementwise(backend_, unexplained, chunk.prior, unexplained);
    backend_.column_dots(-1, chunk.v, chunk.v, 1, unexplained);
    row_terms_ += downloaded(backend_, unexplained).sum() + chunk.targets.squaredNorm() -
                  2 * chunk.scales.array().log().sum();
    const Size done = chunk.first + chunk.count;
    report(progress,
           {"summing over the rows", done, static_cast<double>(done) / static_cast<double>(problem_.rows())});
  });
}

void SgprSystem::solve() {
  inner_inverse_root_ = cloned(backend_, gram_);
  add_to_diagonal(backend_, 1, inner_inverse_root_);
  const DeviceMatrix report(backend_, Real::f64, kReportRows);
  queue_cholesky(backend_, inner_inverse_root_, report);
  z_ = cloned(backend_, projected_);
  backend_.solve_triangular(inner_inverse_root_, z_);
  Vector whitened(z_.rows);
  factorisation_ = {};
  download(backend_, {{report, factorisation_.host()}, {z_, view_of(whitened)}});
  if (failed()) return;
  backend_.solve_triangular(inner_inverse_root_.t(), z_);
  backend_.invert_triangular(inner_inverse_root_);
  bound_ =
      gaussian_log_evidence(row_terms_ - whitened.squaredNorm(), factorisation_.log_determinant(), rows_);
}

DeviceMatrix SgprSystem::inner_inverse() const {
  return triangular_product(backend_, inner_inverse_root_.t(), inner_inverse_root_);
}

// The derivative by K(Z, Z) is ½ L⁻ᵀ(M − V Vᵀ − z zᵀ) L⁻¹.
void SgprSystem::add_inducing_gradient(const View& explained, const View& sums,
                                       const View& by_features) const {
  const Size r = z_.rows;
  Matrix gram = downloaded(backend_, gram_);
  for (Index j = 0; j < r; ++j) gram.col(j).head(j) = gram.row(j).head(j).transpose();
  DeviceMatrix weights = uploaded(backend_, Real::f64, view_of(gram));
  backend_.combine(0.5, explained, {}, -0.5, weights);
  backend_.gemm(-0.5, z_, z_.t(), 1, weights);
  backend_.solve_triangular(factor_.t(), weights);
  weights = cloned(backend_, weights.t());
  backend_.solve_triangular(factor_.t(), weights);
  contract_inducing(kernel_, features_, nugget_, weights, sums, by_features);
}

// With M = I − B⁻¹ and e = t − Vᵀz, the derivative by K(Z, X) is L⁻ᵀ(z eᵀ + M V) D^−½.
void SgprSystem::gradient(Evidence& out) const {
  const Real real = problem_.real();
  const Size r = z_.rows;
  const DeviceMatrix sums = kernel_.new_sums();
  const DeviceMatrix by_features = filled(backend_, Real::f64, r, kernel_.feature_count(), 0);
  DeviceMatrix explained = identity(backend_, Real::f64, r);
  add(backend_, -1, inner_inverse(), explained);
  add_inducing_gradient(explained, sums, by_features);

  backend_.solve_triangular(factor_.t(), explained);
  const DeviceMatrix lifted = in_precision(backend_, real, std::move(explained));  // L⁻ᵀM
  DeviceMatrix alpha = cloned(backend_, z_);
  backend_.solve_triangular(factor_.t(), alpha);
  alpha = in_precision(backend_, real, std::move(alpha));
  const Converted z(backend_, real, z_);
  out.by_mean.resize(problem_.rows());
  out.by_noise.resize(problem_.rows());
  for_each_chunk(0, [&](const Chunk& chunk) {
    const DeviceMatrix errors = uploaded(backend_, real, view_of(chunk.targets));
    backend_.gemm(-1, chunk.v.t(), z, 1, errors);
    const DeviceMatrix by_cross = product(backend_, lifted, chunk.v);
    // (k(x_i, x_i) − its explained part) / D_i
    const DeviceMatrix variances = squared(backend_, chunk.device_scales);
    const DeviceMatrix by_prior(backend_, real, chunk.count);
    copy_scaled(backend_, -0.5, variances, by_prior);
    multiply_elementwise(backend_, variances, chunk.prior, variances);
    backend_.column_dots(-1, chunk.cross, by_cross, 1, variances);

    backend_.gemm(1, alpha, errors.t(), 1, by_cross);
    const DeviceMatrix weights(backend_, real, chunk.count, r);
    multiply_elementwise(backend_, by_cross.t(), chunk.device_scales, weights);
    kernel_.contract_parameters(chunk.features, features_, {weights}, Pairs::all, sums);
    kernel_.contract_points(chunk.features, features_, {weights}, by_features);
    kernel_.contract_diagonal(chunk.features, by_prior, sums);

    auto by_mean = out.by_mean.segment(chunk.first, chunk.count);
    auto by_noise = out.by_noise.segment(chunk.first, chunk.count);
    download(backend_, {{errors, view_of(by_mean)}, {variances, view_of(by_noise)}});
    by_noise = 0.5 * (by_mean.array().square() + by_noise.array() - 1) * chunk.scales.array().square();
    by_mean.array() *= chunk.scales.array();
  });

  out.by_kernel = parameter_gradient(kernel_, sums);
  out.by_method = inducing_gradient(problem_.model, by_features);
}

}  // namespace krig::detail
