#include "cli/model_choice.hpp"

#include <fmt/format.h>

#include "io/model_names.hpp"

namespace krig::cli {

// Flags that speak of noise or of units say that the target is a number.
detail::ClassRule choose_class_rule(const Arguments& arguments) {
  const bool is_open = !arguments.names_likelihood && arguments.noise.empty() &&
                       arguments.noise_column.empty() && arguments.transform == "none" &&
                       arguments.neighbours == 0;
  if (is_open) return detail::class_rule_for(std::nullopt);
  return detail::class_rule_for(detail::family_named(arguments.likelihood).make({}).kind());
}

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
  const bool takes_default_classes = !arguments.names_likelihood && !data.columns.classes.empty();
  return detail::family_named(takes_default_classes ? "softmax" : arguments.likelihood)
      .make(
          {.noise = arguments.fix_noise ? fixed(noise) : noise, .classes = std::ssize(data.columns.classes)});
}

Mean choose_mean(const Arguments& arguments, const detail::Dataset& data) {
  const Mean mean = detail::mean_named(arguments.mean);
  return arguments.exposure.empty() ? mean : mean.with_exposure(static_cast<int>(data.x.cols()) - 1);
}

GP choose_model(const Arguments& arguments, const Kernel& kernel, const detail::Dataset& data) {
  const Likelihood likelihood = choose_likelihood(arguments, data);
  const Mean mean = choose_mean(arguments, data);
  const bool is_variational = arguments.method == "variational";
  GP gp(kernel, likelihood, mean);
  if (arguments.inducing > 0 && (is_variational || !likelihood.is_gaussian())) {
    gp = VariationalGP(kernel, likelihood, arguments.inducing, mean);
  } else if (arguments.inducing > 0) {
    gp = SparseGP(kernel, likelihood, arguments.inducing, mean);
  } else if (arguments.neighbours > 0) {
    gp = VecchiaGP(kernel, likelihood, {arguments.neighbours, arguments.prediction_neighbours}, mean);
  } else if (!arguments.method.empty()) {
    gp = is_variational ? GP(VariationalGP(kernel, likelihood, mean)) : LaplaceGP(kernel, likelihood, mean);
  }
  return gp.with_transform(Transform::parse(arguments.transform));
}

}  // namespace krig::cli
