#include "fit/sampling.hpp"

#include "fit/scorer.hpp"
#include "optimise/nuts.hpp"

namespace krig::detail {
namespace {

constexpr int kChains = 4;
constexpr int kWarmUpDraws = 64;
constexpr int kLeastDraws = 128;

// The deviation along each axis, from the curvature at the mode. No axis counts as wider than the default
// priors.
Vector scales_at(const Differentiable& log_density, const Vector& mode, const Vector& lower,
                 const Vector& upper) {
  constexpr double kStep = 0.01;
  constexpr double kWidest = 2;
  Vector centre;
  Vector gradient;
  log_density(mode, centre);
  return Vector::NullaryExpr(mode.size(), [&](Index i) {
    const double room = (upper(i) - lower(i)) / 4;
    const double step = std::min(kStep, room) * (mode(i) + kStep <= upper(i) ? 1 : -1);
    if (step == 0) return 0.0;
    const bool is_finite = std::isfinite(log_density(mode + step * Vector::Unit(mode.size(), i), gradient));
    // Against a wall it is the slope that confines.
    const double curvature =
        is_finite ? std::abs((gradient(i) - centre(i)) / step) + centre(i) * centre(i) : 1 / (kStep * kStep);
    return std::min({1 / std::sqrt(curvature), kWidest, room});
  });
}

}  // namespace

HyperparameterDraws sample_hyperparameters(const SearchTask& task, const Vector& mode, const Options& options,
                                           std::vector<std::string>& warnings) {
  const ParameterSpace& space = task.space;
  const Index count = task.fit_options.hyperparameter_samples;
  std::vector<std::unique_ptr<Scorer>> scorers(kChains);
  for (auto& scorer : scorers) scorer = std::make_unique<Scorer>(task);
  const auto density_of = [&](Size chain) -> Differentiable {
    return [&space, &scorer = *scorers[chain]](const Vector& point, Vector& gradient) {
      const double score = scorer.score(point, gradient);
      return score == kNoScore ? score : score + space.log_jacobian(point, gradient);
    };
  };
  const Vector centre = space.point_of(mode);
  const ChainSettings settings{space.lower(), space.upper(),
                               scales_at(density_of(0), centre, space.lower(), space.upper()), kWarmUpDraws,
                               std::max(kLeastDraws, static_cast<int>(count))};
  std::vector<Matrix> chains(kChains);
  report(options.progress, {"sampling hyperparameters"});
  scorers.front()->backend().for_each(kChains, [&](Size chain) {
    Random random(mixed_bits(options.seed + 1) + chain);
    const Differentiable log_density = density_of(chain);
    const Vector start = (centre + settings.scales.cwiseProduct(random.normal(centre.size(), 1)))
                             .cwiseMax(settings.lower)
                             .cwiseMin(settings.upper);
    Vector unused;
    chains[chain] = sample_chain(log_density, std::isfinite(log_density(start, unused)) ? start : centre,
                                 settings, random);
  });

  const auto [r_hat, effective] = diagnose_chains(chains);
  constexpr double kLargestRHat = 1.1;
  constexpr Index kEnoughEffective = 20;
  if (r_hat > kLargestRHat || effective < static_cast<double>(std::min(count, kEnoughEffective))) {
    warnings.push_back(fmt::format(
        "the chains of the hyperparameters mixed poorly (R-hat {:.2f}, {:.0f} effective draws), "
        "so intervals may be too narrow; raise hyperparameter_samples (--hyperparameter-samples {}), "
        "or give narrower priors",
        r_hat, effective, 4 * settings.draws));
  }
  HyperparameterDraws draws{Matrix(mode.size(), count),
                            Vector::Constant(count, 1 / static_cast<double>(count)), r_hat, effective};
  Vector values;
  for (Index k = 0; k < count; ++k) {
    const Index place = (2 * k + 1) * kChains * settings.draws / (2 * count);
    space.write_values(chains[place / settings.draws].col(place % settings.draws), values);
    draws.values.col(k) = values;
  }
  return draws;
}

}  // namespace krig::detail
