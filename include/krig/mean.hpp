#pragma once

#include <functional>
#include <optional>
#include <string>

#include "krig/export.hpp"
#include "krig/matrix.hpp"
#include "krig/parameter.hpp"

namespace krig {

/// A user's prior mean, which may be called from several threads at once. x is m × d.
struct MeanFunction {
  std::function<Vector(const MatrixRef& x)> value{};  ///< m × 1
  /// m × d. Without it, gradients by points throw Unsupported.
  std::function<Matrix(const MatrixRef& x)> gradient{};
};

/// The prior mean of the latent function.
class KRIG_API Mean {
 public:
  enum class Kind { automatic, zero, constant, linear, quadratic, function };

  /// Zero for GP::condition, and a learned constant for GP::fit.
  static Mean automatic() { return Mean(Kind::automatic); }
  static Mean zero() { return Mean(Kind::zero); }
  /// A number, or a list with one for each output. Left out, it is the targets' average.
  /// Throws InvalidArgument unless it is finite.
  static Mean constant(Value value = {});
  /// Polynomials whose coefficients are integrated out, so that their uncertainty is in the variance
  /// (universal kriging). They need Gaussian noise, and no inducing points.
  static Mean linear() { return Mean(Kind::linear); }
  static Mean quadratic() { return Mean(Kind::quadratic); }
  /// Registers a user's function under the name that model files then hold, in place of any earlier one.
  static Mean function(const std::string& name, MeanFunction function);
  /// The function registered under a name. Throws Unsupported if there is none.
  static Mean function(const std::string& name);

  /// For counts: this mean + the logarithm of a column of x, which is positive, and which the kernel then
  /// does not read. The rate is so in proportion to that exposure. Throws InvalidArgument for a negative
  /// column.
  Mean with_exposure(int column) const;
  std::optional<int> exposure() const { return exposure_; }

  Kind kind() const { return kind_; }
  const Value& value() const { return value_; }
  const std::string& name() const { return name_; }
  const MeanFunction& user_function() const { return function_; }

 private:
  explicit Mean(Kind kind) : kind_(kind) {}
  Kind kind_;
  Value value_;
  std::string name_;
  MeanFunction function_;
  std::optional<int> exposure_;
};

}  // namespace krig
