#include "model/data_scales.hpp"

#include "core/random.hpp"
#include "core/statistics.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// Targets in the latent function's units, less a mean that varies.
Vector latent_targets(const GP& gp, const InputLayout& layout, const MatrixRef& x, const MatrixRef& y) {
  const std::optional<Vector> suggested = family_of(gp.likelihood()).latent_targets(y);
  if (!suggested) return y;
  const Vector& latent = *suggested;
  // A constant stays in, so that its first guess is the targets' centre.
  const MeanModel mean(
      gp.mean().kind() == Mean::Kind::constant ? with_exposure_of(gp.mean(), Mean::zero()) : gp.mean(),
      layout, x, latent);
  if (!mean.varies_with_x()) return latent;
  Vector known(x.rows());
  mean.evaluate(x, known);
  const Vector residual = latent - known;
  return residual.stableNorm() > 1e-14 * latent.stableNorm() ? residual : Vector::Zero(x.rows());
}

// The level of a group's prior mean, where that is not learned.
std::optional<double> known_level(const Mean& mean, const InputLayout& layout, int group) {
  if (mean.kind() != Mean::Kind::constant || (layout.has_derivatives() && group > 0)) return 0;
  const std::vector<double>& numbers = mean.value().numbers();
  if (numbers.empty() || !mean.value().is_fixed()) return std::nullopt;
  return numbers[std::min<std::size_t>(group, numbers.size() - 1)];
}

// The spread of a column once its few gaps that dwarf all the smaller ones together are closed.
double close_spread_of(const MatrixRef& column, double spread) {
  constexpr double kDwarfs = 20;
  constexpr Index kMostRows = 2000;
  constexpr std::size_t kMostGaps = 16;
  const Index stride = (column.rows() + kMostRows - 1) / kMostRows;
  Vector values = column(Eigen::seq(0, column.rows() - 1, stride), 0);
  std::sort(values.begin(), values.end());
  std::vector<double> gaps;
  for (Index i = 1; i < values.size(); ++i) {
    const double gap = values(i) - values(i - 1);
    if (gap > 1e-14 * std::abs(values(i))) gaps.push_back(gap);
  }
  std::ranges::sort(gaps);
  const std::size_t first_wide = gaps.size() - std::min(kMostGaps, gaps.size() / 4);
  double smaller = 0;
  std::size_t wide = 0;
  while (wide < gaps.size() && (wide < first_wide || gaps[wide] < kDwarfs * smaller)) smaller += gaps[wide++];
  Vector closed = Vector::Zero(values.size());
  for (Index i = 1; i < values.size(); ++i) {
    const double gap = values(i) - values(i - 1);
    closed(i) = closed(i - 1) + (wide < gaps.size() && gap >= gaps[wide] ? 0 : gap);
  }
  const double close = spread_of(closed);
  return close > 0 && 4 * close < spread ? close : spread;
}

}  // namespace

DataScales::DataScales(const GP& gp, const InputLayout& layout, const MatrixRef& x, const MatrixRef& y)
    : spread(x.cols()),
      range(x.cols()),
      close_spread(x.cols()),
      centre(Vector::Zero(layout.groups())),
      variance(centre),
      signal(centre),
      largest_target(y.maxCoeff()),
      standardised(latent_targets(gp, layout, x, y)) {
  for (Index column = 0; column < x.cols(); ++column) {
    const double own = spread_of(x.col(column));
    spread(column) = own > 0 ? own : x(0, column) != 0 ? std::abs(x(0, column)) : 1;
    range(column) = own > 0 ? x.col(column).maxCoeff() - x.col(column).minCoeff() : spread(column);
    close_spread(column) =
        own > 0 && layout.is_continuous(column) ? close_spread_of(x.col(column), own) : spread(column);
  }
  std::vector<std::vector<Index>> members(layout.groups());
  for (Index row = 0; row < x.rows(); ++row) members[layout.group_of(view_of(x), row)].push_back(row);
  for (int group = 0; group < layout.groups(); ++group) {
    if (members[group].empty()) continue;
    const LatentScale own = family_of(gp.likelihood()).latent_scale(standardised(members[group]));
    centre(group) = own.centre;
    variance(group) = own.deviation * own.deviation;
    signal(group) = variance(group) +
                    std::pow(own.centre - known_level(gp.mean(), layout, group).value_or(own.centre), 2);
    if ((own.deviation > 0 && !(variance(group) > 1e-280)) || !(signal(group) < 1e280)) {
      throw InvalidArgument("the variance of y is beyond the range of float64; rescale y");
    }
    for (const Index row : members[group]) {
      standardised(row) = own.deviation > 0 ? (standardised(row) - own.centre) / own.deviation : 0;
    }
  }
  has_signal = signal.maxCoeff() > 0;
  if (layout.has_derivatives() && variance(0) == 0) {
    // Slopes say how far the values move.
    for (int column = 0; column < x.cols(); ++column) {
      if (column != layout.index_column())
        variance(0) += signal(layout.derivative_group(column)) * std::pow(spread(column), 2);
    }
    signal(0) += variance(0);
  }
  // Equal targets have next to no variance, and a single one says nothing.
  const double level = centre.cwiseAbs().maxCoeff();
  const double fallback = has_signal      ? signal.maxCoeff()
                          : x.rows() == 1 ? 1
                                          : std::pow(1e-6 * (level > 0 ? level : 1), 2);
  for (int group = 0; group < layout.groups(); ++group) {
    if (signal(group) == 0) signal(group) = fallback;
    if (variance(group) == 0) variance(group) = signal(group);
  }
  typical_signal = layout.has_derivatives() ? signal(0) : signal.mean();
}

Size continuous_columns(const InputLayout& layout) {
  Size count = 0;
  for (Size column = 0; column < layout.columns(); ++column) count += layout.is_continuous(column) ? 1 : 0;
  return count;
}

std::vector<Index> subset_order(const InputLayout& layout, const DataScales& scales, const MatrixRef& x,
                                std::uint64_t seed) {
  std::vector<Index> shuffled = Random(seed).permutation(x.rows());
  if (continuous_columns(layout) > kFewColumns) return shuffled;
  Vector distance = Vector::Zero(x.rows());
  for (Index column = 0; column < x.cols(); ++column) {
    if (!layout.is_continuous(column)) continue;
    distance += ((x.col(column).array() - x(shuffled[0], column)) / scales.spread(column)).square().matrix();
  }
  // Rounded, so that a change of units does not reorder the ties of a grid.
  std::vector<Index> nearest = shuffled;
  std::ranges::stable_sort(nearest, {}, [&](Index row) { return static_cast<float>(distance(row)); });
  std::vector<Index> order;
  std::vector<bool> is_taken(x.rows());
  std::array next{shuffled.begin(), nearest.begin()};
  while (order.size() < shuffled.size()) {
    auto& source = next[order.size() % 2];
    while (is_taken[*source]) ++source;
    is_taken[*source] = true;
    order.push_back(*source);
  }
  return order;
}

}  // namespace krig::detail
