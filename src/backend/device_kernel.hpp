#pragma once

#include <span>

#include "backend/device_matrix.hpp"
#include "kernels/lowering.hpp"

namespace krig::detail {

// A lowered kernel on a back end, in one precision. Its passes are Backend's, and also serve a user's
// kernels. a and b hold the features of points.
class DeviceKernel {
 public:
  DeviceKernel(Backend& backend, Real real, LoweredKernel lowered);

  void set_parameters(std::span<const double> values);

  Backend& backend() const { return *backend_; }
  Real real() const { return real_; }
  const LoweredKernel& lowered() const { return lowered_; }
  Size feature_count() const { return lowered_.feature_count(); }

  // The features of points in host memory, in the kernel's precision or in another.
  DeviceMatrix embed(const View& x) const { return embed(x, real_); }
  DeviceMatrix embed(const View& x, Real real) const;
  void embed(const View& x, const View& features) const;

  void fill(const View& a, const View& b, const View& out) const;
  DeviceMatrix matrix(const View& a, const View& b) const;
  void fill_lower(const View& a, const View& noise, const View& out) const;
  // out (n × 1) = k(a_i, a_i).
  void diagonal(const View& a, const View& out) const;
  void product(const View& a, const View& b, const View& v, const View& out) const;

  // Zeros for contract_parameters() to add to. LoweredKernel::parameter_gradient() reads their download.
  DeviceMatrix new_sums() const { return filled(*backend_, Real::f64, lowered_.sum_count(), 1, 0); }
  // With Pairs::upper, the weights of the last m rows must be whole and symmetric.
  void contract_parameters(const View& a, const View& b, const Weights& weights, Pairs pairs,
                           const View& sums) const;
  // sums += Σ_i weights_i ∂k(a_i, a_i)/∂parameters. weights: n × 1.
  void contract_diagonal(const View& a, const View& weights, const View& sums) const;
  void contract_points(const View& a, const View& b, const Weights& weights, const View& out) const;
  // Whether the back end's condition_sets() can serve this kernel.
  static bool can_condition_sets(const LoweredKernel& kernel) {
    return !kernel.has_custom_factors() && !kernel.has_parameters_in_products();
  }
  void condition_sets(const ConditioningSets& sets) const { backend_->condition_sets(program(), sets); }

 private:
  Program program(std::size_t part = 0) const { return lowered_.program_at(block_.data, part); }
  bool has_fused_terms() const { return lowered_.parts()[0].term_count > 0; }
  template <class F>
  void for_each_custom_part(F&& use) const;
  void contract_unfused(const View& a, const View& b, const Weights& weights, const View& sums) const;

  Backend* backend_;
  Real real_;
  LoweredKernel lowered_;
  DeviceMatrix block_;
};

}  // namespace krig::detail
