#include "fit/parameter_space.hpp"

#include <fmt/core.h>

#include <set>

#include "fit/named_entries.hpp"
#include "krig/errors.hpp"

namespace krig::detail {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// How far a user's prior may move a default bound, and how far past its peak, as logarithms.
constexpr double kFarthestShift = 200;
constexpr double kBeyondPeak = 5;

}  // namespace

double ParameterSpace::Coordinate::position_of(double value) const {
  const double share = (value - origin) / scale;
  return is_log ? std::log(std::max(share, 0.0)) : share;
}

void ParameterSpace::apply_bounds(const Bounds& bounds, Coordinate& axis) {
  const Bounds box{axis.position_of(bounds.lower), axis.position_of(bounds.upper)};
  if (!(bounds.lower <= bounds.upper) || box.upper == -kUnbounded || box.lower == kUnbounded) {
    throw InvalidArgument(
        fmt::format("the bounds [{}, {}] leave {} no valid value", bounds.lower, bounds.upper, axis.name));
  }
  axis.box = {std::isfinite(box.lower) ? box.lower : std::min(axis.box.lower, box.upper),
              std::isfinite(box.upper) ? box.upper : std::max(axis.box.upper, box.lower)};
  axis.limits = bounds;
  if (std::isfinite(box.lower)) axis.at_lower = "a lower one may fit better";
  if (std::isfinite(box.upper)) axis.at_upper = "a higher one may fit better";
}

// Moves each end out for as long as the prior's mass for a unit of logarithm still rises there.
void ParameterSpace::make_room_for_prior(Coordinate& axis) {
  if (!axis.is_log) {
    if (axis.user_prior->log_density(-1) == -kUnbounded) axis.box.lower = axis.position_of(1e-8 * axis.scale);
    return;
  }
  const auto rise = [&](double position) {
    const double offset = axis.scale * std::exp(position);
    return 1 + offset * axis.user_prior->log_density_slope(axis.origin + offset);
  };
  for (const auto& [end, outwards] : {std::pair{&axis.box.lower, -1}, {&axis.box.upper, 1}}) {
    double shift = 0;
    while (shift < kFarthestShift && outwards * rise(*end + outwards * (shift - kBeyondPeak)) > 0) ++shift;
    *end += outwards * shift;
  }
}

ParameterSpace::ParameterSpace(const BoundModel& model, const Guesser& guesser, const FitOptions& options) {
  const std::vector<Axis> all =
      model.axes({model, guesser.scales(), guesser.completed({.replaces_given = true}).kernel(),
                  guesser.completed({.replaces_given = true, .takes_close_spreads = true}).kernel()});
  const Parameters parameters = model.named_parameters();
  start_.resize(std::ssize(parameters));
  for (Index i = 0; i < start_.size(); ++i) {
    Coordinate axis{all[i], i, parameters[i].name};
    start_(i) = parameters[i].value;
    if (const double start = axis.position_of(start_(i)); std::isfinite(start)) {
      axis.box = {std::min(axis.box.lower, start), std::max(axis.box.upper, start)};
    }
    if (const Prior* prior = entry_for(options.priors, axis.name, used_names_)) {
      axis.user_prior = *prior;
      make_room_for_prior(axis);
    }
    if (axis.user_prior || !(options.default_priors || axis.always_has_prior)) axis.prior_deviation = 0;
    if (const Bounds* bounds = entry_for(options.bounds, axis.name, used_names_)) apply_bounds(*bounds, axis);
    if (!parameters[i].fixed) axes_.push_back(std::move(axis));
  }
}

void ParameterSpace::check_names(const BoundModel& model, const FitOptions& options) const {
  const auto check = [&](const auto& entries) {
    for (const auto& entry : entries) {
      // Looking up an unknown name throws, with the known ones.
      if (!used_names_.contains(entry.first)) model.named_parameters().value(entry.first);
    }
  };
  check(options.priors);
  check(options.bounds);
}

Vector ParameterSpace::lower() const {
  return Vector::NullaryExpr(size(), [&](Index i) { return axes_[i].box.lower / axes_[i].unit; });
}

Vector ParameterSpace::upper() const {
  return Vector::NullaryExpr(size(), [&](Index i) { return axes_[i].box.upper / axes_[i].unit; });
}

Vector ParameterSpace::mask_of(Axis::Measures kind) const {
  return Vector::NullaryExpr(
      size(), [&](Index i) { return axes_[i].measures == kind && !axes_[i].user_prior ? 1.0 : 0.0; });
}

Vector ParameterSpace::point_of(const Vector& values) const {
  return Vector::NullaryExpr(size(), [&](Index i) {
    const Coordinate& axis = axes_[i];
    const double value = axis.index < values.size() ? values(axis.index) : start_(axis.index);
    return std::clamp(axis.position_of(value), axis.box.lower, axis.box.upper) / axis.unit;
  });
}

void ParameterSpace::write_values(const Vector& point, Vector& values) const {
  values = start_;
  for (Index i = 0; i < size(); ++i) {
    const Coordinate& axis = axes_[i];
    values(axis.index) = std::clamp(axis.value_at(point(i)), axis.limits.lower, axis.limits.upper);
  }
}

double ParameterSpace::chain(const Vector& point, const Vector& by_values, Vector& by_point) const {
  double log_prior = 0;
  by_point.resize(size());
  for (Index i = 0; i < size(); ++i) {
    const Coordinate& axis = axes_[i];
    const double position = axis.unit * point(i);
    double by_value = by_values(axis.index);
    if (axis.user_prior) {
      log_prior += axis.user_prior->log_density(axis.value_at(point(i)));
      by_value += axis.user_prior->log_density_slope(axis.value_at(point(i)));
    }
    double by_position = by_value * axis.scale * (axis.is_log ? std::exp(position) : 1);
    if (axis.prior_deviation > 0) {
      const double nearest = std::clamp(position, axis.prior_centre - axis.prior_plateau, axis.prior_centre);
      const double z = (position - nearest) / axis.prior_deviation;
      log_prior -= z * z / 2;
      by_position -= z / axis.prior_deviation;
    }
    by_point(i) = axis.unit * by_position;
  }
  return log_prior;
}

double ParameterSpace::log_jacobian(const Vector& point, Vector& by_point) const {
  double sum = 0;
  for (Index i = 0; i < size(); ++i) {
    if (!axes_[i].user_prior || !axes_[i].is_log) continue;
    sum += axes_[i].unit * point(i);
    by_point(i) += axes_[i].unit;
  }
  return sum;
}

std::vector<std::string> ParameterSpace::warnings_at(const Vector& point) const {
  std::vector<std::string> warnings;
  // Of a list with thousands of entries, the first few will do.
  constexpr int kMostForList = 8;
  std::map<std::string, int> counts;
  for (Index i = 0; i < size(); ++i) {
    const Coordinate& axis = axes_[i];
    const bool is_low = axis.unit * point(i) <= axis.box.lower + 1e-9;
    const bool is_high = axis.unit * point(i) >= axis.box.upper - 1e-9;
    if (is_low == is_high) continue;
    if (++counts[axis.name.substr(0, axis.name.find('['))] > kMostForList) continue;
    warnings.push_back(fmt::format("{} ended at its {} bound, {:.3g}; {}", axis.name,
                                   is_low ? "lower" : "upper", axis.value_at(point(i)),
                                   is_low ? axis.at_lower : axis.at_upper));
  }
  return warnings;
}

}  // namespace krig::detail
