#pragma once

#include "inference/objective.hpp"
#include "solvers/cholesky/cholesky.hpp"

namespace krig::detail {

// The steps that the dense objectives share, in one n × n matrix. Only finish() waits.
class DenseStep {
 public:
  explicit DenseStep(const Problem& problem);

  // matrix() ← chol(K + diag(noise) + jitter I).
  void factorise(const MatrixRef& noise);
  // Or takes that factor, which must outlive the step. finish() then reports no log-determinant.
  void adopt(const View& lower);
  // matrix() ← W = L⁻¹. An adopted factor is copied first.
  void invert();
  const View& matrix() const { return matrix_; }
  DeviceMatrix& storage() { return storage_; }
  // W v and Wᵀ v, by solves until it is inverted.
  DeviceMatrix times(const View& v) const { return applied(matrix_, v); }
  DeviceMatrix transposed_times(const View& v) const { return applied(matrix_.t(), v); }

  // Contracts the kernel's derivatives with ½(U Vᵀ − WᵀW), where U Vᵀ is symmetric. Only the CPU can do
  // without invert().
  void contract_with_inverse(const View& u, const View& v);
  // Or with other weights, given as for DeviceKernel::contract_parameters.
  View sums() const { return sums_.col_range(0, 1); }
  // The diagonal of WᵀW (n × 1, float64), after invert() or contract_with_inverse().
  View inverse_diagonal();

  // Downloads the report, the contraction as `by_kernel` if that is not null, and any other results.
  Factorisation finish(Vector* by_kernel, std::initializer_list<Transfer> others = {});

 private:
  void use_storage();
  DeviceMatrix applied(const View& triangle, const View& v) const;

  const Problem& problem_;
  Backend& backend_;
  DeviceMatrix storage_;
  View matrix_;  // The storage, or an adopted factor
  bool is_inverted_ = false;
  DeviceMatrix diagonal_;
  DeviceMatrix report_;
  DeviceMatrix sums_;
  Matrix host_sums_;
  std::vector<Transfer> transfers_;  // Kept, so that a step allocates nothing
};

// The objectives that are made of those steps.
EvidencePtr cholesky_evidence(const Problem& problem);
EvidencePtr leave_one_out_evidence(const Problem& problem);

}  // namespace krig::detail
