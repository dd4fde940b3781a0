// The Domain of a Box.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "acquisition/domain.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

// Returns the labels within a category's range. They are codes, some of which may be yet untried, if they are
// whole and either they fill half of the range or it runs from 0 to past them. Otherwise they become its
// only choices.
std::vector<double> find_labels(const MatrixRef& column, Dimension& own) {
  std::set<double> seen;
  for (const double label : column.col(0)) {
    if (label >= own.lower && label <= own.upper) seen.insert(label);
  }
  const bool are_whole = std::ranges::all_of(seen, [](double label) { return label == std::round(label); });
  const bool asks_for_more = own.lower == 0 && !seen.contains(own.upper);
  const bool are_codes =
      are_whole && (asks_for_more || 2 * static_cast<double>(seen.size()) >= std::floor(own.width()) + 1);
  if (!are_codes) own.choices.assign(seen.begin(), seen.end());
  return {seen.begin(), seen.end()};
}

}  // namespace

Domain::Domain(const BoundModel& model, const MatrixRef& x, const Box& box) : seen_labels_(model.columns()) {
  const Index count = model.columns();
  check_matrix("box.lower", box.lower, count, 1);
  check_matrix("box.upper", box.upper, count, 1);
  std::vector<Dimension> dimensions(count);
  for (const int column : box.integers) {
    if (column < 0 || column >= count) {
      throw InvalidArgument(
          fmt::format("box.integers has {}, but the columns are 0 to {}", column, count - 1));
    }
    dimensions[column].kind = Kind::integer;
  }
  for (Index k = 0; k < count; ++k) {
    Dimension& own = dimensions[k];
    own.lower = box.lower(k);
    own.upper = box.upper(k);
    if (own.lower > own.upper) {
      throw InvalidArgument(fmt::format("box is reversed at column {}: box.lower is {} and box.upper is {}",
                                        k, own.lower, own.upper));
    }
    if (!std::isfinite(own.width()))
      throw InvalidArgument(fmt::format("box is too wide at column {}: upper - lower overflows", k));
    if (!model.layout().is_continuous(k) && own.width() > 0) {
      if (own.kind != Kind::integer && k != model.layout().index_column())
        seen_labels_[k] = find_labels(x.col(k), own);
      own.kind = Kind::category;
    }
    if (own.is_discrete() && own.choices.empty()) {
      own.lower = std::ceil(own.lower);
      own.upper = std::floor(own.upper);
    }
    if (own.width() < 0) {
      throw InvalidArgument(
          fmt::format("box has no whole number at column {}, from {} to {}", k, box.lower(k), box.upper(k)));
    }
    if (own.width() == 0) own.kind = Kind::held;
  }
  polytope_ = Polytope(std::move(dimensions));
  const auto [lower, upper] = polytope_.limits();
  model.check_points("box.lower", lower.transpose());
  model.check_points("box.upper", upper.transpose());
}

std::vector<std::string> Domain::label_warnings(const MatrixRef& points) const {
  std::vector<std::string> warnings;
  for (Index k = 0; k < std::ssize(seen_labels_); ++k) {
    const std::vector<double>& seen = seen_labels_[k];
    const Dimension& own = (*this)[k];
    if (seen.empty()) continue;
    const auto is_new = [&](double label) { return !std::ranges::binary_search(seen, label); };
    const bool may_be_codes = own.lower == 0 && own.upper >= static_cast<double>(seen.size());
    if (!own.choices.empty() && (may_be_codes || is_new(own.lower) || is_new(own.upper))) {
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

}  // namespace krig::detail
