#include "operators/twins.hpp"

#include <fmt/core.h>

#include <random>
#include <utility>

namespace krig::test {
namespace {

Vector joined(const Vector& first, const Vector& second) {
  Vector both(first.size() + second.size());
  both.head(first.size()) = first;
  both.tail(second.size()) = second;
  return both;
}

Twin pair_of(const CovarianceOperator& op, const Twin& a, const Twin& b,
             const std::function<Matrix(const Matrix&, const Matrix&)>& join) {
  const Index left = a.parameters.size();
  const Index right = b.parameters.size();
  return {op, joined(a.parameters, b.parameters),
          [=](const Vector& p) { return join(a.formula(p.head(left)), b.formula(p.tail(right))); },
          [=](const Vector& p) { return joined(a.admissible(p.head(left)), b.admissible(p.tail(right))); }};
}

Twin operator+(const Twin& a, const Twin& b) {
  return pair_of(a.op + b.op, a, b, [](const Matrix& x, const Matrix& y) { return Matrix(x + y); });
}

Twin kron(const Twin& a, const Twin& b) {
  return pair_of(kronecker(a.op, b.op), a, b, [](const Matrix& x, const Matrix& y) {
    const Index m = y.rows();
    Matrix result(x.rows() * m, x.rows() * m);
    for (Index i = 0; i < x.rows(); ++i) {
      for (Index j = 0; j < x.rows(); ++j) result.block(i * m, j * m, m, m) = x(i, j) * y;
    }
    return result;
  });
}

Twin operator*(double scale, const Twin& a) {
  const Index count = a.parameters.size();
  return {scale * a.op, joined(Vector::Constant(1, scale), a.parameters),
          [=](const Vector& p) { return Matrix(p[0] * a.formula(p.tail(count))); },
          [=](const Vector& p) { return joined(p.head(1), a.admissible(p.tail(count))); }};
}

Twin inverted(const Twin& a) {
  return {a.op.inverse(), a.parameters, [=](const Vector& p) { return DenseInverse(a.formula(p)).inverse; },
          a.admissible};
}

// Its cross is small, and its corner far from singular, so that it is as definite as a is.
Twin with_border(const Twin& a, const Twin& corner) {
  const Index n = a.op.size();
  const Index q = corner.op.size();
  const Index count = a.parameters.size();
  const Matrix cross = 0.03 * times(a.dense(), seeded_normal(n, q, 9));
  const CovarianceOperator op = a.op.bordered(cross, corner.dense());
  if (q == 0) return {op, a.parameters, a.formula, a.admissible};
  if (n == 0) return {op, corner.parameters, corner.formula, corner.admissible};
  return {op, joined(joined(a.parameters, cross.reshaped()), corner.parameters),
          [=](const Vector& p) {
            const Matrix c = p.segment(count, n * q).reshaped(n, q);
            Matrix result(n + q, n + q);
            result << a.formula(p.head(count)), c, c.transpose(), corner.formula(p.tail(q * q));
            return result;
          },
          [=](const Vector& p) {
            return joined(joined(a.admissible(p.head(count)), p.segment(count, n * q)),
                          corner.admissible(p.tail(q * q)));
          }};
}

// The same operator from its first rows, by borders of one row each.
Twin bordered_by_rows(const Twin& a, const Twin& corner) {
  Twin twin = with_border(a, corner);
  const Matrix all = twin.dense();
  twin.op = a.op;
  for (Index n = a.op.size(); n < all.rows(); ++n) {
    twin.op = twin.op.bordered(all.block(0, n, n, 1), all.block(n, n, 1, 1));
    if (n % 3 == 1) twin.op.is_iterative();  // Only some are factorised on the way
  }
  return twin;
}

class Leaves {
 public:
  explicit Leaves(Options options) : options_(std::move(options)) {}

  // Matérn-3/2 with two lengthscales, plus a scaled linear kernel.
  Twin kernel(Index n, bool stored = true) {
    const Matrix x = seeded_normal(n, 2, ++seed_);
    const Kernel k = Kernel::parse("1.3 * matern(nu=1.5, lengthscale=[0.3, 0.5]) + 0.2 * linear()");
    const auto formula = [=](const Vector& p) {
      Matrix result(n, n);
      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j < n; ++j) {
          const double r =
              std::sqrt(3.0) * std::hypot((x(i, 0) - x(j, 0)) / p[1], (x(i, 1) - x(j, 1)) / p[2]);
          result(i, j) = p[0] * (1 + r) * std::exp(-r) + p[3] * (x(i, 0) * x(j, 0) + x(i, 1) * x(j, 1));
        }
      }
      return result;
    };
    return {(stored ? kernel_operator : matrix_free_operator)(k, x, options_), Vector{{1.3, 0.3, 0.5, 0.2}},
            formula};
  }
  Twin dense(Index n) {
    const Matrix root = seeded_normal(n, n, ++seed_);
    const Matrix a = times(root, root.transpose()) / static_cast<double>(n + 1) + Matrix::Identity(n, n);
    const auto formula = [=](const Vector& p) { return Matrix(Matrix::Map(p.data(), n, n)); };
    return {dense_operator(a, options_), flat(a), formula,
            [=](const Vector& p) { return flat(formula(p) + formula(p).transpose()); }};
  }
  Twin diagonal(Index n) {
    const Vector d = seeded_normal(n, 1, ++seed_).cwiseAbs().array() + 0.3;
    return {diagonal_operator(d, options_), d, [](const Vector& p) { return Matrix(p.asDiagonal()); }};
  }
  Twin identity(Index n) const {
    return {
        identity_operator(n, options_), {}, [=](const Vector&) { return Matrix(Matrix::Identity(n, n)); }};
  }
  Twin low_rank(Index n, Index rank) {
    const Matrix root = seeded_normal(n, rank, ++seed_);
    return {low_rank_operator(root, options_), flat(root), [=](const Vector& p) {
              const Matrix own = Matrix::Map(p.data(), n, rank);
              return times(own, own.transpose());
            }};
  }

 private:
  static Vector flat(const Matrix& a) { return Vector::Map(a.data(), a.size()); }

  Options options_;
  unsigned seed_ = 0;
};

}  // namespace

std::vector<TwinCase> twin_cases(const Options& options) {
  Leaves of(options);
  std::vector<TwinCase> cases;
  for (const Index n : {0, 1, 7}) {
    const auto add = [&](const std::string& name, Twin twin) {
      cases.push_back({fmt::format("{}, n = {}", name, n), std::move(twin)});
    };
    add("stored kernel", of.kernel(n));
    add("matrix-free kernel", of.kernel(n, false));
    add("dense", of.dense(n));
    add("diagonal", of.diagonal(n));
    add("identity", of.identity(n));
    add("scaled", 1.7 * of.dense(n));
    add("kernel + noise", of.kernel(n) + 0.4 * of.identity(n));
    add("matrix-free + noise", 0.6 * of.kernel(n, false) + of.diagonal(n));
    add("matrix-free + low rank + dense", of.kernel(n, false) + of.low_rank(n, 3) + of.dense(n));
    add("inverse + inverse", inverted(of.dense(n)) + inverted(of.diagonal(n)));
    for (const Index rank : {0, 1, 3, 9}) {
      add(fmt::format("rank {}", rank), of.low_rank(n, rank));
      add(fmt::format("rank {} + diagonal", rank), of.low_rank(n, rank) + of.diagonal(n));
    }
    add("two low ranks + diagonal", 0.5 * (of.low_rank(n, 1) + of.diagonal(n)) + 2 * of.low_rank(n, 3));
  }
  for (const auto& [a, b] : {std::pair<Index, Index>{0, 3}, {3, 0}, {1, 1}, {1, 5}, {5, 1}, {3, 5}}) {
    const auto add = [&, n = a, m = b](const std::string& name, Twin twin) {
      cases.push_back({fmt::format("{}, {} x {}", name, n, m), std::move(twin)});
    };
    add("kronecker", kron(of.dense(a), of.kernel(b)));
    add("kronecker of low ranks", kron(of.low_rank(a, 2), of.low_rank(b, 3)));
    add("kronecker + noise", kron(of.kernel(a), of.low_rank(b, 2)) + 0.3 * of.identity(a * b));
    add("kronecker + separable noise",
        kron(of.dense(a), of.kernel(b)) + kron(of.diagonal(a), of.diagonal(b)));
    add("diagonal factor + separable noise",
        kron(of.diagonal(a), of.kernel(b)) + kron(of.diagonal(a), of.identity(b)));
    add("kronecker + any noise", kron(of.dense(a), of.dense(b)) + of.diagonal(a * b));
  }
  for (const auto& [n, q] : {std::pair<Index, Index>{0, 2}, {3, 0}, {1, 1}, {6, 3}}) {
    const auto add = [&, rows = n, border = q](const std::string& name, const Twin& a) {
      cases.push_back({fmt::format("{}, {} + {}", name, rows, border), with_border(a, of.dense(border))});
    };
    add("bordered factor", of.kernel(n) + of.diagonal(n));
    add("bordered scaled", 0.7 * of.dense(n));
    add("bordered low rank + diagonal", of.low_rank(n, 2) + of.diagonal(n));
    add("bordered matrix-free", of.kernel(n, false) + of.diagonal(n));
  }
  cases.push_back({"bordered kronecker", with_border(kron(of.dense(2), of.dense(3)), of.dense(2))});
  cases.push_back({"bordered singular", with_border(of.low_rank(5, 2), of.dense(2))});
  cases.push_back({"factor bordered by rows", bordered_by_rows(of.dense(3), of.dense(6))});
  cases.push_back({"diagonal bordered by rows", bordered_by_rows(of.diagonal(3), of.dense(3))});
  cases.push_back(
      {"three factors + noise + low rank", kron(of.dense(2), 0.7 * kron(of.kernel(3), of.diagonal(5))) +
                                               0.5 * of.identity(30) + of.low_rank(30, 3)});
  cases.push_back(
      {"kronecker with a matrix-free factor", kron(of.kernel(5, false) + of.diagonal(5), of.dense(3))});
  cases.push_back({"two kroneckers", kron(of.dense(3), of.dense(2)) + kron(of.kernel(2), of.kernel(3))});
  cases.push_back({"inverse of a kronecker", inverted(kron(of.dense(3), of.kernel(5)) + of.identity(15))});
  cases.push_back({"padded columns", kron(of.dense(3), of.kernel(23)) + of.identity(69)});
  return cases;
}

Matrix seeded_normal(Index rows, Index cols, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<double> normal;
  Matrix result(rows, cols);
  for (Index i = 0; i < result.size(); ++i) result(i) = normal(engine);
  return result;
}

Matrix times(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.cols());
  const double* const left = a.data();
  const Index rows = a.rows();
  const Index depth = a.cols();
  for (Index j = 0; j < b.cols(); ++j) {
    const double* const right = b.data() + j * depth;
    for (Index i = 0; i < rows; ++i) {
      long double sum = 0;
      for (Index k = 0; k < depth; ++k) sum += left[i + k * rows] * right[k];
      result(i, j) = static_cast<double>(sum);
    }
  }
  return result;
}

double largest(const Matrix& a) { return a.size() == 0 ? 0 : a.cwiseAbs().maxCoeff<Eigen::PropagateNaN>(); }

DenseInverse::DenseInverse(const Matrix& a) : inverse(a.rows(), a.rows()) {
  const Index n = a.rows();
  std::vector<long double> entries(a.data(), a.data() + a.size());
  long double* const e = entries.data();
  for (Index k = 0; k < n; ++k) {
    const long double pivot = e[k + k * n];
    exists = pivot > 1e-10 * a(k, k);
    if (!exists) return;
    log_determinant += std::log(static_cast<double>(pivot));
    e[k + k * n] = 1;
    for (Index i = 0; i < n; ++i) e[i + k * n] /= pivot;
    for (Index j = 0; j < n; ++j) {
      if (j == k) continue;
      const long double factor = std::exchange(e[k + j * n], 0);
      for (Index i = 0; i < n; ++i) e[i + j * n] -= factor * e[i + k * n];
    }
  }
  std::ranges::transform(entries, inverse.data(),
                         [](long double entry) { return static_cast<double>(entry); });
  condition = std::max(1.0, a.norm() * inverse.norm());
}

}  // namespace krig::test
