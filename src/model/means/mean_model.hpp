#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/input_layout.hpp"
#include "krig/columns.hpp"
#include "krig/mean.hpp"
#include "model/parameter_block.hpp"

namespace krig::detail {

// `mean`, with the exposure that `source` has, if any.
inline Mean with_exposure_of(const Mean& source, const Mean& mean) {
  const std::optional<int> column = source.exposure();
  return column ? mean.with_exposure(*column) : mean;
}
// Throws InvalidArgument unless x has the mean's exposure, if any, and it is positive.
void check_exposure(const Mean& mean, std::string_view name, const MatrixRef& x);

// A prior mean with every parameter given: a known part, plus for a trend a basis whose coefficients are
// integrated out. A trend's known part is its least-squares fit, which changes no result and saves digits.
class MeanModel final : public ParameterBlock {
 public:
  MeanModel(const Mean& mean, InputLayout layout, const MatrixRef& x, const MatrixRef& y);

  Mean::Kind kind() const { return given_.kind(); }
  // Its parameters are the constant, or one for each output; other means have none.
  Size size() const override { return std::ssize(values_); }
  Parameters named() const override;
  void set(std::span<const double> values) override { std::ranges::copy(values, values_.begin()); }
  std::vector<Axis> axes(const AxisScales& scales) const override;
  void pull_back(const MatrixRef& x, const Evidence& evidence, std::span<double> gradient) const override;
  // With the current values.
  Mean mean() const;

  // out (m × 1) = the known part at x (m × d).
  void evaluate(const MatrixRef& x, Eigen::Ref<Vector> out) const;
  bool varies_with_x() const {
    return basis_size() > 0 || given_.kind() == Mean::Kind::function || given_.exposure();
  }
  bool is_zero() const { return kind() == Mean::Kind::zero && !given_.exposure(); }
  void check_points(std::string_view name, const MatrixRef& x) const { check_exposure(given_, name, x); }
  // by_x (m × d) += the chain rule from by_mean (m × 1) and by_basis (m × basis_size).
  void pull_back_points(const MatrixRef& x, const MatrixRef& by_mean, const MatrixRef& by_basis,
                        Eigen::Ref<Matrix> by_x) const;

  Size basis_size() const { return static_cast<Size>(monomials_.size()); }
  // m × basis_size: monomials of the standardised columns.
  Matrix basis(const MatrixRef& x) const;
  // m × size(): 1 where a row takes a constant.
  Matrix constants_basis(const MatrixRef& x) const;
  // log |det| of the map from that basis to the monomials of the raw columns.
  double basis_log_scale() const;
  // The names of those raw monomials, from the columns' if there are any.
  std::vector<std::string> raw_names(const Columns& columns) const;
  // Their coefficients and standard errors, as two columns, when those of the basis, beyond the known part's,
  // have this mean and the covariance rootᵀ root.
  Matrix raw_coefficients(const Vector& mean, const Matrix& root) const;
  // How many monomials were left out because the rows do not determine them.
  Size dropped_monomials() const { return dropped_; }

 private:
  // The product of two standardised columns, −1 being the number 1, on the rows of one group.
  struct Monomial {
    int group;
    int first;
    int second;
    auto operator<=>(const Monomial&) const = default;
  };
  void choose_monomials(const MatrixRef& x, const MatrixRef& y);
  // For each raw monomial, its factor in each monomial of the basis.
  std::map<Monomial, Vector> raw_monomials() const;
  double standardised(const MatrixRef& x, Index row, int column) const;
  // Which constant a row takes, or −1 for a derivative.
  Size constant_of(const MatrixRef& x, Index row) const;

  Mean given_;
  InputLayout layout_;
  std::vector<double> values_;
  std::vector<Monomial> monomials_;
  Vector centre_;
  Vector spread_;
  Vector coefficients_;
  Size dropped_ = 0;
};

}  // namespace krig::detail
