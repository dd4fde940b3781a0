#pragma once

#include <optional>

#include "solvers/cg/cg_solver.hpp"

namespace krig::detail {

// Conjugate gradients for A = K(X, X) + diag(noise), without storing K, and perhaps split over processes.
class KernelSystem final : public CgSolver {
 public:
  // features: float64, all rows. float32_features: the same, or View{}. It keeps references to those and to
  // the kernel. Every noise is positive.
  KernelSystem(const DeviceKernel& kernel, const View& features, const View& float32_features, Vector noise,
               IterativeOptions options, std::uint64_t seed);

  const Operator& matrix() const override { return exact_; }
  const Operator* float32_matrix() const override { return quick_ ? &*quick_ : nullptr; }
  // A on all rows, and diag(K).
  const KernelOperator& whole() const { return exact_.whole; }
  const Vector& prior() const { return prior_; }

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

  Terms terms() const override { return {&exact_.whole, 1, prior_, noise_}; }

  Vector noise_;
  Vector prior_;
  DeviceMatrix device_noise_;
  SplitOperator exact_;
  std::optional<SplitOperator> quick_;
};

// kernel_diagonal(), which throws InvalidArgument if it overflows.
Vector prior_variances(const DeviceKernel& kernel, const View& features);

}  // namespace krig::detail
