#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "krig/export.hpp"
#include "krig/parameter.hpp"

namespace krig {

namespace detail {
struct Access;
struct KernelNode;
}  // namespace detail

/// An immutable covariance function. docs/kernels.md has the formulas, the text form and its limits.
/// Everything that makes a kernel throws InvalidArgument for a value out of range.
class KRIG_API Kernel {
 public:
  static Kernel parse(std::string_view text);
  /// Parses back to the same kernel, exactly.
  std::string to_string() const;
  /// The numbers that are given, from left to right, except nu, degree and dims.
  Parameters parameters() const;
  /// The same expression with other numbers, in the order of parameters().
  Kernel with_parameters(const std::vector<double>& values) const;

 private:
  friend struct detail::Access;
  explicit Kernel(std::shared_ptr<const detail::KernelNode> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::KernelNode> state_;
};

KRIG_API Kernel operator+(const Kernel& left, const Kernel& right);
KRIG_API Kernel operator*(const Kernel& left, const Kernel& right);
/// Scaling by a variance, which a fit learns unless it is fixed().
KRIG_API Kernel operator*(const Value& variance, const Kernel& kernel);
KRIG_API Kernel operator*(const Kernel& kernel, const Value& variance);

// Arguments are named as in the text form: matern({.nu = 1.5, .lengthscale = {0.5, 1.2}, .dims = {0, 2}}).
// `dims` picks input columns, from 0; empty means all.

struct RbfArguments {
  Value lengthscale{};
  std::vector<int> dims{};
};
struct MaternArguments {
  double nu = 2.5;
  Value lengthscale{};
  std::vector<int> dims{};
};
struct RqArguments {
  Value lengthscale{};
  Value alpha{};
  std::vector<int> dims{};
};
struct PeriodicArguments {
  Value lengthscale{};
  Value period{};
  std::vector<int> dims{};
};
struct LinearArguments {
  std::vector<int> dims{};
};
struct PolynomialArguments {
  int degree = 2;
  Value offset{};
  std::vector<int> dims{};
};
struct ConstantArguments {
  Value value{};
};

KRIG_API Kernel rbf(const RbfArguments& arguments = {});
KRIG_API Kernel matern(const MaternArguments& arguments = {});
KRIG_API Kernel rq(const RqArguments& arguments = {});
KRIG_API Kernel periodic(const PeriodicArguments& arguments = {});
KRIG_API Kernel linear(const LinearArguments& arguments = {});
KRIG_API Kernel polynomial(const PolynomialArguments& arguments = {});
KRIG_API Kernel constant(const ConstantArguments& arguments = {});

}  // namespace krig
