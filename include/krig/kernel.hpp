#pragma once

#include <memory>
#include <optional>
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
  /// The numbers that are given, from left to right, except settings such as nu, degree and dims.
  Parameters parameters() const;
  /// The same expression with other numbers, in the order of parameters().
  Kernel with_parameters(const std::vector<double>& values) const;
  /// The kernels that it is the sum of, once products of sums are expanded.
  std::vector<Kernel> terms() const;

 private:
  friend struct detail::Access;
  explicit Kernel(std::shared_ptr<const detail::KernelNode> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::KernelNode> state_;
};

KRIG_API Kernel operator+(const Kernel& left, const Kernel& right);
KRIG_API Kernel operator*(const Kernel& left, const Kernel& right);
/// Scaling by a variance, which a fit learns unless it is fixed(). Value{} leaves it to the data.
KRIG_API Kernel operator*(const Value& variance, const Kernel& kernel);
KRIG_API Kernel operator*(const Kernel& kernel, const Value& variance);

// Arguments are named as in the text form: matern({.nu = 1.5, .lengthscale = {0.5, 1.2}, .dims = {0, 2}}).
// `dims` picks input columns, from 0. Empty means all, except an index column: one that says which output
// or derivative a row observes. `derivative` names such a column: 0 there is the function's value, and k
// its derivative by the k-th of the other columns.
//
// An `angle`, in degrees, turns the axes of the lengthscales anticlockwise in the first two columns; three
// columns may have three. Without one, the axes are the columns. With a `radius`, the two columns are
// longitude and latitude in degrees, and lengthscales are in the radius's units; of two, the second is along
// the polar axis.

/// The Earth's mean radius, in kilometres.
inline constexpr double earth_radius = 6371;

struct RbfArguments {
  Value lengthscale{};
  std::vector<int> dims{};
  std::optional<int> derivative{};
  Value angle{};
  std::optional<double> radius{};
};
struct MaternArguments {
  double nu = 2.5;
  Value lengthscale{};
  std::vector<int> dims{};
  std::optional<int> derivative{};  ///< For nu = 2.5
  Value angle{};
  std::optional<double> radius{};
};
struct RqArguments {
  Value lengthscale{};
  Value alpha{};
  std::vector<int> dims{};
  Value angle{};
  std::optional<double> radius{};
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
struct CosineArguments {
  Value period{};
  std::vector<int> dims{};
};
/// Lists hold one number for each component, or for each component and then each column.
struct SpectralMixtureArguments {
  int components = 3;
  Value weight{};
  Value frequency{};  ///< The mean of a component's spectrum, in cycles per unit
  Value bandwidth{};  ///< Its standard deviation
  std::vector<int> dims{};
};
struct WendlandArguments {
  int smoothness = 2;   ///< 0 to 3: the kernel has twice as many derivatives
  Value lengthscale{};  ///< The radius of its support
  std::vector<int> dims{};
};
struct WhiteArguments {
  std::vector<int> dims{};
};
struct CategoricalArguments {
  Value lengthscale{};
  std::vector<int> dims{};
};
/// B = w wᵀ + diag(kappa) between the outputs that an index column names.
struct CoregionalArguments {
  int outputs = 2;
  int rank = 1;             ///< 0 makes the outputs independent
  Value w{};                ///< outputs × rank, by rows
  Value kappa{};            ///< One for each output
  std::vector<int> dims{};  ///< The index column; empty means the last
};

KRIG_API Kernel rbf(const RbfArguments& arguments = {});
KRIG_API Kernel matern(const MaternArguments& arguments = {});
KRIG_API Kernel rq(const RqArguments& arguments = {});
KRIG_API Kernel periodic(const PeriodicArguments& arguments = {});
KRIG_API Kernel linear(const LinearArguments& arguments = {});
KRIG_API Kernel polynomial(const PolynomialArguments& arguments = {});
KRIG_API Kernel constant(const ConstantArguments& arguments = {});
KRIG_API Kernel cosine(const CosineArguments& arguments = {});
/// Returns the equal sum of scaled rbf × cosine terms.
KRIG_API Kernel spectral_mixture(const SpectralMixtureArguments& arguments = {});
KRIG_API Kernel wendland(const WendlandArguments& arguments = {});
KRIG_API Kernel white(const WhiteArguments& arguments = {});
KRIG_API Kernel categorical(const CategoricalArguments& arguments = {});
KRIG_API Kernel coregional(const CoregionalArguments& arguments = {});

}  // namespace krig
