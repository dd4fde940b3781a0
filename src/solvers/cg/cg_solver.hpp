#pragma once

#include "core/lazy.hpp"
#include "solvers/cg/cg.hpp"
#include "solvers/factorised.hpp"

namespace krig::detail {

// A number from random probes, with its standard error.
struct SampledValue {
  double value = 0;
  double error = 0;
};

// Solves with a matrix A that is known by its products, by preconditioned conjugate gradients. It is
// thread-safe unless its rows are split. Matrices are float64 and hold this process's rows, unless a comment
// says otherwise.
class CgSolver : public FactorisedCovariance {
 public:
  Backend& backend() const { return rows_.backend(); }
  const RowSplit& rows() const { return rows_; }
  const IterativeOptions& options() const { return options_; }
  virtual const Operator& matrix() const = 0;
  // Null, or A with float32 entries, for quicker products that matrix() checks and refines.
  virtual const Operator* float32_matrix() const = 0;

  // Made on first use, with that use's settings. Their rank and seed are the solver's own.
  const Preconditioner& preconditioner(PivotSettings settings = {}) const;
  // The request's iteration limit is the solver's own.
  CgResult solve(const View& b, const View& x, CgRequest request) const;
  // How many columns to solve for at a time.
  Size block_width() const;

  // These meet the options' tolerance, at any scale. Their matrices have all rows, in any precision.
  bool is_iterative() const override { return true; }
  DeviceMatrix solve(const View& b, const ProgressCallback& progress) const override;
  DeviceMatrix inverse_diagonal() const override;
  DeviceMatrix root_times(const View& z, const ProgressCallback& progress) const override;

  // By stochastic Lanczos quadrature.
  LogDeterminant log_determinant(const ProgressCallback& progress) const override;
  // Its steps, for a solve that has other columns too: standard normal numbers for
  // Preconditioner::correlate(), the goal of a probe, and the estimate from a result's last columns.
  Matrix draw_probes() const;
  static double probe_error_ratio(const CgState& state);
  SampledValue log_determinant_from(const CgResult& result) const;

 protected:
  // Checks the options.
  CgSolver(Backend& backend, Size size, IterativeOptions options, std::uint64_t seed);

  // What the preconditioner is made from: A = scale × K + diag(noise) + the rest. Vectors have all rows.
  struct Terms {
    const KernelOperator* kernel;  // K in float64, or null
    double scale;
    Vector prior;       // diag(scale × K)
    Vector noise;       // Positive
    Vector diagonal{};  // Of A; empty if there is no rest
  };
  virtual Terms terms() const = 0;
  // Whether A ⪰ diag(noise) is certain, which bounds the error of a solve.
  virtual bool has_true_noise() const { return true; }

 private:
  IterativeOptions options_;
  std::uint64_t seed_;
  RowSplit rows_;
  Lazy<Preconditioner> preconditioner_;
  Lazy<LogDeterminant> log_determinant_;
};

// Throws InvalidArgument, naming the option.
void check_iterative_options(const IterativeOptions& options);

}  // namespace krig::detail
