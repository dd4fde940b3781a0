#include "acquisition/dimension.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace krig::detail {
namespace {

bool is_nearly_whole(double value) { return std::abs(value - std::round(value)) <= 1e-15 * std::abs(value); }

// The first of the two choices between which a value lies, or to which it is nearest.
std::size_t choice_below(const std::vector<double>& choices, double value) {
  return std::upper_bound(choices.begin() + 1, choices.end() - 1, value) - choices.begin() - 1;
}

}  // namespace

Dimension Dimension::grid(double lower, double upper, double step) {
  constexpr int kMostDecimals = 22;
  Dimension grid{.kind = Kind::integer, .lower = lower, .upper = upper, .steps = step};
  for (int decimals = 0; decimals <= kMostDecimals; ++decimals) {
    const double scale = std::pow(10.0, decimals);
    if (!is_nearly_whole(step * scale) || !is_nearly_whole(lower * scale)) continue;
    grid.steps = std::round(step * scale);
    grid.denominator = scale;
    grid.lower = std::round(lower * scale) / scale;
    break;
  }
  const double last = std::floor((upper - lower) / step * (1 + 1e-12) + 1e-9);
  grid.upper = std::numeric_limits<double>::infinity();
  grid.upper = std::clamp(grid.level_value(last), grid.lower, std::max(upper, grid.lower));
  if (last < 1) grid.kind = Kind::held;
  return grid;
}

double Dimension::levels() const {
  return choices.empty() ? std::round(width() * denominator / steps) + 1
                         : static_cast<double>(choices.size());
}

// Adding 0 turns −0 into 0.
double Dimension::level_value(double level) const {
  if (!choices.empty()) return choices[static_cast<std::size_t>(level)];
  const double first = denominator == 1 ? lower : std::round(lower * denominator);
  return std::min((first + level * steps) / denominator, upper) + 0.0;
}

double Dimension::nearest_level(double value) const {
  if (choices.empty())
    return std::clamp(std::round((value - lower) * denominator / steps), 0.0, levels() - 1);
  auto above = std::ranges::lower_bound(choices, value);
  if (above == choices.end() || (above != choices.begin() && value - above[-1] < *above - value)) --above;
  return static_cast<double>(above - choices.begin());
}

double Dimension::nearest(double value) const {
  return is_discrete() ? level_value(nearest_level(value)) : std::clamp(value, lower, upper) + 0.0;
}

double Dimension::share_of(double value) const {
  if (choices.size() < 2)
    return is_log ? std::log(value / lower) / std::log(upper / lower) : (value - lower) / width();
  const std::size_t k = choice_below(choices, value);
  return (static_cast<double>(k) + (value - choices[k]) / (choices[k + 1] - choices[k])) / (levels() - 1);
}

double Dimension::value_at(double share) const {
  double value = is_log ? lower * std::pow(upper / lower, share) : std::lerp(lower, upper, share);
  if (choices.size() > 1) {
    const double rank = share * (levels() - 1);
    const auto k = static_cast<std::size_t>(std::clamp(rank, 0.0, levels() - 2));
    value = std::lerp(choices[k], choices[k + 1], rank - static_cast<double>(k));
  }
  return share >= 1 ? upper : std::clamp(value, lower, upper);
}

double Dimension::slope_at(double value) const {
  if (choices.size() < 2) return is_log ? value * std::log(upper / lower) : width();
  const std::size_t k = choice_below(choices, value);
  return (choices[k + 1] - choices[k]) * (levels() - 1);
}

double Dimension::sample(double share) const {
  if (is_log && choices.empty()) return nearest(value_at(share));
  return is_discrete() ? level_value(std::min(std::floor(share * levels()), levels() - 1))
                       : nearest(lower + share * width());
}

}  // namespace krig::detail
