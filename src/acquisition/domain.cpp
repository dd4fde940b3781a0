#include "acquisition/domain.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <set>

#include "core/random.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// The share of a continuous range within which two experiments are the same.
constexpr double kSameExperiment = 1e-4;
// How many levels of a category, on either side, are neighbours.
constexpr int kCategoryReach = 32;

}  // namespace

Domain::Domain(const BoundModel& model, const MatrixRef& x, const Box& box)
    : lower_(box.lower),
      upper_(box.upper),
      kinds_(model.columns(), Kind::continuous),
      labels_(model.columns()) {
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
    if (!model.layout().is_continuous(k) && width(k) > 0) {
      if (kinds_[k] != Kind::integer && k != model.layout().index_column()) find_labels(k, x);
      kinds_[k] = Kind::category;
    }
    if (is_discrete(k) && !labels_[k].are_all) {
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

// Labels are codes, some of which may be yet untried, if they are whole and either they fill half of the box
// or it runs from 0 to past them.
void Domain::find_labels(Index column, const MatrixRef& x) {
  std::set<double> seen;
  for (const double label : x.col(column)) {
    if (label >= lower_(column) && label <= upper_(column)) seen.insert(label);
  }
  const bool are_whole = std::ranges::all_of(seen, [](double label) { return label == std::round(label); });
  const bool asks_for_more = lower_(column) == 0 && !seen.contains(upper_(column));
  const bool are_codes =
      are_whole && (asks_for_more || 2 * static_cast<double>(seen.size()) >= std::floor(width(column)) + 1);
  labels_[column] = {{seen.begin(), seen.end()}, !seen.empty() && !are_codes};
}

std::vector<std::string> Domain::label_warnings(const MatrixRef& points) const {
  std::vector<std::string> warnings;
  for (Index k = 0; k < columns(); ++k) {
    const std::vector<double>& seen = labels_[k].seen;
    if (seen.empty()) continue;
    const auto is_new = [&](double label) { return !std::ranges::binary_search(seen, label); };
    const bool may_be_codes = lower_(k) == 0 && upper_(k) >= static_cast<double>(seen.size());
    if (labels_[k].are_all && (may_be_codes || is_new(lower_(k)) || is_new(upper_(k)))) {
      warnings.push_back(
          fmt::format("column {} was searched only at the {} labels that the data have; list it among the "
                      "integers to try every whole number",
                      k, seen.size()));
    }
    if (const auto label = std::find_if(points.col(k).begin(), points.col(k).end(), is_new);
        label != points.col(k).end()) {
      warnings.push_back(
          fmt::format("column {} has the label {}, which the data do not; list it among the integers if "
                      "every whole number is a label",
                      k, *label));
    }
  }
  return warnings;
}

double Domain::levels(Index column) const {
  return labels_[column].are_all ? static_cast<double>(labels_[column].seen.size()) : width(column) + 1;
}

// Adding 0 turns −0 into 0.
double Domain::level_value(Index column, double level) const {
  return labels_[column].are_all ? labels_[column].seen[static_cast<std::size_t>(level)]
                                 : lower_(column) + level + 0.0;
}

double Domain::nearest_level(Index column, double value) const {
  if (!labels_[column].are_all)
    return std::clamp(std::round(value), lower_(column), upper_(column)) - lower_(column);
  const std::vector<double>& seen = labels_[column].seen;
  auto above = std::ranges::lower_bound(seen, value);
  if (above == seen.end() || (above != seen.begin() && value - above[-1] < *above - value)) --above;
  return static_cast<double>(above - seen.begin());
}

Matrix Domain::nearest(Matrix x) const {
  for (Index k = 0; k < columns(); ++k) {
    for (double& value : x.col(k)) {
      value = is_discrete(k) ? level_value(k, nearest_level(k, value))
                             : std::clamp(value, lower_(k), upper_(k)) + 0.0;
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
  for (Index k = 0; k < columns(); ++k) count *= levels(k);
  return count;
}

Matrix Domain::fill(Index count, std::uint64_t seed) const {
  if (size() <= static_cast<double>(count)) {
    Matrix grid(static_cast<Index>(size()), columns());
    for (Index k = 0, stride = 1; k < columns(); ++k) {
      const auto count_here = static_cast<Index>(levels(k));
      for (Index i = 0; i < grid.rows(); ++i)
        grid(i, k) = level_value(k, static_cast<double>(i / stride % count_here));
      stride *= count_here;
    }
    return grid;
  }
  // Held columns take no dimension of the sequence.
  const Matrix shares = sobol_uniform(columns() - std::ranges::count(kinds_, Kind::held), count, seed);
  Matrix x(count, columns());
  for (Index k = 0, dimension = 0; k < columns(); ++k) {
    x.col(k).setConstant(lower_(k));
    if (kind(k) == Kind::held) continue;
    for (Index i = 0; i < count; ++i) {
      const double share = shares(dimension, i);
      x(i, k) = is_discrete(k) ? level_value(k, std::min(std::floor(share * levels(k)), levels(k) - 1))
                               : lower_(k) + share * width(k);
    }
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
      const double level = nearest_level(k, point(0, k)) + step;
      if (step != 0 && level >= 0 && level < levels(k)) changes.emplace_back(k, level_value(k, level));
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
