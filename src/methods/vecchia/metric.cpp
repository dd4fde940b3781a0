#include "methods/vecchia/metric.hpp"

#include "core/statistics.hpp"

namespace krig::detail {

Metric::Metric(const Problem& problem) {
  const LoweredKernel& kernel = problem.kernel().lowered();
  const InputLayout& layout = kernel.layout();
  const Vector spreads =
      Vector::NullaryExpr(layout.columns(), [&](Index j) { return spread_of(problem.x.col(j)); });
  std::vector<double> scales(layout.columns());
  const auto add = [&](int column, double scale) { scales[column] = std::hypot(scales[column], scale); };
  const auto add_by_spread = [&](int column) { add(column, spreads(column) > 0 ? 1 / spreads(column) : 0); };

  double largest = std::numeric_limits<double>::min();
  for (const Term& term : kernel.terms()) largest = std::max(largest, std::abs(term.coefficient));
  for (const Term& term : kernel.terms()) {
    const double share = std::sqrt(std::abs(term.coefficient) / largest);
    for (const Factor& factor : kernel.factors().subspan(term.first, term.count)) {
      if (factor.profile == Profile::power) continue;
      for (Feature feature : kernel.features().subspan(factor.first, factor.count)) {
        feature.scale *= share;
        if (feature.kind != Feature::Kind::affine) {
          coordinates_.push_back({feature, spreads(feature.column)});
        } else if (factor.profile != Profile::overlap) {
          add(feature.column, feature.scale);
        } else if (!layout.is_continuous(feature.column)) {
          add(feature.column, share * std::sqrt(1 - factor.shape));  // A category; white() sets no distance
        }
      }
    }
  }
  // A user's kernel, or one of dot products alone, has no lengthscale to read.
  for (const KernelPart& part : kernel.parts()) {
    for (const CustomFactor& custom : part.custom) {
      for (const Feature& feature : kernel.features().subspan(custom.first_feature, custom.feature_count))
        add_by_spread(feature.column);
    }
  }
  const bool has_none = coordinates_.empty() && std::ranges::max(scales) == 0;
  for (int column = 0; column < layout.columns(); ++column) {
    if (has_none) add_by_spread(column);
    if (has_none || scales[column] > 0) {
      coordinates_.push_back(
          {{Feature::Kind::affine, column, kernel.centre()[column], std::min(scales[column], 1e308)},
           spreads(column)});
    }
  }

  // Only ratios matter. A power of two keeps the ties of a grid.
  double extent = 0;
  for (const Coordinate& coordinate : coordinates_) extent = std::max(extent, coordinate.extent());
  const int exponent = extent > 0 ? std::ilogb(std::min(extent, 1e308)) : 0;
  for (Coordinate& coordinate : coordinates_)
    coordinate.feature.scale = std::ldexp(coordinate.feature.scale, -exponent);
}

Matrix Metric::coordinates(const MatrixRef& x) const {
  constexpr double kLargest = 1e150;  // Its square is finite
  Matrix columns(x.rows(), std::ssize(coordinates_));
  for (Index c = 0; c < columns.cols(); ++c)
    evaluate_feature(coordinates_[c].feature, view_of(x), -1, {}, kLargest, columns.col(c).data());
  return columns.transpose();
}

bool Metric::is_near(const Metric& other) const {
  constexpr double kLargestRatio = 1.3;
  constexpr double kNegligibleExtent = 1e-3;
  constexpr double kLargestSlip = 0.05;  // In periods, over the spread of the rows
  constexpr double kLargestTurn = 0.15;  // In radians
  if (coordinates_.size() != other.coordinates_.size()) return false;
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (std::size_t c = 0; c < coordinates_.size(); ++c) {
    const Coordinate& a = coordinates_[c];
    const Coordinate& b = other.coordinates_[c];
    if (std::max(a.extent(), b.extent()) < kNegligibleExtent) continue;
    if (a.spread * std::abs(1 / a.feature.period - 1 / b.feature.period) > kLargestSlip) return false;
    if ((Eigen::Vector3d(a.feature.direction.data()) - Eigen::Vector3d(b.feature.direction.data())).norm() >
        kLargestTurn)
      return false;
    least = std::min(least, a.extent() / b.extent());
    most = std::max(most, a.extent() / b.extent());
  }
  return most <= kLargestRatio * least;
}

}  // namespace krig::detail
