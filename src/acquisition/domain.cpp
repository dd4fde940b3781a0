#include "acquisition/domain.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// The share of a continuous range within which two experiments are the same.
constexpr double kSameExperiment = 1e-4;
// How many levels of a category, on either side, are neighbours.
constexpr int kCategoryReach = 32;

}  // namespace

Domain::Domain(const BoundModel& model, const Box& box)
    : lower_(box.lower), upper_(box.upper), kinds_(model.columns(), Kind::continuous) {
  check_matrix("box.lower", lower_, model.columns(), 1);
  check_matrix("box.upper", upper_, model.columns(), 1);
  for (const int column : box.integers) {
    if (column < 0 || column >= columns()) {
      throw InvalidArgument(
          fmt::format("box.integers has {}, but the columns are 0 to {}", column, columns() - 1));
    }
    kinds_[column] = Kind::integer;
  }
  for (Index k = 0; k < columns(); ++k) {
    if (lower_(k) > upper_(k)) {
      throw InvalidArgument(fmt::format("box is reversed at column {}: box.lower is {} and box.upper is {}",
                                        k, lower_(k), upper_(k)));
    }
    if (!std::isfinite(width(k)))
      throw InvalidArgument(fmt::format("box is too wide at column {}: upper - lower overflows", k));
    if (!model.layout().is_continuous(k) && width(k) > 0) kinds_[k] = Kind::category;
    if (is_discrete(k)) {
      lower_(k) = std::ceil(lower_(k));
      upper_(k) = std::floor(upper_(k));
    }
    if (width(k) < 0) {
      throw InvalidArgument(
          fmt::format("box has no whole number at column {}, from {} to {}", k, box.lower(k), box.upper(k)));
    }
    if (width(k) == 0) kinds_[k] = Kind::held;
  }
  model.check_points("box.lower", lower_.transpose());
  model.check_points("box.upper", upper_.transpose());
}

Matrix Domain::nearest(Matrix x) const {
  for (Index k = 0; k < columns(); ++k) {
    for (double& value : x.col(k)) {
      // Adding 0 turns −0 into 0.
      value = std::clamp(is_discrete(k) ? std::round(value) : value, lower_(k), upper_(k)) + 0.0;
    }
  }
  return x;
}

bool Domain::contains(const MatrixRef& x, Index row) const {
  for (Index k = 0; k < columns(); ++k) {
    if (x(row, k) < lower_(k) || x(row, k) > upper_(k)) return false;
  }
  return true;
}

bool Domain::is_among(const MatrixRef& x, Index row, const MatrixRef& others) const {
  for (Index other = 0; other < others.rows(); ++other) {
    bool is_same = true;
    for (Index k = 0; is_same && k < columns(); ++k) {
      is_same = std::abs(x(row, k) - others(other, k)) <=
                (kind(k) == Kind::continuous ? kSameExperiment * width(k) : 0);
    }
    if (is_same) return true;
  }
  return false;
}

double Domain::size() const {
  if (has(Kind::continuous)) return std::numeric_limits<double>::infinity();
  double count = 1;
  for (Index k = 0; k < columns(); ++k) count *= width(k) + 1;
  return count;
}

Matrix Domain::fill(Index count, std::uint64_t seed) const {
  if (size() <= static_cast<double>(count)) {
    Matrix grid(static_cast<Index>(size()), columns());
    for (Index k = 0, stride = 1; k < columns(); ++k) {
      const auto levels = static_cast<Index>(width(k)) + 1;
      for (Index i = 0; i < grid.rows(); ++i)
        grid(i, k) = lower_(k) + static_cast<double>(i / stride % levels);
      stride *= levels;
    }
    return grid;
  }
  // Held columns take no dimension of the sequence.
  const Matrix shares = sobol_uniform(columns() - std::ranges::count(kinds_, Kind::held), count, seed);
  Matrix x(count, columns());
  for (Index k = 0, dimension = 0; k < columns(); ++k) {
    x.col(k).setConstant(lower_(k));
    if (kind(k) == Kind::held) continue;
    const double margin = is_discrete(k) ? 0.5 : 0;
    for (Index i = 0; i < count; ++i) x(i, k) += shares(dimension, i) * (width(k) + 2 * margin) - margin;
    ++dimension;
  }
  return nearest(std::move(x));
}

Matrix Domain::scatter(const MatrixRef& centres, Index count, std::uint64_t seed) const {
  Random random(seed);
  Matrix x(count, columns());
  for (Index i = 0; i < count; ++i) {
    x.row(i) = centres.row(i % centres.rows());
    const double reach = 0.3 * std::pow(0.01, random.uniform());
    for (Index k = 0; k < columns(); ++k) {
      if (kind(k) != Kind::held && kind(k) != Kind::category) x(i, k) += reach * width(k) * random.normal();
    }
  }
  return nearest(std::move(x));
}

Matrix Domain::neighbours(const MatrixRef& point) const {
  std::vector<std::pair<Index, double>> changes;
  for (Index k = 0; k < columns(); ++k) {
    const int reach = kind(k) == Kind::category ? kCategoryReach : kind(k) == Kind::integer ? 2 : 0;
    for (int step = -reach; step <= reach; ++step) {
      const double value = point(0, k) + step;
      if (step != 0 && value >= lower_(k) && value <= upper_(k)) changes.emplace_back(k, value);
    }
  }
  Matrix x = point.replicate(std::ssize(changes), 1);
  for (Index i = 0; i < x.rows(); ++i) x(i, changes[i].first) = changes[i].second;
  return x;
}

std::vector<Index> descending_order(const Vector& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) { return values(a) > values(b); });
  return order;
}

}  // namespace krig::detail
