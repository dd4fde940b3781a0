#include "model/likelihoods/gaussian.hpp"
#include "model/likelihoods/observation_model.hpp"

namespace krig::detail {
namespace {

// The range that the bumps cover. If a few far rows would leave the rest under half of them, it is that of
// the rows within Tukey's outer fences; the far ones then take the noise of the nearest end.
Bounds bump_range(Vector values) {
  std::sort(values.begin(), values.end());
  const Index last = values.size() - 1;
  const double first_quartile = values(last / 4);
  const double third_quartile = values(last - last / 4);
  const double reach = 3 * (third_quartile - first_quartile);
  const Bounds fenced{*std::lower_bound(values.begin(), values.end(), first_quartile - reach),
                      *(std::upper_bound(values.begin(), values.end(), third_quartile + reach) - 1)};
  const bool has_far_rows = reach > 0 && 2 * (fenced.upper - fenced.lower) < values(last) - values(0);
  return has_far_rows ? fenced : Bounds{values(0), values(last)};
}

// Gaussian noise that varies with the inputs. Its own parameters are the weights of the noise shape.
class HeteroskedasticFamily final : public GaussianFamily {
 public:
  std::string_view name() const override { return "heteroskedastic"; }
  Likelihood make(LikelihoodParts parts) const override {
    return HeteroskedasticLikelihood(std::move(parts.noise), std::move(parts.noise_shape));
  }

  std::string_view own_name() const override { return "noise_shape"; }
  Value own_value(const Likelihood& given) const override {
    const Matrix& weights = given.noise_shape().weights;
    if (weights.size() == 0) return {};
    return std::vector(weights.data(), weights.data() + weights.size());
  }
  // Without their prior the bumps would close in on single rows.
  Axis own_axis(Size columns) const override {
    return {.is_log = false,
            .unit = 2,
            .box = {-12, 12},
            .prior_deviation = 2 / std::sqrt(static_cast<double>(columns)),
            .always_has_prior = true};
  }
  Likelihood with_values(const Likelihood& given, Value noise, const Value& own) const override {
    NoiseShape shape = given.noise_shape();
    std::ranges::copy(own.numbers(), shape.weights.data());
    return HeteroskedasticLikelihood(std::move(noise), std::move(shape));
  }
  Likelihood first_guess(const Likelihood& given, const LikelihoodGuess& guess) const override {
    NoiseShape shape = given.noise_shape();
    if (shape.weights.size() == 0) {
      const Index columns = guess.x.cols();
      shape = {Vector(columns), Vector(columns), Matrix::Zero(kNoiseBumps, columns)};
      for (Index column = 0; column < columns; ++column) {
        const Bounds range = bump_range(guess.x.col(column));
        shape.lower(column) = range.lower;
        shape.upper(column) = range.upper;
      }
      if (guess.index_column >= 0) shape.upper(guess.index_column) = shape.lower(guess.index_column);
    }
    if (guess.replaces_given) shape.weights.setZero();
    return HeteroskedasticLikelihood(guess.noise, shape);
  }
};

}  // namespace

const LikelihoodFamily& heteroskedastic_family() {
  static const auto* const family = new HeteroskedasticFamily;  // Never destroyed: static objects may use it
  return *family;
}

}  // namespace krig::detail
