#pragma once

// All that differs from one Likelihood::Kind to another. Each kind is one class, listed in family.cpp.

#include <optional>
#include <span>
#include <string_view>

#include "krig/export.hpp"
#include "krig/likelihood.hpp"
#include "model/parameter_block.hpp"

namespace krig::detail {

// The latent values at one row: one, or one for each class.
using Latents = std::span<const double>;

// The parameters of p(y | f) at one row.
struct RowParameters {
  double noise = 0;
  double own = 0;             // The family's own parameter, if it has just one
  double log_normaliser = 0;  // LikelihoodFamily::log_normaliser(own), computed once
  double epsilon = 0;         // Of robust-max
};

// Where log p(y | f) bends in f, and over what width.
struct Bend {
  double centre;
  double width;
};

// A new observation whose latent value is N(mean, variance).
struct Predicted {
  RowParameters row;
  double mean = 0;
  double variance = 0;
};

// Where the latent function lies, and how far it moves.
struct LatentScale {
  double centre = 0;
  double deviation = 0;
};

// The fields of a Likelihood, as a file or the command gives them.
struct LikelihoodParts {
  Value noise{};
  Value degrees_of_freedom{};
  NoiseShape noise_shape{};
  Value dispersion{};
  Index classes = 0;
  std::optional<double> epsilon{};
};

// What a family's first guess may use.
struct LikelihoodGuess {
  Value noise;          // Already guessed
  bool replaces_given;  // Fixed values always stay
  const MatrixRef& x;
  int index_column;  // −1 if there is none
  double largest_target;
};

class LikelihoodFamily {
 public:
  virtual ~LikelihoodFamily() = default;

  // In model files and on the command line.
  virtual std::string_view name() const = 0;
  virtual Likelihood make(LikelihoodParts parts) const = 0;

  // Targets. Labels and counts are discrete, and have neither noise nor units.
  virtual bool is_discrete() const { return false; }
  virtual bool is_valid_target(double y) const { return std::isfinite(y); }
  virtual std::string_view valid_targets() const { return "a target must be finite"; }
  // E[y | f].
  virtual double inverse_link(double f) const { return f; }

  // The size of the latent function. latent_targets() gives the value that each target suggests, if one
  // target can; latent_scale() takes those, or else the targets.
  virtual std::optional<Vector> latent_targets(const MatrixRef& y) const { return Vector(y); }
  virtual LatentScale latent_scale(const Vector& latent) const = 0;
  // Of the default prior on the logarithm of the kernel's variance.
  virtual double variance_prior_deviation(bool /*asks_variational*/) const { return 2.5; }

  // Its own parameters, which follow the noise. Without a name it has none.
  virtual std::string_view own_name() const { return ""; }
  virtual Value own_value(const Likelihood& /*given*/) const { return {}; }
  virtual Axis own_axis(Size /*columns*/) const { return {}; }
  virtual Likelihood with_values(const Likelihood& /*given*/, Value noise, const Value& /*own*/) const {
    return make({std::move(noise)});
  }
  virtual Likelihood first_guess(const Likelihood& /*given*/, const LikelihoodGuess& guess) const {
    return make({guess.noise});
  }

  // log p(y | f), and its gradient by f.
  virtual double log_normaliser(double /*own*/) const { return 0; }
  virtual double log_density(double y, Latents f, const RowParameters& row) const = 0;
  virtual void gradient(double y, Latents f, const RowParameters& row, std::span<double> by_f) const = 0;
  // P(Y ≤ y | f).
  virtual double cdf(double y, Latents f, const RowParameters& row) const = 0;

  // For variational inference: E log p(y | f) for independent normal latent values, and its gradients by
  // their means and variances. The default, in expectations.cpp, integrates over one value, around bend().
  virtual double expected_log_density(double y, Latents means, Latents variances, const RowParameters& row,
                                      std::span<double> by_means, std::span<double> by_variances) const;
  virtual Bend bend(double /*y*/, const RowParameters& /*row*/) const {
    return {0, std::numeric_limits<double>::infinity()};
  }
  // Its derivatives by the noise and by the own parameter.
  std::pair<double, double> expected_by_parameters(double y, double mean, double variance,
                                                   const RowParameters& row) const;

  // For Laplace's approximation: the Fisher information W, and d log W / df. If log p is concave in f, W is
  // −∂² log p / ∂f²; if not, W must not depend on f.
  virtual bool suits_laplace() const { return true; }
  virtual bool is_log_concave() const { return true; }
  virtual double information(double f, const RowParameters& row) const = 0;
  virtual double information_log_slope(double /*f*/) const { return 0; }
  // The derivatives of log p − ½ variance × W, by the noise and by the own parameter.
  virtual std::pair<double, double> by_parameters(double /*y*/, double /*f*/, double /*variance*/,
                                                  const RowParameters& /*row*/) const {
    return {0, 0};
  }

  // The predictive distribution. The defaults, in quadrature.cpp, integrate over f numerically.
  virtual double predictive_mean(const Predicted& at) const = 0;
  virtual double predictive_variance(const Predicted& at) const = 0;
  virtual double predictive_log_density(double y, const Predicted& at) const;
  virtual double predictive_cdf(double y, const Predicted& at) const;
  virtual double predictive_quantile(double probability, const Predicted& at) const = 0;
  // For labels: the probability of each class.
  virtual void class_probabilities(Latents /*means*/, Latents /*variances*/, const RowParameters& /*row*/,
                                   std::span<double> /*probabilities*/) const {}
  // Near the f at which p(y | f) changes fastest, for those integrals.
  virtual double latent_near(double y) const { return y; }
};

// These throw Unsupported for a kind or a name that is not listed.
KRIG_API const LikelihoodFamily& family_of(Likelihood::Kind kind);
KRIG_API const LikelihoodFamily& family_named(std::string_view name);
inline const LikelihoodFamily& family_of(const Likelihood& likelihood) {
  return family_of(likelihood.kind());
}

// Whether every parameter is given.
bool is_complete(const Likelihood& likelihood);
inline constexpr Index kMostClasses = 1000;
// How many classes its labels have; 0 unless they are labels.
inline Index class_count(const Likelihood& likelihood) {
  return likelihood.kind() == Likelihood::Kind::bernoulli ? 2 : likelihood.classes();
}
// Throws InvalidArgument unless y is rows × 1, finite, and valid for the likelihood.
void check_targets(const Likelihood& likelihood, std::string_view name, const MatrixRef& y, Size rows);

}  // namespace krig::detail
