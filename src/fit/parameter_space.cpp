#include "fit/parameter_space.hpp"

#include <fmt/core.h>

#include <set>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

Bounds log_box(double lowest, double highest) { return {std::log(lowest), std::log(highest)}; }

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

Vector values_of(const GP& gp, const InputLayout& layout) {
  std::vector<double> values;
  for (const Parameter& parameter : gp.kernel().parameters()) values.push_back(parameter.value);
  const ObservationModel observations(gp.likelihood(), layout);
  std::ranges::copy(observations.parameters(), std::back_inserter(values));
  std::ranges::copy(gp.mean().value().numbers(), std::back_inserter(values));
  return Vector::Map(values.data(), std::ssize(values));
}

double ParameterSpace::Axis::position_of(double value) const {
  const double share = (value - origin) / scale;
  return is_log ? std::log(std::max(share, 0.0)) : share;
}

std::vector<ParameterSpace::Axis> ParameterSpace::kernel_axes(const Guesser& guesser,
                                                              const BoundModel& model) {
  const DataScales& scales = guesser.scales();
  const Kernel typical = guesser.completed({.replaces_given = true}).kernel();
  const Parameters close =
      guesser.completed({.replaces_given = true, .takes_close_spreads = true}).kernel().parameters();
  // One of several terms may be far smaller or finer than the data as a whole.
  const double slack = root_of(typical)->terms > 1 ? 1.5 : 1;
  const double offset_share = scales.variance.minCoeff() / scales.signal.maxCoeff();
  const Parameters starts = model.kernel->lowered().kernel().parameters();
  // Labels that can be separated favour a huge variance, where Laplace's probabilities drift towards 1/2.
  const double variance_deviation = model.observations.kind() == Likelihood::Kind::bernoulli ? 0.6 : 2.5;
  std::vector<Axis> axes;
  for (const KernelNode* leaf : leaves_of(typical)) {
    for (std::size_t which = 0; which < leaf->values.size(); ++which) {
      const std::vector<double>& numbers = leaf->values[which].numbers();
      for (std::size_t k = 0; k < numbers.size(); ++k) {
        Axis axis{.scale = numbers[k] != 0 ? std::abs(numbers[k]) : 1};
        switch (leaf->spec->parameters[which].role) {
          case Role::variance:
          case Role::kappa:
            axis.box = log_box(1e-10 * offset_share, 1e6);
            axis.prior_deviation = variance_deviation * slack;
            axis.warns_at_upper = true;
            break;
          case Role::lengthscale:
            axis.prior_plateau = std::max(0.0, std::log(numbers[k] / close[axes.size()].value));
            axis.box = log_box(1e-6 * std::exp(-axis.prior_plateau), 1e5);
            axis.prior_centre = std::log(0.7);
            axis.prior_deviation = 2 * slack;
            axis.warns_at_lower = true;
            break;
          case Role::period: {
            // A step of 1 moves the phase at the far end by about 2 radians.
            const double range = scales.range(guesser.layout().dims_of(*leaf)[k]);
            axis.unit = std::min(1.0, 0.3 * std::min(numbers[k], starts[axes.size()].value) / range);
            axis.box = log_box(1e-4, 1e3 * range / numbers[k]);
            break;
          }
          case Role::loading: {
            const std::size_t output = k / static_cast<std::size_t>(leaf->settings[1]);
            const std::vector<double>& kappa = leaf->values[1].numbers();
            axis = {.is_log = false,
                    .scale = kappa[output] > 0 ? std::sqrt(kappa[output]) : axis.scale,
                    .prior_deviation = 10};
            break;
          }
          case Role::real:
            axis.is_log = false;
            break;
          case Role::positive:
            axis.box = log_box(1e-8, 1e8);
            break;
          default:
            axis.box = log_box(1e-4, 1e5);
            axis.prior_deviation = 2;
        }
        axes.push_back(axis);
      }
    }
  }
  return axes;
}

std::vector<ParameterSpace::Axis> ParameterSpace::other_axes(const BoundModel& model,
                                                             const DataScales& scales) {
  std::vector<Axis> axes;
  const ObservationModel& observations = model.observations;
  const double floor = model.real() == Real::f64 ? 1e-8 : 1e-5;
  for (Size k = 0; k < observations.noise_count(); ++k) {
    const bool is_shared = observations.noise_count() < scales.variance.size();
    const double variance = is_shared ? scales.variance.mean() : scales.variance(k);
    axes.push_back({.scale = variance,
                    .box = log_box(floor * (is_shared ? scales.variance.minCoeff() / variance : 1),
                                   10 * scales.signal.maxCoeff() / variance),
                    .prior_centre = std::log(0.01),
                    .prior_deviation = 3});
  }
  if (observations.kind() == Likelihood::Kind::student_t) {
    axes.push_back({.origin = 2, .scale = 3, .box = log_box(1e-2, 1e3), .prior_deviation = 1});
  }
  // Without their prior the bumps of a noise shape would close in on single rows.
  const double bump_deviation = 2 / std::sqrt(static_cast<double>(model.columns()));
  axes.resize(observations.parameters().size(), {.is_log = false,
                                                 .unit = 2,
                                                 .box = {-12, 12},
                                                 .prior_deviation = bump_deviation,
                                                 .always_has_prior = true});
  for (Size k = 0; k < std::ssize(model.mean.parameters()); ++k) {
    Axis& axis = axes.emplace_back(
        Axis{.is_log = false, .origin = scales.centre(k), .scale = std::sqrt(scales.variance(k))});
    // Equal labels, or counts of 0, would send it to infinity.
    if (observations.noise_count() == 0) axis.prior_deviation = 2 * std::max(1 / axis.scale, 1.0);
  }
  for (Index i = 0; i < model.inducing.size(); ++i) {
    const Index column = i / model.inducing.rows();
    Axis& axis =
        axes.emplace_back(Axis{.is_log = false, .origin = model.inducing(i), .scale = scales.spread(column)});
    // Each point bears on one row in r, so this step curves the objective about as much as the others do.
    axis.unit = 0.5 * std::sqrt(static_cast<double>(model.inducing.rows()));
    if (!model.layout().is_continuous(column)) axis.box = {0, 0};
  }
  return axes;
}

void ParameterSpace::apply_bounds(const Bounds& bounds, Axis& axis) {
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

ParameterSpace::ParameterSpace(const BoundModel& model, const Guesser& guesser, const FitOptions& options,
                               bool checks_names) {
  std::vector<Axis> all = kernel_axes(guesser, model);
  std::ranges::move(other_axes(model, guesser.scales()), std::back_inserter(all));
  const Parameters parameters = model.named_parameters();
  start_.resize(std::ssize(parameters));
  std::set<std::string> used;
  for (Index i = 0; i < start_.size(); ++i) {
    Axis& axis = all[i];
    axis.index = i;
    axis.name = parameters[i].name;
    start_(i) = parameters[i].value;
    if (const double start = axis.position_of(start_(i)); std::isfinite(start)) {
      axis.box = {std::min(axis.box.lower, start), std::max(axis.box.upper, start)};
    }
    if (const Prior* prior = entry_for(options.priors, axis.name, used)) {
      axis.user_prior = *prior;
      if (!axis.is_log && prior->log_density(-1) == -kUnbounded)
        axis.box.lower = axis.position_of(1e-8 * axis.scale);
    }
    if (axis.user_prior || !(options.default_priors || axis.always_has_prior)) axis.prior_deviation = 0;
    if (const Bounds* bounds = entry_for(options.bounds, axis.name, used)) apply_bounds(*bounds, axis);
    if (!parameters[i].fixed) axes_.push_back(std::move(axis));
  }
  const auto check_names = [&](const auto& entries) {
    for (const auto& entry : entries) {
      if (checks_names && !used.contains(entry.first)) parameters.value(entry.first);
    }
  };
  check_names(options.priors);
  check_names(options.bounds);
}

Vector ParameterSpace::lower() const {
  return Vector::NullaryExpr(size(), [&](Index i) { return axes_[i].box.lower / axes_[i].unit; });
}

Vector ParameterSpace::upper() const {
  return Vector::NullaryExpr(size(), [&](Index i) { return axes_[i].box.upper / axes_[i].unit; });
}

Vector ParameterSpace::point_of(const Vector& values) const {
  return Vector::NullaryExpr(size(), [&](Index i) {
    const Axis& axis = axes_[i];
    const double value = axis.index < values.size() ? values(axis.index) : start_(axis.index);
    return std::clamp(axis.position_of(value), axis.box.lower, axis.box.upper) / axis.unit;
  });
}

void ParameterSpace::write_values(const Vector& point, Vector& values) const {
  values = start_;
  for (Index i = 0; i < size(); ++i) {
    const Axis& axis = axes_[i];
    values(axis.index) = std::clamp(axis.value_at(point(i)), axis.limits.lower, axis.limits.upper);
  }
}

double ParameterSpace::chain(const Vector& point, const Vector& by_values, Vector& by_point) const {
  double log_prior = 0;
  by_point.resize(size());
  for (Index i = 0; i < size(); ++i) {
    const Axis& axis = axes_[i];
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
    const Axis& axis = axes_[i];
    const bool is_low = axis.warns_at_lower && axis.unit * point(i) <= axis.box.lower + 1e-9;
    if (is_low || (axis.warns_at_upper && axis.unit * point(i) >= axis.box.upper - 1e-9)) {
      warnings.push_back(fmt::format("{} ended at its {} bound, {:.3g}; the kernel may not suit the data",
                                     axis.name, is_low ? "lower" : "upper", axis.value_at(point(i))));
    }
  }
  return warnings;
}

}  // namespace krig::detail
