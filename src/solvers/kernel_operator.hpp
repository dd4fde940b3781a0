#pragma once

#include "backend/device_kernel.hpp"
#include "krig/matrix.hpp"
#include "solvers/operator.hpp"

namespace krig::detail {

// K(X, X) + diag(noise), evaluated as it is needed. It owns nothing, so it costs nothing to make.
class KernelOperator : public Operator {
 public:
  // features: n × feature_count. noise: n × 1, or View{} for none; fill_lower() needs it in the kernel's
  // precision, and the others take either.
  KernelOperator(const DeviceKernel& kernel, const View& features, const View& noise = {})
      : Operator(kernel.backend(), kernel.real(), features.rows),
        kernel_(&kernel),
        features_(features),
        noise_(noise) {}

  const DeviceKernel& kernel() const { return *kernel_; }
  const View& features() const { return features_; }
  const View& noise() const { return noise_; }

  // It never stores K. v and out may be float64 under float32 features.
  void multiply(const View& v, const View& out) const override { multiply_rows(0, v, out); }
  // out = rows [first, first + out.rows) of A v.
  void multiply_rows(Size first, const View& v, const View& out) const;
  void diagonal(const View& out) const override;

  // The lower triangle of out (n × n) = A; the rest is unspecified.
  void fill_lower(const View& out) const;
  // out = columns [first, first + out.cols) of A.
  void fill_columns(Size first, const View& out) const;

  // sums += the contraction of ∂K/∂parameters with weights (n × n); see DeviceKernel::new_sums().
  void contract(const Weights& weights, const View& sums) const;
  // The same with half of a symmetric matrix, a panel at a time: `panel` weighs its columns
  // [first, first + width), from the top to the end of their diagonal block.
  void contract_column_panel(Size first, Size width, const Weights& panel, const View& sums) const;
  // Or its rows [first, first + height), from their diagonal block to the right.
  void contract_row_panel(Size first, Size height, const Weights& panel, const View& sums) const;

 private:
  const DeviceKernel* kernel_;
  View features_;
  View noise_;
};

// k(a_i, a_i) on the host, computed in the features' precision. It waits.
Vector kernel_diagonal(const DeviceKernel& kernel, const View& features);
// The gradient by each of a kernel's parameters, from the sums of its contractions. It waits.
Vector parameter_gradient(const DeviceKernel& kernel, const View& sums);

}  // namespace krig::detail
