#pragma once

#include "core/lazy.hpp"
#include "solvers/cg/cg.hpp"

namespace krig::detail {

// A number from random probes, with its standard error.
struct Estimate {
  double value = 0;
  double error = 0;
};

// Solves with A = K(X, X) + diag(noise) by conjugate gradients, without storing K. It is thread-safe unless
// its rows are split. Matrices are float64 and hold this process's rows, unless a comment says otherwise.
class KernelSystem {
 public:
  // features: float64, all rows. quick_features: the same in float32, for quicker products, or View{}.
  // It keeps references to those and to the kernel. Every noise is positive, and the options are checked.
  KernelSystem(const DeviceKernel& kernel, const View& features, const View& quick_features, Vector noise,
               IterativeOptions options, std::uint64_t seed);
  KernelSystem(const KernelSystem&) = delete;
  KernelSystem& operator=(const KernelSystem&) = delete;

  Backend& backend() const { return rows_.backend(); }
  const RowSplit& rows() const { return rows_; }
  const IterativeOptions& options() const { return options_; }
  // A on this process's rows, and on all.
  const Operator& matrix() const { return exact_; }
  const KernelOperator& whole() const { return exact_.whole; }
  // diag(K), for all rows.
  const Vector& prior() const { return prior_; }

  // Made on first use, with that use's settings. Their rank and seed are the system's own.
  const Preconditioner& preconditioner(PivotSettings settings = {}) const;
  // The request's iteration limit is the system's own.
  CgResult solve(const View& b, const View& x, CgRequest request) const;
  // How many columns to solve for at a time.
  Size block_width() const;

  // A⁻¹b to a relative residual of `tolerance`, at any scale. b and the result have all rows, and b any
  // precision. Throws NotConverged.
  DeviceMatrix solve(const View& b, double tolerance) const;
  // log |A| by stochastic Lanczos quadrature. Throws NotConverged.
  Estimate log_determinant() const;

  // Its steps, for a solve that has other columns too: standard normal numbers for
  // Preconditioner::correlate(), the goal of a probe, and the estimate from a result's last columns.
  Matrix draw_probes() const;
  double probe_miss(const CgState& state) const;
  Estimate log_determinant(const CgResult& result) const;

 private:
  // This process's rows of A v, from its rows of v.
  class SplitOperator : public Operator {
   public:
    SplitOperator(const KernelOperator& all, const RowSplit& rows)
        : Operator(all.backend(), Real::f64, rows.count()), whole(all), rows_(rows) {}
    void multiply(const View& v, const View& out) const override;
    void diagonal(const View& out) const override;

    KernelOperator whole;

   private:
    const RowSplit& rows_;
  };

  CgSystem parts(const ProgressCallback& progress = {}) const;

  IterativeOptions options_;
  std::uint64_t seed_;
  RowSplit rows_;
  Vector noise_;
  Vector prior_;
  DeviceMatrix device_noise_;
  SplitOperator exact_;
  std::optional<SplitOperator> quick_;
  Lazy<Preconditioner> preconditioner_;
};

// For any system, as KernelSystem::solve(b, tolerance): `width` columns at a time, each scaled to a norm of 1
// before the request's goal sees it.
DeviceMatrix solve_columns(const CgSystem& system, const View& b, Size width, const CgRequest& request);
// For any system, as KernelSystem::log_determinant().
Estimate estimate_log_determinant(const CgSystem& system, const IterativeOptions& options, std::uint64_t seed,
                                  const ProgressCallback& progress);

// kernel_diagonal(), which throws InvalidArgument if it overflows.
Vector prior_variances(const DeviceKernel& kernel, const View& features);
// Throws InvalidArgument, naming the option.
void check_iterative_options(const IterativeOptions& options);

}  // namespace krig::detail
