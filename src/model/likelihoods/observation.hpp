#pragma once

#include <vector>

#include "krig/likelihood.hpp"

namespace krig::detail {

// p(y | f) for one row, under a likelihood that is not Gaussian.
class Observation {
 public:
  Observation(Likelihood::Kind kind, double noise, double degrees_of_freedom);

  Likelihood::Kind kind() const { return kind_; }
  double noise() const { return noise_; }
  double degrees() const { return degrees_; }
  Observation with_noise(double noise) const {
    Observation other = *this;
    other.noise_ = noise;
    return other;
  }

  double log_density(double y, double f) const;
  double slope(double y, double f) const;
  // The Fisher information W, which is −∂² log p / ∂f² for labels and counts, and d log W / df.
  double information(double f) const;
  double information_log_slope(double f) const;
  // P(Y ≤ y | f).
  double cdf(double y, double f) const;

  // For Student-t: the derivatives of log p − ½ variance × W.
  double by_noise(double y, double f, double variance) const;
  double by_degrees(double y, double f, double variance) const;

 private:
  Likelihood::Kind kind_;
  double noise_;
  double degrees_;
  double log_normaliser_ = 0;
};

// A new observation whose latent value is N(mean, variance), under any likelihood.
class PredictedObservation {
 public:
  PredictedObservation(const Observation& observation, double mean, double variance)
      : observation_(observation), mean_(mean), variance_(variance) {}

  double mean() const;
  double variance() const;
  double log_density(double y) const;
  double quantile(double probability) const;
  // Whether y lies in the central interval of each level.
  std::vector<bool> is_covered(double y, const std::vector<double>& levels) const;

 private:
  bool is_gaussian() const;
  bool is_discrete() const;
  double cdf(double y) const;
  // log ∫ exp(log_integrand(f)) N(f) df, for an integrand that changes fastest where f predicts y.
  template <class F>
  double log_expectation(double y, F log_integrand) const;

  Observation observation_;
  double mean_;
  double variance_;
};

}  // namespace krig::detail
