#include "krig/likelihood.hpp"

#include <fmt/core.h>

#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "model/likelihoods/families.hpp"
#include "model/likelihoods/observation_model.hpp"

namespace krig {
namespace {

Index checked_classes(Index classes) {
  if (classes == 0 || (classes >= 2 && classes <= detail::kMostClasses)) return classes;
  throw InvalidArgument(
      fmt::format("classes must be from 2 to {}, but is {}", detail::kMostClasses, classes));
}

}  // namespace

Likelihood::Likelihood(Kind kind, Value noise, Value degrees_of_freedom, Vector row_noise,
                       NoiseShape noise_shape)
    : kind_(kind),
      needs_row_noise_(row_noise.size() > 0 && !noise.is_given()),
      noise_(needs_row_noise_ ? fixed(row_noise.mean()) : std::move(noise)),
      degrees_of_freedom_(std::move(degrees_of_freedom)),
      row_noise_(std::move(row_noise)),
      noise_shape_(std::move(noise_shape)) {
  for (const double variance : noise_.numbers()) {
    if (std::isfinite(variance) && (variance > 0 || (variance == 0 && kind == Kind::gaussian))) continue;
    throw InvalidArgument(fmt::format("noise is a variance, so it must be finite and {} 0, but is {}",
                                      kind == Kind::gaussian ? "at least" : "above", variance));
  }
  if (degrees_of_freedom_.is_list()) throw InvalidArgument("degrees_of_freedom must be one number");
  for (const double degrees : degrees_of_freedom_.numbers()) {
    if (degrees > 2 && degrees <= 1e6) continue;
    throw InvalidArgument(
        fmt::format("degrees_of_freedom must be above 2 and at most 1e6, but is {}", degrees));
  }
  const Index columns = noise_shape_.weights.cols();
  detail::check_matrix("the noise shape's weights", noise_shape_.weights,
                       columns > 0 ? detail::kNoiseBumps : 0, columns);
  detail::check_matrix("the noise shape's lower", noise_shape_.lower, columns, 1);
  detail::check_matrix("the noise shape's upper", noise_shape_.upper, columns, 1);
  if ((noise_shape_.upper.array() < noise_shape_.lower.array()).any()) {
    throw InvalidArgument("the noise shape's upper is below its lower");
  }
}

NegativeBinomialLikelihood::NegativeBinomialLikelihood(Value dispersion)
    : Likelihood(Kind::negative_binomial, {}) {
  const auto is_in_range = [](double number) {
    return number >= detail::kLeastDispersion && number <= detail::kMostDispersion;
  };
  if (dispersion.is_list() || !std::ranges::all_of(dispersion.numbers(), is_in_range))
    throw InvalidArgument("dispersion must be one number from 1e-6 to 1e3");
  dispersion_ = std::move(dispersion);
}

SoftmaxLikelihood::SoftmaxLikelihood(Index classes) : Likelihood(Kind::softmax, {}) {
  classes_ = checked_classes(classes);
}

RobustMaxLikelihood::RobustMaxLikelihood(Index classes, double epsilon) : Likelihood(Kind::robust_max, {}) {
  if (!(epsilon > 0 && epsilon < 0.5))
    throw InvalidArgument(fmt::format("epsilon must lie between 0 and 0.5, but is {}", epsilon));
  classes_ = checked_classes(classes);
  epsilon_ = epsilon;
}

GaussianLikelihood GaussianLikelihood::per_row(const MatrixRef& noise, const Value& default_noise) {
  detail::check_variances("noise", noise, detail::kAnySize);
  if (noise.rows() == 0) throw InvalidArgument("noise has no rows");
  return {Kind::gaussian, fixed(default_noise), {}, noise};
}

}  // namespace krig
