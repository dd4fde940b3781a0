#include "model/means/mean_model.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "core/statistics.hpp"
#include "krig/errors.hpp"
#include "model/data_scales.hpp"

namespace krig::detail {

constexpr Size kMaxMonomials = 2000;

void check_exposure(const Mean& mean, std::string_view name, const MatrixRef& x) {
  const std::optional<int> column = mean.exposure();
  if (!column) return;
  if (*column >= x.cols())
    throw InvalidArgument(
        fmt::format("the exposure is column {} (from 0), but {} has {}", *column, name, x.cols()));
  if (Index row = 0; x.rows() > 0 && x.col(*column).minCoeff(&row) <= 0) {
    throw InvalidArgument(fmt::format("{} is {} at row {}, column {}, but an exposure must be above 0", name,
                                      x(row, *column), row, *column));
  }
}

MeanModel::MeanModel(const Mean& mean, InputLayout layout, const MatrixRef& x, const MatrixRef& y)
    : given_(mean), layout_(std::move(layout)), values_(mean.value().numbers()) {
  const int outputs = layout_.has_derivatives() ? 1 : layout_.groups();
  if (mean.value().is_list() && std::ssize(values_) != outputs) {
    throw InvalidArgument(
        fmt::format("the mean has {} numbers, but the kernel has {} output(s)", values_.size(), outputs));
  }
  if (mean.kind() != Mean::Kind::linear && mean.kind() != Mean::Kind::quadratic) return;
  if (layout_.has_derivatives())
    throw Unsupported("a linear or quadratic mean cannot take derivative observations");
  choose_monomials(x, y);
}

void MeanModel::choose_monomials(const MatrixRef& x, const MatrixRef& y) {
  centre_ = x.colwise().mean();
  spread_.resize(x.cols());
  std::vector<int> columns{-1};
  for (int column = 0; column < x.cols(); ++column) {
    spread_(column) = spread_of(x.col(column));
    if (layout_.is_continuous(column)) columns.push_back(column);
  }
  const std::size_t firsts = given_.kind() == Mean::Kind::linear ? 1 : columns.size();
  for (int group = 0; group < layout_.groups(); ++group) {
    for (std::size_t i = 0; i < firsts; ++i) {
      for (std::size_t j = i; j < columns.size(); ++j) monomials_.push_back({group, columns[i], columns[j]});
      if (basis_size() > kMaxMonomials) {
        throw InvalidArgument(fmt::format("the mean has more than {} coefficients", kMaxMonomials));
      }
    }
  }
  Matrix orthonormal = basis(x);
  const Matrix r = orthonormalise(orthonormal);
  std::vector<Index> kept;
  std::vector<Monomial> determined;
  for (Index j = 0; j < r.cols(); ++j) {
    if (r(j, j) == 0) continue;
    kept.push_back(j);
    determined.push_back(monomials_[j]);
  }
  dropped_ = basis_size() - std::ssize(kept);
  monomials_ = std::move(determined);
  coefficients_.resize(basis_size());
  for (Index j = basis_size() - 1; j >= 0; --j) {
    double rest = orthonormal.col(kept[j]).dot(y.col(0));
    for (Index k = j + 1; k < basis_size(); ++k) rest -= r(kept[j], kept[k]) * coefficients_(k);
    coefficients_(j) = rest / r(kept[j], kept[j]);
  }
}

double MeanModel::standardised(const MatrixRef& x, Index row, int column) const {
  if (column < 0) return 1;
  return spread_(column) > 0 ? (x(row, column) - centre_(column)) / spread_(column) : 0;
}

Matrix MeanModel::basis(const MatrixRef& x) const {
  Matrix result = Matrix::Zero(x.rows(), basis_size());
  for (Index j = 0; j < basis_size(); ++j) {
    const Monomial& monomial = monomials_[j];
    for (Index i = 0; i < x.rows(); ++i) {
      if (layout_.group_of(view_of(x), i) != monomial.group) continue;
      result(i, j) = standardised(x, i, monomial.first) * standardised(x, i, monomial.second);
    }
  }
  return result;
}

Matrix MeanModel::constants_basis(const MatrixRef& x) const {
  return Matrix::NullaryExpr(x.rows(), size(),
                             [&](Index i, Index j) { return constant_of(x, i) == j ? 1.0 : 0.0; });
}

double MeanModel::basis_log_scale() const {
  double sum = 0;
  for (const Monomial& monomial : monomials_) {
    for (const int column : {monomial.first, monomial.second})
      sum += column < 0 ? 0 : std::log(spread_(column));
  }
  return sum;
}

std::map<MeanModel::Monomial, Vector> MeanModel::raw_monomials() const {
  using Parts = std::vector<std::pair<int, double>>;
  const auto parts_of = [&](int column) {
    return column < 0 ? Parts{{-1, 1}}
                      : Parts{{-1, -centre_(column) / spread_(column)}, {column, 1 / spread_(column)}};
  };
  std::map<Monomial, Vector> raw;
  for (Index j = 0; j < basis_size(); ++j) {
    for (const auto& [a, of_a] : parts_of(monomials_[j].first)) {
      for (const auto& [b, of_b] : parts_of(monomials_[j].second)) {
        const Monomial key{monomials_[j].group, std::min(a, b), std::max(a, b)};
        raw.try_emplace(key, Vector::Zero(basis_size())).first->second(j) += of_a * of_b;
      }
    }
  }
  return raw;
}

std::vector<std::string> MeanModel::raw_names(const Columns& columns) const {
  const auto input = [&](int k) {
    return columns.inputs.empty() ? fmt::format("x[{}]", k) : columns.inputs[k].name;
  };
  std::vector<std::string> names;
  for (const auto& entry : raw_monomials()) {
    const auto [group, first, second] = entry.first;
    std::string name = second < 0  ? "intercept"
                       : first < 0 ? input(second)
                                   : input(first) + " * " + input(second);
    if (layout_.groups() > 1)
      name.insert(
          0, (group < std::ssize(columns.targets) ? columns.targets[group] : fmt::format("y[{}]", group)) +
                 ": ");
    names.push_back(std::move(name));
  }
  return names;
}

Matrix MeanModel::raw_coefficients(const Vector& mean, const Matrix& root) const {
  const std::map<Monomial, Vector> raw = raw_monomials();
  Matrix result(std::ssize(raw), 2);
  for (Index row = 0; const auto& [monomial, factors] : raw)
    result.row(row++) << factors.dot(coefficients_ + mean), Vector(root.lazyProduct(factors)).stableNorm();
  return result;
}

Parameters MeanModel::named() const {
  Parameters result;
  append_parameters("mean", mean().value(), result);
  return result;
}

std::vector<Axis> MeanModel::axes(const AxisScales& scales) const {
  std::vector<Axis> result;
  for (Size k = 0; k < size(); ++k) {
    Axis& axis = result.emplace_back(
        Axis{.is_log = false, .origin = scales.data.centre(k), .scale = std::sqrt(scales.data.variance(k))});
    // Equal labels, or counts of 0, would send it to infinity.
    if (scales.model.observations.family().is_discrete())
      axis.prior_deviation = 2 * std::max(1 / axis.scale, 1.0);
  }
  return result;
}

Mean MeanModel::mean() const {
  return values_.empty() ? given_
                         : with_exposure_of(given_, Mean::constant(with_numbers(given_.value(), values_)));
}

Size MeanModel::constant_of(const MatrixRef& x, Index row) const {
  const int group = layout_.group_of(view_of(x), row);
  if (values_.empty() || (layout_.has_derivatives() && group > 0)) return -1;
  return values_.size() > 1 ? group : 0;
}

void MeanModel::evaluate(const MatrixRef& x, Eigen::Ref<Vector> out) const {
  if (given_.kind() == Mean::Kind::function) {
    const Vector values = given_.user_function().value(x);
    check_matrix("the mean function's value", values, x.rows(), 1);
    out = values;
  } else if (basis_size() > 0) {
    out = basis(x).lazyProduct(coefficients_);
  } else {
    for (Index i = 0; i < x.rows(); ++i) {
      const Size index = constant_of(x, i);
      out(i) = index < 0 ? 0 : values_[index];
    }
  }
  if (const std::optional<int> column = given_.exposure()) out.array() += x.col(*column).array().log();
}

void MeanModel::pull_back(const MatrixRef& x, const Evidence& evidence, std::span<double> gradient) const {
  for (Index i = 0; i < evidence.by_mean.size(); ++i) {
    if (const Size index = constant_of(x, i); index >= 0) gradient[index] += evidence.by_mean(i);
  }
}

void MeanModel::pull_back_points(const MatrixRef& x, const MatrixRef& by_mean, const MatrixRef& by_basis,
                                 Eigen::Ref<Matrix> by_x) const {
  if (given_.kind() == Mean::Kind::function && !by_mean.isZero(0)) {
    if (!given_.user_function().gradient) {
      throw Unsupported("the mean function '" + given_.name() + "' has no gradient; give it one");
    }
    const Matrix slopes = given_.user_function().gradient(x);
    check_matrix("the mean function's gradient", slopes, x.rows(), x.cols());
    by_x += by_mean.col(0).asDiagonal() * slopes;
  }
  if (const std::optional<int> column = given_.exposure())
    by_x.col(*column) += by_mean.col(0).cwiseQuotient(x.col(*column));
  for (Index j = 0; j < basis_size(); ++j) {
    const auto [group, first, second] = monomials_[j];
    for (Index i = 0; i < x.rows(); ++i) {
      if (layout_.group_of(view_of(x), i) != group) continue;
      const double weight = by_basis(i, j) + by_mean(i, 0) * coefficients_(j);
      if (first >= 0) by_x(i, first) += weight * standardised(x, i, second) / spread_(first);
      if (second >= 0) by_x(i, second) += weight * standardised(x, i, first) / spread_(second);
    }
  }
}

}  // namespace krig::detail
