#pragma once

// Every number that depends on the kind of device, and the cost model that chooses a device, a solver, the
// rows of a fit and a preconditioner's rank. docs/gpu.md explains the model.

#include <string>

#include "backend/backend.hpp"

namespace krig::detail {

struct Tuning {
  Size chunk_entries;         // In a block of covariances with test points
  Size sgpr_chunk_entries;    // In a block of covariances with inducing points
  Size pivot_chunk_rows;      // In a block of the pivoted Cholesky factor
  Size least_gram_band;       // Columns of V Vᵀ at a time
  Size wide_product_columns;  // From here on, float64 K V is quicker by tiles of K and GEMM
  bool runs_jobs_side_by_side;
  bool caches_inverse_factor;  // Products with L⁻¹ are several times quicker than solves with L
  bool ranks_share_memory;
  double factor_memory_share;          // Of the free memory, for a Cholesky factor
  double preconditioner_memory_share;  // Of all the memory
  Size largest_rank;                   // Of a preconditioner

  // For the cost model
  double call_seconds;      // The least that a call takes
  double pivot_seconds;     // For each row of a Cholesky factor, since pivots come one after another
  double gemm_efficiency;   // Of Rates::gemm
  double entry_operations;  // For one kernel entry in a product of 16 columns, in float64
  double float32_entry_operations;
};

const Tuning& tuning_of(Device::Kind kind);
inline const Tuning& tuning_of(const Backend& backend) { return tuning_of(backend.device().kind()); }

// The columns of an inverse of n rows to form at a time.
Size inverse_panel_width(const Backend& backend, Real real, Size n);

// Any device can afford dense steps on this many rows.
inline constexpr Size kAffordableDenseRows = 8192;

// What a device is wanted for.
struct Workload {
  Size rows = 0;
  Real real = Real::f64;
  bool is_fit = false;
  Size support = 0;  // The inducing points, if they are fewer than the rows
  Solver solver = Solver::automatic;
  Size neighbours = 0;  // Of each row, under Vecchia's approximation
};

// Estimates of a device's times. They are nominal, and good to a factor of two or three.
class CostModel {
 public:
  CostModel(Device::Kind kind, const Rates& rates, double free_bytes)
      : tuning_(tuning_of(kind)), rates_(rates), free_bytes_(free_bytes) {}
  // With the memory that is free now, if the work is large enough for that to matter.
  CostModel(const Backend& backend, const Workload& work);
  // For the choices that change results. The CPU counts as one core, so that threads change no bit.
  static CostModel for_planning(const Backend& backend, const Workload& work);

  // The whole job: any fit, conditioning, and a typical use of the posterior. Infinite if it has no room.
  double seconds(const Workload& work) const;
  // The least that any job takes on a GPU, and what starting CUDA adds.
  static double least_gpu_seconds();
  static constexpr double kStartUpSeconds = 0.6;

  // A fit on the workload's rows, and the variances of so many points.
  double fit_seconds(const Workload& work) const;
  double variance_seconds(const Workload& work, Size points) const;

  // For conditioning, or for one step of a fit.
  double solve_seconds(const Workload& work) const;
  bool has_room_for_factor(const Workload& work) const;
  double cholesky_seconds(const Workload& work) const;
  // Whether Cholesky is slow, and conjugate gradients are quicker given enough noise.
  bool is_cg_quicker(const Workload& work) const;

  // The most rows on which a fit takes its steps, unless it is asked for all.
  Size affordable_fit_rows(Real real) const;
  // Whether float32 products with float64 checks are much quicker than float64 products.
  bool has_weak_float64() const;
  // Memory aside.
  Size affordable_rank(Size rows, Real products) const;

 private:
  double gemm_seconds(double operations, Real real) const;
  double entry_seconds(double entries, Real real) const;
  double iteration_seconds(Size rows, Real products, bool is_fit) const;
  double cg_seconds(const Workload& work) const;
  double sets_seconds(Size sets, Size neighbours, bool with_gradient) const;

  const Tuning& tuning_;
  Rates rates_;
  double free_bytes_;
};

}  // namespace krig::detail
