#pragma once

// Posteriors by textbook formulas, which use nothing of the library. The prior has a mean of 0.

#include <functional>

#include "krig/matrix.hpp"

namespace krig::test {

struct TwinPosterior {
  double log_evidence;
  std::function<Vector(const Matrix& x)> mean;
  std::function<Matrix(const Matrix& x)> covariance;
};

// variance × exp(−½ Σ (Δ_k / lengthscale_k)²), or for a series a Matérn-5/2 times a Matérn-3/2, both of the
// first column.
struct PlainKernel {
  Matrix operator()(const Matrix& a, const Matrix& b) const;

  double variance;
  Vector lengthscales;
  bool is_series = false;
};

TwinPosterior exact_twin(const PlainKernel& k, const Matrix& x, const Vector& y, const Vector& noise);
// Titsias's bound, with inducing points z.
TwinPosterior sparse_twin(const PlainKernel& k, const Matrix& x, const Vector& y, double noise,
                          const Matrix& z);

struct PlainLikelihood {
  std::function<double(double y, double f)> log_density;
  std::function<double(double y, double f)> slope;
  std::function<double(double f)> information;
};
PlainLikelihood plain_poisson();
PlainLikelihood plain_bernoulli();
PlainLikelihood plain_student_t(double noise, double degrees);
// Laplace's approximation, with the Fisher information as the curvature.
TwinPosterior laplace_twin(const PlainKernel& k, const Matrix& x, const Vector& y,
                           const PlainLikelihood& likelihood);
// The Gaussian that maximises the evidence lower bound.
TwinPosterior variational_twin(const PlainKernel& k, const Matrix& x, const Vector& y,
                               const PlainLikelihood& likelihood);

}  // namespace krig::test
