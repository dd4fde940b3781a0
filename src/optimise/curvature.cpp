#include "optimise/curvature.hpp"

#include "backend/select.hpp"
#include "core/checks.hpp"

namespace krig::detail {

Matrix inverse_root_curvature(const Differentiable& function, const Vector& point, const Vector& upper,
                              double least) {
  constexpr double kStep = 0.01;
  Vector centre(point.size());
  if (!std::isfinite(function(point, centre))) return {};
  Matrix hessian(point.size(), point.size());
  Vector gradient(point.size());
  for (Index i = 0; i < point.size(); ++i) {
    const double step = point(i) + kStep <= upper(i) ? kStep : -kStep;
    Vector moved = point;
    moved(i) += step;
    if (!std::isfinite(function(moved, gradient))) return {};
    hessian.col(i) = (gradient - centre) / step;
  }
  Matrix vectors = (hessian + hessian.transpose()) / 2;
  Vector values(point.size());
  cpu_backend(1).symmetric_eigen(view_of(vectors), view_of(values));
  for (Index i = 0; i < point.size(); ++i) vectors.col(i) /= std::sqrt(std::max(std::abs(values(i)), least));
  return vectors;
}

Minimum minimise_along(const Matrix& root, const Differentiable& function, const Vector& start,
                       const Vector& lower, const Vector& upper, MinimiserSettings settings) {
  Vector gradient(start.size());
  const double value = function(start, gradient);
  // The search's first step has length 1. This scale makes it Newton's, unless that moves a variable by
  // over 1.
  const Vector slope = root.transpose().lazyProduct(gradient);
  const double scale = slope.norm() / std::max(root.lazyProduct(slope).cwiseAbs().maxCoeff(), 1.0);
  const Matrix axes = scale * root;
  settings.gradient_tolerance *= scale;
  const Vector unbounded = Vector::Constant(start.size(), std::numeric_limits<double>::infinity());
  Lbfgsb search(Vector::Zero(start.size()), -unbounded, unbounded, settings);
  search.tell(value, scale * slope);
  while (!search.done()) {
    const Vector point = start + axes.lazyProduct(search.point());
    if ((point.array() < lower.array() || point.array() > upper.array()).any()) break;
    const double own = function(point, gradient);
    search.tell(own, axes.transpose().lazyProduct(gradient));
  }
  Minimum result = search.result();
  result.point = start + axes.lazyProduct(search.result().point);
  return result;
}

}  // namespace krig::detail
