#include "cli/model_choice.hpp"

#include <fmt/format.h>

#include "io/model_names.hpp"

namespace krig::cli {

Likelihood choose_likelihood(const Arguments& arguments, const detail::Dataset& data) {
  if (data.noise.size() > 0) {
    if (data.y.cols() > 1) throw UsageError(arguments.noise_flag() + " needs a single target");
    return GaussianLikelihood::per_row(data.noise);
  }
  const std::vector<double>& numbers = arguments.noise;
  if (numbers.size() > 1 && std::ssize(numbers) != data.y.cols()) {
    throw UsageError(fmt::format("--noise has {} numbers for {} target(s); write decimals with a point",
                                 numbers.size(), data.y.cols()));
  }
  const Value noise = numbers.empty()       ? Value()
                      : numbers.size() == 1 ? Value(numbers.front())
                                            : Value(numbers);
  return detail::likelihood_named(arguments.likelihood, arguments.fix_noise ? fixed(noise) : noise);
}

GP choose_model(const Arguments& arguments, const Kernel& kernel, const Likelihood& likelihood) {
  const Mean mean = detail::mean_named(arguments.mean);
  if (arguments.inducing > 0) return SparseGP(kernel, likelihood, arguments.inducing, mean);
  if (arguments.neighbours > 0)
    return VecchiaGP(kernel, likelihood, {arguments.neighbours, arguments.prediction_neighbours}, mean);
  return GP(kernel, likelihood, mean);
}

}  // namespace krig::cli
