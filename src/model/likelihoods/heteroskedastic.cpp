#include "model/likelihoods/gaussian.hpp"
#include "model/likelihoods/observation_model.hpp"

namespace krig::detail {
namespace {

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
      shape = {guess.x.colwise().minCoeff(), guess.x.colwise().maxCoeff(),
               Matrix::Zero(kNoiseBumps, guess.x.cols())};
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
