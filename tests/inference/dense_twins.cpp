#include "inference/dense_twins.hpp"

#include <Eigen/Cholesky>
#include <numbers>

namespace krig::test {
namespace {

Matrix inverse_of(const Matrix& a) {
  return Eigen::LLT<Matrix>(a).solve(Matrix::Identity(a.rows(), a.rows()));
}

double log_determinant_of(const Matrix& a) {
  return 2 * Eigen::LLT<Matrix>(a).matrixLLT().diagonal().array().log().sum();
}

double log_normal_density(const Vector& y, const Matrix& covariance) {
  return -0.5 * (y.dot(inverse_of(covariance) * y) + log_determinant_of(covariance) +
                 static_cast<double>(y.size()) * std::log(2 * std::numbers::pi));
}

// mean(x) = K(x, support) weights, and covariance(x) = K(x, x) − K(x, support) M K(support, x).
TwinPosterior twin_from(double log_evidence, const PlainKernel& k, const Matrix& support,
                        const Vector& weights, const Matrix& m) {
  return {log_evidence, [=](const Matrix& x) { return Vector(k(x, support) * weights); },
          [=](const Matrix& x) { return Matrix(k(x, x) - k(x, support) * Matrix(m * k(support, x))); }};
}

}  // namespace

Matrix PlainKernel::operator()(const Matrix& a, const Matrix& b) const {
  Matrix result(a.rows(), b.rows());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < b.rows(); ++j) {
      double square = 0;
      for (Index k = 0; k < a.cols(); ++k) square += std::pow((a(i, k) - b(j, k)) / lengthscales(k), 2);
      const double r = std::sqrt(5.0) * std::abs(a(i, 0) - b(j, 0)) / lengthscales(0);
      const double s = std::sqrt(3.0) * std::abs(a(i, 0) - b(j, 0)) / lengthscales.tail(1)(0);
      result(i, j) =
          variance * (is_series ? (1 + r + r * r / 3) * (1 + s) * std::exp(-r - s) : std::exp(-square / 2));
    }
  }
  return result;
}

TwinPosterior exact_twin(const PlainKernel& k, const Matrix& x, const Vector& y, const Vector& noise) {
  const Matrix a = k(x, x) + Matrix(noise.asDiagonal());
  return twin_from(log_normal_density(y, a), k, x, inverse_of(a) * y, inverse_of(a));
}

TwinPosterior sparse_twin(const PlainKernel& k, const Matrix& x, const Vector& y, double noise,
                          const Matrix& z) {
  const Matrix projected = k(x, z) * Matrix(inverse_of(k(z, z)) * k(z, x));
  const double bound = log_normal_density(y, projected + noise * Matrix::Identity(x.rows(), x.rows())) -
                       (k(x, x) - projected).trace() / (2 * noise);
  const Matrix sigma = inverse_of(k(z, z) + Matrix(k(z, x) * k(x, z)) / noise);
  return twin_from(bound, k, z, sigma * Vector(k(z, x) * y) / noise, inverse_of(k(z, z)) - sigma);
}

PlainLikelihood plain_poisson() {
  return {[](double y, double f) { return y * f - std::exp(f) - std::lgamma(y + 1); },
          [](double y, double f) { return y - std::exp(f); }, [](double f) { return std::exp(f); }};
}

PlainLikelihood plain_bernoulli() {
  const auto chance = [](double f) { return 1 / (1 + std::exp(-f)); };
  return {[=](double y, double f) { return std::log(chance(y == 1 ? f : -f)); },
          [=](double y, double f) { return y - chance(f); },
          [=](double f) { return chance(f) * chance(-f); }};
}

PlainLikelihood plain_student_t(double noise, double degrees) {
  const double peak = std::tgamma((degrees + 1) / 2) / std::tgamma(degrees / 2) /
                      std::sqrt(degrees * std::numbers::pi * noise);
  return {[=](double y, double f) {
            return std::log(peak * std::pow(1 + (y - f) * (y - f) / (degrees * noise), -(degrees + 1) / 2));
          },
          [=](double y, double f) { return (degrees + 1) * (y - f) / (degrees * noise + (y - f) * (y - f)); },
          [=](double /*f*/) { return (degrees + 1) / (degrees + 3) / noise; }};
}

// The mode f = K α is found by damped Fisher scoring.
TwinPosterior laplace_twin(const PlainKernel& k, const Matrix& x, const Vector& y,
                           const PlainLikelihood& likelihood) {
  const Matrix prior = k(x, x);
  Vector alpha = Vector::Zero(y.size());
  while (true) {
    const Vector f = prior * alpha;
    Vector slope(y.size());
    Matrix a = prior;  // K + W⁻¹
    double log_evidence = -0.5 * alpha.dot(f);
    for (Index i = 0; i < y.size(); ++i) {
      const double w = likelihood.information(f(i));
      slope(i) = (likelihood.slope(y(i), f(i)) - alpha(i)) / w;
      a(i, i) += 1 / w;
      log_evidence += likelihood.log_density(y(i), f(i)) - 0.5 * std::log(w);
    }
    const Vector step = inverse_of(a) * slope;
    if (!(step.norm() > 1e-12))
      return twin_from(log_evidence - 0.5 * log_determinant_of(a), k, x, alpha, inverse_of(a));
    alpha += 0.6 * step;
  }
}

// In u = L⁻¹f, by damped natural-gradient steps. The expected curvature comes from the slope by Stein's
// lemma.
TwinPosterior variational_twin(const PlainKernel& k, const Matrix& x, const Vector& y,
                               const PlainLikelihood& likelihood) {
  constexpr double kStep = 0.3;
  const Index n = y.size();
  const Matrix root = Eigen::LLT<Matrix>(k(x, x)).matrixL();
  const Matrix identity = Matrix::Identity(n, n);
  Vector u = Vector::Zero(n);
  Vector curvatures = Vector::Ones(n);
  while (true) {
    const Matrix spread =
        inverse_of(identity + Matrix(root.transpose() * Matrix(curvatures.asDiagonal() * root)));
    const Vector means = root * u;
    const Vector deviations = Matrix(root * spread).cwiseProduct(root).rowwise().sum().cwiseSqrt();
    double bound = 0;
    Vector slopes = Vector::Zero(n);
    Vector change = -curvatures;
    for (Index i = 0; i < n; ++i) {
      for (int node = -30; node <= 30; ++node) {
        const double z = node * kStep;
        const double weight = kStep * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
        const double f = means(i) + z * deviations(i);
        const double slope = weight * likelihood.slope(y(i), f);
        bound += weight * likelihood.log_density(y(i), f);
        slopes(i) += slope;
        change(i) -= slope * z / deviations(i);
      }
    }
    const Vector step = spread * Vector(root.transpose() * slopes - u);
    if (!(step.norm() + change.norm() > 1e-11)) {
      bound -= (u.squaredNorm() + spread.trace() - static_cast<double>(n) - log_determinant_of(spread)) / 2;
      const Matrix back = inverse_of(k(x, x)) * root;
      return twin_from(bound, k, x, back * u, back * Matrix(Matrix(identity - spread) * back.transpose()));
    }
    u += 0.7 * step;
    curvatures += 0.7 * change;
  }
}

}  // namespace krig::test
