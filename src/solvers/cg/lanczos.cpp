#include "solvers/cg/lanczos.hpp"

#include <fmt/core.h>

#include <utility>

#include "backend/matrices.hpp"
#include "backend/select.hpp"
#include "core/checks.hpp"
#include "krig/errors.hpp"
#include "solvers/row_split.hpp"

namespace krig::detail {
namespace {

// The three-term recurrence, on every column at once. A column whose space is exhausted becomes 0.
class LanczosRecurrence {
 public:
  LanczosRecurrence(const Operator& a, const View& v)
      : matrices(v.cols),
        a_(a),
        rows_(a.backend(), a.size()),
        previous_(filled(a.backend(), Real::f64, v.rows, v.cols, 0)),
        current_(cloned(a.backend(), v)),
        beta_(rows_.column_dots({{v, v}}).cwiseSqrt()) {
    norms = beta_;
    normalise();
  }

  // out = keep × out + the basis vectors, each times its factor.
  void add_basis(const Vector& factors, double keep, const View& out) const {
    add_scaled_columns(a_.backend(), current_, factors, keep, out);
  }

  void step() {
    DeviceMatrix next = a_.times(current_);
    add_scaled_columns(a_.backend(), previous_, -beta_, 1, next);
    const Vector alpha = rows_.column_dots({{next, current_}});
    add_scaled_columns(a_.backend(), current_, -alpha, 1, next);
    beta_ = rows_.column_dots({{next, next}}).cwiseSqrt();
    check_result(beta_);
    for (Index j = 0; j < alpha.size(); ++j) {
      if (beta_(j) <= 1e-14 * alpha(j)) beta_(j) = 0;
      matrices[j].diagonal.push_back(alpha(j));
      matrices[j].off_diagonal.push_back(beta_(j));
    }
    previous_ = std::exchange(current_, std::move(next));
    normalise();
  }

  std::vector<Tridiagonal> matrices;
  Vector norms;

 private:
  void normalise() const {
    add_basis(beta_.unaryExpr([](double norm) { return norm > 0 ? 1 / norm : 0.0; }), 0, current_);
  }

  const Operator& a_;
  RowSplit rows_;
  DeviceMatrix previous_;
  DeviceMatrix current_;
  Vector beta_;
};

// T^½ e₁
Vector root_of_first_column(const Tridiagonal& t) {
  const Size k = std::ssize(t.diagonal);
  Matrix vectors = Matrix::Zero(k, k);
  for (Size i = 0; i < k; ++i) {
    vectors(i, i) = t.diagonal[i];
    if (i + 1 < k) vectors(i + 1, i) = t.off_diagonal[i];
  }
  Vector values(k);
  cpu_backend(1).symmetric_eigen(view_of(vectors), view_of(values));
  const Vector shares = values.cwiseMax(0).cwiseSqrt().cwiseProduct(vectors.row(0).transpose());
  return vectors.lazyProduct(shares);
}

}  // namespace

// log λ = ∫₀^∞ 1/(1 + s) − 1/(λ + s) ds, and e₁ᵀ(T + s)⁻¹e₁ is a continued fraction. In u = log s the
// trapezoid rule's error is exp(−2π² / step).
double log_quadrature(const Tridiagonal& t) {
  if (t.diagonal.empty()) return 0;
  constexpr double kStep = 0.5;
  double sum = 0;
  for (int node = -140; node <= 140; ++node) {
    const double s = std::exp(kStep * node);
    double schur = t.diagonal.back();
    for (Size k = std::ssize(t.diagonal) - 2; k >= 0; --k) {
      schur = t.diagonal[k] - t.off_diagonal[k] * t.off_diagonal[k] / (schur + s);
    }
    sum += s / (1 + s) * (schur - 1) / (schur + s);
  }
  return kStep * sum;
}

DeviceMatrix root_times(const Operator& a, const View& v, double tolerance, Size max_steps) {
  if (v.empty()) return {a.backend(), Real::f64, v.rows, v.cols};
  LanczosRecurrence first(a, v);
  Matrix shares(v.cols, 0);
  for (double change = 1; change > tolerance;) {
    const Size done = shares.cols();
    if (done >= max_steps) {
      throw NotConverged(fmt::format(
          "the Lanczos square root did not converge in {} steps: the last changed it by {:.2g}; add noise or "
          "allow more iterations (max_iterations, --cg-iterations)",
          done, change));
    }
    const Size steps = std::min(max_steps, done + std::max<Size>(8, done / 2));
    for (Size k = done; k < steps; ++k) first.step();
    shares.conservativeResize(Eigen::NoChange, steps);
    shares.rightCols(steps - done).setZero();
    change = 0;
    for (Size j = 0; j < v.cols; ++j) {
      const Vector column = root_of_first_column(first.matrices[j]);
      if (column.norm() > 0)
        change = std::max(change, (column - shares.row(j).transpose()).norm() / column.norm());
      shares.row(j) = column.transpose();
    }
  }
  DeviceMatrix result(a.backend(), Real::f64, v.rows, v.cols);
  LanczosRecurrence second(a, v);
  for (Size k = 0; k < shares.cols(); ++k) {
    if (k > 0) second.step();
    second.add_basis(shares.col(k).cwiseProduct(first.norms), k > 0 ? 1 : 0, result);
  }
  return result;
}

}  // namespace krig::detail
