#pragma once

// Covariance matrices that keep their structure, so that products and solves can use it.

#include <cstdint>
#include <memory>

#include "krig/export.hpp"
#include "krig/kernel.hpp"
#include "krig/matrix.hpp"
#include "krig/options.hpp"

namespace krig {

namespace detail {
struct OperatorState;
}

/// Σ uᵢᵀ A vᵢ over the columns of U and V, and its derivatives.
struct OperatorGradient {
  double value = 0;
  Vector parameters;  ///< In the order of CovarianceOperator::parameters()
  Matrix u;           ///< n × c
  Matrix v;           ///< n × c
};

/// log |A|, and its standard error if it was estimated from random probes.
struct LogDeterminant {
  double value = 0;
  double standard_error = 0;
};

/// A symmetric positive semi-definite n × n matrix A. Immutable, cheap to copy, and safe to share between
/// threads. It factorises once, on first need, and never adds jitter. docs/operators.md has the costs.
///
/// Methods throw InvalidArgument for a wrong shape, a value that is not finite or an overflow, and may throw
/// OutOfMemory or DeviceError. Those that need A⁻¹ throw NotPositiveDefinite if A is singular to rounding.
/// Iterative ones throw NotConverged or Cancelled.
class KRIG_API CovarianceOperator {
 public:
  Index size() const;
  /// What is really used.
  Device device() const;
  Precision precision() const;
  /// Whether solves are by conjugate gradients, to the tolerance of Options::iterative. It may factorise.
  bool is_iterative() const;

  /// A v, for v of n × c.
  Matrix multiply(const MatrixRef& v) const;
  Vector diagonal() const;
  Matrix to_dense() const;

  /// A⁻¹ b, for b of n × c.
  Matrix solve(const MatrixRef& b, const ProgressCallback& progress = {}) const;
  /// A⁻¹ as an operator with the same parameters. It shares this one's factorisation.
  CovarianceOperator inverse() const;
  /// [A cross; crossᵀ corner], for cross of n × q and a symmetric corner of q × q. It reuses A's
  /// factorisation, so its own takes O(n²q). Its parameters are A's, then the entries of cross and of corner
  /// by columns. Bordering it again widens the one border.
  CovarianceOperator bordered(const MatrixRef& cross, const MatrixRef& corner) const;
  /// The standard error is 0 unless is_iterative().
  LogDeterminant log_determinant(const ProgressCallback& progress = {}) const;

  /// R z, for z of root_size() × c and a fixed R with R Rᵀ = A. A may be singular.
  Matrix root_multiply(const MatrixRef& z, const ProgressCallback& progress = {}) const;
  Index root_size() const;
  /// n × count draws from N(0, A), a sample to a column.
  Matrix sample(Index count, std::uint64_t seed = 0, const ProgressCallback& progress = {}) const;

  /// The numbers that the functions below name, from left to right in the expression.
  Vector parameters() const;
  /// The same expression with other numbers (one column), or with other options for all its parts.
  CovarianceOperator with_parameters(const MatrixRef& values) const;
  CovarianceOperator with_options(const Options& options) const;
  /// u and v: n × c.
  OperatorGradient gradient(const MatrixRef& u, const MatrixRef& v) const;

 private:
  friend struct detail::Access;
  explicit CovarianceOperator(std::shared_ptr<const detail::OperatorState> state)
      : state_(std::move(state)) {}
  std::shared_ptr<const detail::OperatorState> state_;
};

// These throw InvalidArgument, and Unsupported for numbers that float32 cannot hold accurately.

/// K(x, x), stored. x: n × d. Its parameters are the kernel's, which must all be given.
KRIG_API CovarianceOperator kernel_operator(const Kernel& kernel, const MatrixRef& x,
                                            const Options& options = {});
/// The same, evaluated afresh in each product, so that memory is O(n).
KRIG_API CovarianceOperator matrix_free_operator(const Kernel& kernel, const MatrixRef& x,
                                                 const Options& options = {});
/// a: n × n, symmetric. Its parameters are its entries by columns; their gradient is symmetric.
KRIG_API CovarianceOperator dense_operator(const MatrixRef& a, const Options& options = {});
/// variances: n × 1, at least 0. They are its parameters.
KRIG_API CovarianceOperator diagonal_operator(const MatrixRef& variances, const Options& options = {});
/// It has no parameters.
KRIG_API CovarianceOperator identity_operator(Index size, const Options& options = {});
/// root rootᵀ, for a root of n × r. Its parameters are the root's entries by columns.
KRIG_API CovarianceOperator low_rank_operator(const MatrixRef& root, const Options& options = {});

// A device, precision or solver that one part asks for applies to both; two different ones are an error.

/// The scale, at least 0, is a parameter.
KRIG_API CovarianceOperator operator*(double scale, const CovarianceOperator& a);
KRIG_API CovarianceOperator operator+(const CovarianceOperator& a, const CovarianceOperator& b);
/// a ⊗ b: row i b.size() + j pairs row i of a with row j of b.
KRIG_API CovarianceOperator kronecker(const CovarianceOperator& a, const CovarianceOperator& b);

}  // namespace krig
