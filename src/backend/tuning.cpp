#include "backend/tuning.hpp"

#include <cmath>
#include <limits>

#include "backend/select.hpp"

namespace krig::detail {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// Blocks stay in the caches.
constexpr Tuning kCpuTuning{.chunk_entries = 1 << 22,
                            .sgpr_chunk_entries = 1 << 20,
                            .pivot_chunk_rows = 1 << 13,
                            .least_gram_band = 96,
                            .wide_product_columns = std::numeric_limits<Size>::max(),
                            .runs_jobs_side_by_side = true,
                            .caches_inverse_factor = false,
                            .ranks_share_memory = true,
                            .factor_memory_share = 0.7,
                            .preconditioner_memory_share = 0.25,
                            .largest_rank = 2048,
                            .call_seconds = 0,
                            .pivot_seconds = 0,
                            .gemm_efficiency = 1,
                            .entry_operations = 128,
                            .float32_entry_operations = 128};

// Blocks are large, so that launches are few. The last five are fitted to the times of cuSOLVER, cuBLAS and
// plain fused kernels on an H200.
constexpr Tuning kGpuTuning{.chunk_entries = 1 << 25,
                            .sgpr_chunk_entries = 1 << 25,
                            .pivot_chunk_rows = 1 << 17,
                            .least_gram_band = 1024,
                            .wide_product_columns = 48,
                            .runs_jobs_side_by_side = false,
                            .caches_inverse_factor = true,
                            .ranks_share_memory = false,
                            .factor_memory_share = 0.9,
                            .preconditioner_memory_share = 0.45,
                            .largest_rank = 4096,
                            .call_seconds = 1e-4,
                            .pivot_seconds = 5e-7,
                            .gemm_efficiency = 0.78,
                            .entry_operations = 210,
                            .float32_entry_operations = 100};

// A typical job: a fit takes this many steps, and its posterior serves some small calls and one large one.
constexpr double kStepsInFit = 30;
constexpr double kSmallCalls = 100;
constexpr double kPointsInLargeCall = 1024;

// Products with K by conjugate gradients, and the float64 ones that check float32 products.
constexpr double kProductsToCondition = 85;
constexpr double kProductsInStep = 128;
constexpr double kProductsForVariance = 20;
constexpr double kFloat64Checks = 3;

// Cholesky's variances cost no solves, so it is kept while it takes less than these.
constexpr double kPatienceToCondition = 30;
constexpr double kPatienceForStep = 2;

// A fit may take steps of this many seconds.
constexpr double kAffordableStep = 1.3;

// A preconditioner may take this long to build, or as long as the iteration that it shortens.
constexpr double kAffordableBuild = 2;

// The host finds one neighbour of a row in about this time.
constexpr double kNeighbourSeconds = 1e-7;

double squared(Size count) { return static_cast<double>(count) * static_cast<double>(count); }

// With workspace, and in a fit with a panel of the inverse.
double factor_bytes(const Workload& work) {
  return (work.is_fit ? 1.35 : 1.1) * static_cast<double>(size_of(work.real)) * squared(work.rows);
}

}  // namespace

const Tuning& tuning_of(Device::Kind kind) { return kind == Device::Kind::cuda ? kGpuTuning : kCpuTuning; }

// Narrow panels waste less arithmetic on the diagonal blocks, and wide ones read the factor less often. A GPU
// prefers few launches.
Size inverse_panel_width(const Backend& backend, Real real, Size n) {
  if (backend.device().kind() == Device::Kind::cuda)
    return std::clamp<Size>(round_up(n / 16, 128), 512, 2048);
  const Size tile = 192 / size_of(real);
  return std::clamp<Size>(round_up(n / 50, tile), tile, 192);
}

CostModel::CostModel(const Backend& backend, const Workload& work)
    : CostModel(backend.device().kind(), backend.rates(), kNever) {
  // Asking what is free would slow the updates of small models.
  constexpr double kSmallBytes = 1e8;
  if (factor_bytes(work) > kSmallBytes) free_bytes_ = static_cast<double>(backend.available_memory());
}

CostModel CostModel::for_planning(const Backend& backend, const Workload& work) {
  return {backend.device().kind() == Device::Kind::cpu ? cpu_backend(1) : backend, work};
}

double CostModel::least_gpu_seconds() { return kSmallCalls * kGpuTuning.call_seconds; }

double CostModel::gemm_seconds(double operations, Real real) const {
  return operations / (tuning_.gemm_efficiency * rates_.gemm(real));
}

double CostModel::entry_seconds(double entries, Real real) const {
  return entries * (real == Real::f64 ? tuning_.entry_operations : tuning_.float32_entry_operations) /
         rates_.arithmetic(real);
}

bool CostModel::has_room_for_factor(const Workload& work) const {
  return factor_bytes(work) <= tuning_.factor_memory_share * free_bytes_;
}

// n³ / 3 operations factorise, and a step also inverts.
double CostModel::cholesky_seconds(const Workload& work) const {
  const auto n = static_cast<double>(work.rows);
  return tuning_.call_seconds + n * tuning_.pivot_seconds + entry_seconds(n * n / 2, work.real) +
         gemm_seconds(n * n * n / (work.is_fit ? 1 : 3), work.real);
}

double CostModel::iteration_seconds(Size rows, Real products, bool is_fit) const {
  const double count = is_fit ? kProductsInStep : kProductsToCondition;
  return count * (tuning_.call_seconds + entry_seconds(squared(rows), products)) +
         (products == Real::f32 ? kFloat64Checks * entry_seconds(squared(rows), Real::f64) : 0);
}

// Building a preconditioner of rank r takes 2 n r² operations.
double CostModel::cg_seconds(const Workload& work) const {
  const Real products = has_weak_float64() ? Real::f32 : work.real;
  const double build = 2 * static_cast<double>(work.rows) * squared(affordable_rank(work.rows, products));
  return gemm_seconds(build, Real::f64) + iteration_seconds(work.rows, products, work.is_fit);
}

bool CostModel::is_cg_quicker(const Workload& work) const {
  const double dense = cholesky_seconds(work);
  return dense > (work.is_fit ? kPatienceForStep : kPatienceToCondition) && cg_seconds(work) < dense;
}

// Small factorisations reach about a quarter of the arithmetic rate.
double CostModel::sets_seconds(Size sets, Size neighbours, bool with_gradient) const {
  const double entries = static_cast<double>(sets) * squared(neighbours + 1) / 2;
  return tuning_.call_seconds + (with_gradient ? 2 : 1) * entry_seconds(entries, Real::f64) +
         4 * entries * static_cast<double>(neighbours) * 2 / 3 / rates_.float64;
}

double CostModel::fit_seconds(const Workload& work) const { return kStepsInFit * solve_seconds(work); }

double CostModel::variance_seconds(const Workload& work, Size points) const {
  const auto m = static_cast<double>(points);
  if (work.neighbours > 0)
    return sets_seconds(points, work.neighbours, false) +
           m * static_cast<double>(work.neighbours) * kNeighbourSeconds;
  const Size support = work.support > 0 ? std::min(work.support, work.rows) : work.rows;
  // An iteration multiplies by K for all the points at once.
  const double passes = work.solver == Solver::cg ? kProductsForVariance * 2 : 1;
  return entry_seconds(m * static_cast<double>(support), work.real) +
         gemm_seconds(passes * m * squared(support), work.real);
}

// Conditioning or one step, by the solver that would be taken if the noise allowed.
double CostModel::solve_seconds(const Workload& work) const {
  if (work.neighbours > 0) {
    const double search =
        static_cast<double>(work.rows) * static_cast<double>(work.neighbours) * kNeighbourSeconds;
    return sets_seconds(work.rows, work.neighbours, work.is_fit) + (work.is_fit ? 0 : search);
  }
  if (work.support > 0 && work.support < work.rows) {
    const double entries = static_cast<double>(work.rows) * static_cast<double>(work.support);
    const double passes = work.is_fit ? 3 : 1;
    return cholesky_seconds({work.support, Real::f64, work.is_fit}) +
           passes * (entry_seconds(entries, work.real) +
                     gemm_seconds(2 * entries * static_cast<double>(work.support), work.real));
  }
  if (work.solver == Solver::cholesky) return has_room_for_factor(work) ? cholesky_seconds(work) : kNever;
  const bool iterates = work.solver == Solver::cg || !has_room_for_factor(work) || is_cg_quicker(work);
  return iterates ? cg_seconds(work) : cholesky_seconds(work);
}

double CostModel::seconds(const Workload& work) const {
  if (work.neighbours > 0)
    return (work.is_fit ? fit_seconds(work) : 0) + solve_seconds(work) + kSmallCalls * tuning_.call_seconds;
  const bool is_sparse = work.support > 0 && work.support < work.rows;
  Workload conditioning = work;
  conditioning.is_fit = false;
  // Devices are compared on the rows that any of them would fit.
  Workload step = work;
  if (!is_sparse) step.rows = std::min(work.rows, kAffordableDenseRows);

  const Size support = is_sparse ? work.support : work.rows;
  const double triangle_bytes = squared(support) / 2 * static_cast<double>(size_of(work.real));
  const double use = kSmallCalls * (tuning_.call_seconds + triangle_bytes / rates_.bytes) +
                     gemm_seconds(kPointsInLargeCall * squared(support), work.real);
  return (work.is_fit ? fit_seconds(step) : 0) + solve_seconds(conditioning) + use;
}

Size CostModel::affordable_fit_rows(Real real) const {
  constexpr Size kRounding = 256;
  const auto rows = static_cast<Size>(std::cbrt(kAffordableStep / gemm_seconds(1, real)));
  return std::max(rows / kRounding * kRounding, kAffordableDenseRows);
}

bool CostModel::has_weak_float64() const { return rates_.float32 >= 8 * rates_.float64; }

Size CostModel::affordable_rank(Size rows, Real products) const {
  const double allowed = std::max(kAffordableBuild, iteration_seconds(rows, products, false));
  const double rank =
      std::sqrt(allowed / gemm_seconds(2 * static_cast<double>(std::max<Size>(rows, 1)), Real::f64));
  return std::min({rows / 4, tuning_.largest_rank, static_cast<Size>(rank)});
}

}  // namespace krig::detail
