#include "fit/periodogram.hpp"

#include <algorithm>
#include <numbers>

#include "core/statistics.hpp"

namespace krig::detail {
namespace {

// Frequencies are in cycles over the range of x.
constexpr double kLowestFrequency = 1.5;
constexpr double kMostCycles = 8000;
constexpr double kFrequencyStep = 0.25;
constexpr double kTurn = 2 * std::numbers::pi;

}  // namespace

double spacing_of(const MatrixRef& values) {
  std::vector<double> sorted(values.data(), values.data() + values.rows());
  std::ranges::sort(sorted);
  const Index count = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
  if (count < 2) return 0;
  return median_of(Vector::Map(sorted.data() + 1, count - 1) - Vector::Map(sorted.data(), count - 1));
}

Periodogram::Periodogram(const MatrixRef& x, const MatrixRef& y, double spacing)
    : range_(x.maxCoeff() > x.minCoeff() ? x.maxCoeff() - x.minCoeff() : 1),
      x_((x.array() - x.minCoeff()) / range_),
      y_(y.array() - y.mean()),
      nyquist_frequency_(
          std::clamp(spacing > 0 ? range_ / (2 * spacing) : 0, 2 * kLowestFrequency, kMostCycles)),
      highest_frequency_(unaliased_frequency()) {
  if (const double norm = y_.stableNorm(); norm > 0) y_ /= norm;
  Matrix parabola = Matrix::Ones(x_.size(), 3);
  parabola.col(1) = x_;
  parabola.col(2) = x_.array().square();
  remove(std::move(parabola));
  has_trend_ = y_.squaredNorm() < 0.5;
}

// Irregular samples show periods far below their usual gap. The search can go on to half the first frequency
// at which nearly all of them have one phase.
double Periodogram::unaliased_frequency() const {
  constexpr double kFarthestPastNyquist = 200;
  constexpr double kAliasedPower = 0.7;
  constexpr Index kLeastRows = 20;
  constexpr Index kBlock = 256;
  const Index n = x_.size();
  const double limit = std::min(kFarthestPastNyquist * nyquist_frequency_, kMostCycles);
  if (n < kLeastRows || limit <= nyquist_frequency_) return nyquist_frequency_;
  const Vector evenly = Vector::Constant(n, 1 / static_cast<double>(n));
  for (Index done = 0;; done += kBlock) {
    const double first = nyquist_frequency_ + kFrequencyStep * static_cast<double>(done);
    if (first > 2 * limit) return limit;
    const Vector window = power(evenly, first, kFrequencyStep, kBlock);
    const Index alias =
        std::ranges::find_if(window, [](double own) { return own > kAliasedPower; }) - window.begin();
    if (alias < kBlock)
      return std::max(nyquist_frequency_, (first + kFrequencyStep * static_cast<double>(alias)) / 2);
  }
}

void Periodogram::remove(Matrix basis) {
  orthonormalise(basis);
  for (Index j = 0; j < basis.cols(); ++j) y_ -= basis.col(j).dot(y_) * basis.col(j);
}

Vector Periodogram::power(const Vector& y, double first, double step, Index count) const {
  Vector real = y.array() * (kTurn * first * x_.array()).cos();
  Vector imaginary = y.array() * (kTurn * first * x_.array()).sin();
  const Vector cosine = (kTurn * step * x_.array()).cos();
  const Vector sine = (kTurn * step * x_.array()).sin();
  Vector next(real.size());
  Vector result(count);
  for (double& entry : result) {
    entry = std::pow(real.sum(), 2) + std::pow(imaginary.sum(), 2);
    next = real.cwiseProduct(cosine) - imaginary.cwiseProduct(sine);
    imaginary = real.cwiseProduct(sine) + imaginary.cwiseProduct(cosine);
    real.swap(next);
  }
  return result;
}

// With the peak removed from y: whether another harmonic of a half or a third of it stands above the noise.
double Periodogram::fundamental_of(double frequency, double peak_power) const {
  double best = frequency;
  double best_power = std::max(0.03 * peak_power, 6 * y_.squaredNorm());
  for (const int order : {2, 3}) {
    const double base = frequency / order;
    const double own = power(y_, base, base, order + 1).maxCoeff();
    if (base < kLowestFrequency || own <= best_power) continue;
    best = base;
    best_power = own;
  }
  return best;
}

Period Periodogram::next_period(const PeriodRequest& request) {
  // The bounds as frequencies. They replace the usual ends.
  const Bounds& bounds = request.bounds;
  const double slowest = bounds.upper > 0 ? range_ / bounds.upper : 0;
  const double fastest = bounds.lower > 0 ? range_ / bounds.lower : std::numeric_limits<double>::infinity();
  const double low = slowest > 0 ? slowest : std::min(kLowestFrequency, fastest / 2);
  const double high = std::clamp(std::isfinite(fastest) ? fastest : std::max(highest_frequency_, 2 * low),
                                 low, low + kMostCycles);

  const auto peak = [&](double first, double step, double last) {
    Vector scores = power(y_, first, step, std::lround((last - first) / step) + 1);
    const auto frequency_at = [&](Index i) { return first + step * static_cast<double>(i); };
    // A wave of power P raises the log likelihood by about P / yᵀy.
    for (Index i = 0; request.prior != nullptr && i < scores.size(); ++i)
      scores(i) += y_.squaredNorm() * request.prior->log_density(range_ / frequency_at(i));
    // Noise has more chances of a high peak among the many frequencies past the usual gap's.
    for (Index i = 0; !std::isfinite(fastest) && i < scores.size(); ++i)
      scores(i) -= 2 * y_.squaredNorm() * std::log(std::max(frequency_at(i) / nyquist_frequency_, 1.0));
    return frequency_at(std::max_element(scores.begin(), scores.end()) - scores.begin());
  };
  const double rough = peak(low, kFrequencyStep, high);
  const double reach = std::min(kFrequencyStep, rough / 2);
  const double frequency =
      std::max(std::min(peak(rough - reach, reach / 32, rough + reach), fastest), slowest);
  const double peak_power = power(y_, frequency, 0, 1)(0);
  Matrix wave(x_.size(), 2);
  wave.col(0) = (kTurn * frequency * x_.array()).cos();
  wave.col(1) = (kTurn * frequency * x_.array()).sin();
  remove(std::move(wave));
  const double fundamental = fundamental_of(frequency, peak_power);
  return {range_ / frequency, range_ / (fundamental >= slowest ? fundamental : frequency)};
}

}  // namespace krig::detail
