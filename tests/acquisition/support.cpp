#include "support.hpp"

#include <cmath>
#include <numbers>

namespace krig::test {

Matrix unit_points(Index count, Index columns, unsigned seed) {
  return (uniform(count, columns, seed).array() + 1) / 2;
}

Box unit_box(Index columns) { return {Vector::Zero(columns), Vector::Ones(columns)}; }

Matrix unit_grid(Index count) { return Vector::LinSpaced(count, 0, 1); }

Vector ripples(const Matrix& x, double shift) {
  Vector y = Vector::Zero(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index k = 0; k < x.cols(); ++k) y(i) += std::sin(5 * x(i, k) + static_cast<double>(k) + shift);
  }
  return y;
}

Posterior rippled(Index rows, Index columns, const Options& options, double shift) {
  const Matrix x = unit_points(rows, columns, 1);
  return ExactGP(1.5 * matern({.lengthscale = 0.25}), GaussianLikelihood(0.02), Mean::constant(0.25))
      .condition(x, ripples(x, shift), options);
}

double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

double textbook_improvement(double mean, double variance, double best) {
  const double z = (mean - best) / std::sqrt(variance);
  return std::sqrt(variance) * (z * normal_cdf(z) + std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi));
}

Matrix numerical_gradient(const std::function<Vector(const Matrix&)>& values, const Matrix& x, Index q,
                          double step) {
  Matrix gradient(x.rows(), x.cols());
  for (Index member = 0; member < q; ++member) {
    for (Index k = 0; k < x.cols(); ++k) {
      Matrix shift = Matrix::Zero(x.rows(), x.cols());
      for (Index i = member; i < x.rows(); i += q) shift(i, k) = step;
      const Vector change = values(x + shift) - values(x - shift);
      for (Index i = member; i < x.rows(); i += q) gradient(i, k) = change(i / q) / (2 * step);
    }
  }
  return gradient;
}

double relative_error(const Matrix& actual, const Matrix& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols() || !actual.allFinite())
    return HUGE_VAL;
  return (actual - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
}

std::vector<NamedAcquisition> every_acquisition(const Posterior& posterior, const Box& box, Goal goal,
                                                const Matrix& pending, std::uint64_t seed) {
  return {{"ei", log_expected_improvement(posterior, box,
                                          {.goal = goal, .pending = pending, .samples = 32, .seed = seed})},
          {"ucb", upper_confidence_bound(posterior, box, {.goal = goal, .pending = pending, .seed = seed})},
          {"kg", knowledge_gradient(posterior, box,
                                    {.goal = goal, .pending = pending, .samples = 6, .seed = seed})},
          {"variance", variance_reduction(posterior, box, {.pending = pending, .seed = seed})},
          {"thompson", thompson_sampling(posterior, box,
                                         {.goal = goal, .pending = pending, .features = 64, .seed = seed})}};
}

}  // namespace krig::test
