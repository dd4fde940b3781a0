#include "fit/parameter_space.hpp"

#include <fmt/core.h>

#include <set>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// The entry for a parameter's name, or for the list that it belongs to.
template <class T>
const T* entry_for(const std::map<std::string, T>& entries, const std::string& name,
                   std::set<std::string>& used) {
  const T* best = nullptr;
  for (const std::string& key : {name.substr(0, name.find('[')), name + "[0]", name}) {
    if (const auto found = entries.find(key); found != entries.end()) {
      used.insert(key);
      best = &found->second;
    }
  }
  return best;
}

}  // namespace

Vector values_of(const Parameters& parameters) {
  return Vector::NullaryExpr(std::ssize(parameters), [&](Index i) { return parameters[i].value; });
}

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
  axis.warns_at_lower = axis.warns_at_upper = false;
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
      if (!axis.is_log && prior->log_density(-1) == -kUnbounded)
        axis.box.lower = axis.position_of(1e-8 * axis.scale);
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

std::vector<std::string> ParameterSpace::warnings_at(const Vector& point) const {
  std::vector<std::string> warnings;
  for (Index i = 0; i < size(); ++i) {
    const Coordinate& axis = axes_[i];
    const bool is_low = axis.warns_at_lower && axis.unit * point(i) <= axis.box.lower + 1e-9;
    if (is_low || (axis.warns_at_upper && axis.unit * point(i) >= axis.box.upper - 1e-9)) {
      warnings.push_back(fmt::format("{} ended at its {} bound, {:.3g}; the kernel may not suit the data",
                                     axis.name, is_low ? "lower" : "upper", axis.value_at(point(i))));
    }
  }
  return warnings;
}

}  // namespace krig::detail
