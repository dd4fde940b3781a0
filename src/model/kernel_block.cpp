#include "model/kernel_block.hpp"

#include "model/data_scales.hpp"

namespace krig::detail {

// Each axis is in units of the value that the data suggest, and its role gives its bounds and prior.
std::vector<Axis> KernelBlock::axes(const AxisScales& units) const {
  const DataScales& scales = units.data;
  const Kernel& typical = units.typical_kernel;
  const Parameters close = units.close_kernel.parameters();
  // One of several terms may be far smaller or finer than the data as a whole.
  const double slack = root_of(typical)->terms > 1 ? 1.5 : 1;
  const double offset_share = scales.variance.minCoeff() / scales.signal.maxCoeff();
  const Parameters starts = named();
  const double variance_deviation = units.model.observations.family().variance_prior_deviation(
      units.model.requested_method == Method::variational);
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
            axis.at_lower = "the data do not need it";
            axis.measures = Axis::Measures::variance;
            break;
          case Role::lengthscale:
            axis.prior_plateau = std::max(0.0, std::log(numbers[k] / close[axes.size()].value));
            axis.box = log_box(1e-6 * std::exp(-axis.prior_plateau), 1e5);
            axis.prior_centre = std::log(0.7);
            axis.prior_deviation = 2 * slack;
            axis.at_upper = "that input has no effect";
            axis.measures = Axis::Measures::lengthscale;
            break;
          case Role::period: {
            // A step of 1 moves the phase at the far end by about 2 radians.
            const double range = scales.range(units.model.layout().dims_of(*leaf)[k]);
            axis.unit = std::min(1.0, 0.3 * std::min(numbers[k], starts[axes.size()].value) / range);
            axis.box = log_box(1e-4, 1e3 * range / numbers[k]);
            break;
          }
          case Role::loading: {
            // Both the first loading and kappa are guessed from the output's variance, unless fixed.
            const auto rank = static_cast<std::size_t>(leaf->settings[1]);
            const Value& kappa = leaf->values[1];
            const double size =
                kappa.is_fixed() ? std::abs(numbers[k / rank * rank]) : std::sqrt(kappa.numbers()[k / rank]);
            axis = {.is_log = false, .scale = size > 0 ? size : axis.scale, .prior_deviation = 10};
            break;
          }
          case Role::angle:
            // In units of 30 degrees. The prior only keeps a sampler from going round and round.
            axis = {.is_log = false, .scale = 30, .prior_deviation = 6};
            break;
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

}  // namespace krig::detail
