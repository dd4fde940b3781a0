#include "optimise/adam.hpp"

#include "core/statistics.hpp"

namespace krig::detail {

Minimum minimise_by_adam(const Differentiable& function, const Vector& start, const Vector& lower,
                         const Vector& upper, const MinimiserSettings& settings) {
  constexpr double kStep = 0.03;
  constexpr double kMomentum = 0.9;
  constexpr double kMemory = 0.99;
  const int steps = settings.max_evaluations;
  Minimum result{start, std::numeric_limits<double>::infinity(), steps};
  Vector point = start;
  Vector gradient(start.size());
  Vector mean = Vector::Zero(start.size());
  Vector square = mean;
  Vector values(steps);
  Index taken = 0;
  for (int step = 0; step < steps; ++step) {
    const double value = function(point, gradient);
    if (!std::isfinite(value)) {
      point = (point + result.point) / 2;
      continue;
    }
    result.point = point;
    values(taken++) = result.value = value;
    mean += (1 - kMomentum) * (gradient - mean);
    square += (1 - kMemory) * (gradient.cwiseAbs2() - square);
    const double length = kStep * std::min(1.0, 2.0 * (steps - step) / steps) *
                          std::sqrt(1 - std::pow(kMemory, taken)) / (1 - std::pow(kMomentum, taken));
    point.array() -= length * mean.array() / (square.array().sqrt() + 1e-12);
    point = point.cwiseMax(lower).cwiseMin(upper);
  }
  constexpr Index kLeastValues = 10;
  constexpr double kLargestFall = 0.01;
  if (const Index count = taken / 8; count >= kLeastValues) {
    const Vector last = values.segment(taken - count, count);
    const Vector before = values.segment(taken - 2 * count, count);
    result.value = last.mean();
    result.converged = before.mean() - last.mean() <=
                       kLargestFall + 3 * spread_of(last) * std::sqrt(2.0 / static_cast<double>(count));
  }
  return result;
}

}  // namespace krig::detail
