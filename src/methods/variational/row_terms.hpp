#pragma once

#include "model/problem.hpp"

namespace krig::detail {

// Some rows' observations, at the model's present parameters.
struct ObservedRows {
  // All the problem's rows, or some, for which only its x, y and per-row noise need be up to date.
  explicit ObservedRows(const Problem& problem);
  ObservedRows(const Problem& problem, std::span<const Index> rows, const Matrix& x);

  // The expected log likelihood under q, and its derivatives.
  struct Expectation {
    double value;
    Matrix slopes;      // By the means, n × latents
    Matrix curvatures;  // −2 × those by the variances
  };
  // f: n × latents, without the prior mean.
  Expectation expect(const Matrix& f, const Vector& variances) const;
  // Sets by_noise, by_likelihood and by_mean, each times `scale`.
  void differentiate(const Matrix& f, const Vector& variances, const Matrix& slopes, double scale,
                     Evidence& out) const;

  // Sites to start from, as precisions and as λ × the f that each row suggests.
  std::pair<Vector, Matrix> first_sites(const Vector& prior_variances) const;
  // How many times the noise the targets spread, if the likelihood is heavy-tailed; and otherwise 1.
  double width_over_noise() const;

  const Problem& problem;
  Vector y;
  Vector noise;
  Vector prior_means;

 private:
  RowParameters row(Index i, RowParameters shared) const {
    shared.noise = noise(i);
    return shared;
  }
  void for_each_block(const std::function<void(Index first, Index end)>& visit) const;
};

}  // namespace krig::detail
