#include <cmath>
#include <cstring>
#include <random>

#include "backend/oracle.hpp"
#include "backend/select.hpp"

namespace krig::test {
namespace {

constexpr Size kOrders[] = {0, 1, 2, 7, 17, 63, 65, 257};

class Dense : public ::testing::Test {
 protected:
  Backend& cpu = detail::cpu_backend(3);

  HostMatrix factorise(Real real, const Padded& a, const HostMatrix& reference, double tolerance = 0) {
    const Padded report(cpu, Real::f64, HostMatrix(detail::kReportRows, a.batch, NAN));
    cpu.cholesky(a, Padded(cpu, real, reference), tolerance, report);
    EXPECT_TRUE(a.padding_is_intact() && report.padding_is_intact());
    return report.read();
  }
};

// Whether left (right probe) = target probe, to the rounding of sums of these sizes. It costs n², not n³.
::testing::AssertionResult is_product(const HostMatrix& left, const HostMatrix& right,
                                      const HostMatrix& target, Real real, Size batch = 1) {
  const HostMatrix probe = random_matrix(right.cols / batch, batch, 99);
  const Expected inner = expected_product(1, right, probe, batch);
  Expected outer = expected_product(1, left, inner.value, batch);
  outer.size = expected_product(1, left, inner.size, batch).size;
  return within(expected_product(1, target, probe, batch).value, outer, real, 4);
}

bool is_zero_above(const HostMatrix& l) {
  for (Size j = 0; j < l.cols && l.rows > 0; ++j) {
    for (Size i = 0; i < j % l.rows; ++i) {
      if (l(i, j) != 0) return false;
    }
  }
  return true;
}

TEST_F(Dense, UploadKeepsTheBitsOfDoubles) {
  HostMatrix values(3, 1);
  const std::uint64_t bits[] = {1, 0x7ff0000000000001, 0x8000000000000000};  // Denormal, signalling, −0
  std::memcpy(values.values.data(), bits, sizeof bits);
  const HostMatrix back = Padded(cpu, Real::f64, values).read();
  std::uint64_t returned[3];
  std::memcpy(returned, back.values.data(), sizeof returned);
  for (int k = 0; k < 3; ++k) EXPECT_EQ(returned[k], bits[k]);
}

TEST_F(Dense, CombineBroadcastsTransposesAndConverts) {
  std::mt19937 random(1);
  const auto pick = [&](std::initializer_list<Size> from) { return from.begin()[random() % from.size()]; };
  const auto precision = [&] { return random() % 2 == 0 ? Real::f64 : Real::f32; };
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const Size rows = trial < 8 ? 257 : pick({0, 1, 1, 2, 9, 65});
    const Size cols = trial < 8 ? 300 : pick({0, 1, 1, 2, 63});
    const Size batch = trial < 8 ? 1 : pick({1, 1, 3});
    const double beta = static_cast<double>(pick({0, 1, -2}));
    const double alpha = static_cast<double>(pick({1, 3}));
    Expected expected(rows, cols * batch);
    expected.value = HostMatrix(rows, cols * batch, alpha);
    std::vector<Padded> operands;
    View views[2];
    for (View& view : views) {
      if (random() % 4 == 0) continue;
      const Size r = pick({rows, rows, 1});
      const Size c = pick({cols, cols, 1});
      const Size items = pick({batch, 1});
      const HostMatrix x = random_matrix(r, c * items, random());
      const bool flip = random() % 3 == 0;
      view = operands.emplace_back(cpu, precision(), flip ? transposed(x, items) : x, items);
      view.transposed = flip;
      for (Size j = 0; j < cols * batch; ++j) {
        for (Size i = 0; i < rows; ++i) expected.value(i, j) *= x(i % r, j / cols % items * c + j % cols % c);
      }
    }
    const HostMatrix before = random_matrix(rows, cols * batch, 2);
    const Padded out(cpu, precision(), beta == 0 ? HostMatrix(rows, cols * batch, NAN) : before, batch);
    cpu.combine(alpha, views[0], views[1], beta, out);
    for (std::size_t k = 0; k < before.values.size(); ++k)
      expected.value.values[k] += beta * before.values[k];
    expected.size = HostMatrix(rows, cols * batch, 5);
    ASSERT_TRUE(within(out.read(), expected, out.real, 0.5));
    ASSERT_TRUE(out.padding_is_intact());
  }
}

TEST_F(Dense, CombineWorksInPlaceOnContiguousItemsAndDiagonals) {
  HostMatrix x = random_matrix(5, 15, 1);
  HostMatrix expected = x;
  const View items = x.view().split_cols(3);
  cpu.combine(2, items, items, 1, items);
  cpu.combine(7, {}, {}, 0, items.diagonal());
  for (double& value : expected.values) value += 2 * value * value;
  for (Size j = 0; j < 15; ++j) expected(j % 5, j) = 7;
  EXPECT_EQ(x, expected);
}

TEST_F(Dense, ColumnDotsSumInDouble) {
  for (const Size n : kOrders) {
    const Size cols = n == 257 ? 300 : 3;
    const HostMatrix a = random_matrix(n, cols, 1);
    const HostMatrix b = random_matrix(n, cols, 2);
    const HostMatrix before = random_matrix(1, cols, 3);
    for (const double beta : {0.0, 0.5}) {
      const Expected expected = expected_product(-2, transposed(a, cols), b, cols, beta, before);
      on_every_simd_target([&](Real real) {
        for (const Real result : {Real::f64, Real::f32}) {
          const Padded out(cpu, result, beta == 0 ? HostMatrix(cols, 1, NAN) : transposed(before));
          cpu.column_dots(-2, Padded(cpu, real, a), Padded(cpu, real, b), beta, out);
          EXPECT_TRUE(within(transposed(out.read()), expected, result, 4));
        }
      });
    }
  }
}

TEST_F(Dense, GemmMatchesTheOracle) {
  struct Shape {
    Size m, n, k, batch;
  };
  for (const Shape s : {Shape{0, 2, 3, 1},
                        {2, 0, 3, 1},
                        {63, 2, 0, 2},
                        {65, 1, 0, 1},
                        {1, 1, 1, 900},
                        {4, 4, 4, 90},
                        {1, 65, 63, 2},
                        {63, 1, 65, 2},
                        {1, 1, 257, 1},
                        {65, 63, 1, 1},
                        {63, 65, 2, 3},
                        {2, 3, 257, 1},
                        {257, 3, 65, 1},
                        {5, 257, 63, 1},
                        {70, 9, 1030, 1},
                        {130, 25, 300, 1},
                        {257, 270, 65, 1}}) {
    SCOPED_TRACE(::testing::Message() << s.m << " x " << s.n << " x " << s.k);
    const HostMatrix a = random_matrix(s.m, s.k * s.batch, 1);
    const HostMatrix b = random_matrix(s.k, s.n * s.batch, 2);
    const HostMatrix c = random_matrix(s.m, s.n * s.batch, 3);
    const HostMatrix flipped[] = {transposed(a, s.batch), transposed(b, s.batch)};
    for (const double beta : {0.0, -0.5}) {
      const Expected expected = expected_product(1.5, a, b, s.batch, beta, c);
      on_every_simd_target([&](Real real) {
        for (const int flips : {0, 1, 2, 3}) {
          const Padded left(cpu, real, flips % 2 == 1 ? flipped[0] : a, s.batch);
          const Padded right(cpu, real, flips >= 2 ? flipped[1] : b, s.batch);
          const Padded out(cpu, real, beta == 0 ? HostMatrix(c.rows, c.cols, NAN) : c, s.batch);
          cpu.gemm(1.5, flips % 2 == 1 ? left.t() : View(left), flips >= 2 ? right.t() : View(right), beta,
                   out);
          EXPECT_TRUE(within(out.read(), expected, real, 4)) << flips;
          EXPECT_TRUE(out.padding_is_intact());
        }
      });
    }
  }
}

TEST_F(Dense, GemmRepeatsAnOperand) {
  const HostMatrix a = random_matrix(9, 7, 1);
  const HostMatrix b = random_matrix(7, 4 * 50, 2);
  const Padded out(cpu, Real::f64, HostMatrix(9, 4 * 50), 50);
  cpu.gemm(1, Padded(cpu, Real::f64, a).repeated(50), Padded(cpu, Real::f64, b, 50), 0, out);
  EXPECT_TRUE(within(out.read(), expected_product(1, a, b), Real::f64, 4));
}

TEST_F(Dense, TriangularSolvesAndProductsMatchTheOracle) {
  struct Shape {
    Size n, cols, batch;
  };
  for (const Shape s : {Shape{0, 2, 1},
                        {2, 0, 1},
                        {1, 1, 500},
                        {2, 65, 3},
                        {4, 4, 60},
                        {4, 129, 2},
                        {17, 1, 2},
                        {17, 9, 1},
                        {63, 1, 1},
                        {63, 2, 2},
                        {65, 63, 1},
                        {65, 530, 1},
                        {257, 1, 1},
                        {257, 3, 1},
                        {257, 65, 1}}) {
    const HostMatrix l = random_triangular(s.n, 1, s.batch);
    const HostMatrix b = random_matrix(s.n, s.cols * s.batch, 2);
    for (const bool flip : {false, true}) {
      SCOPED_TRACE(::testing::Message() << s.n << " x " << s.cols << (flip ? " transposed" : ""));
      const HostMatrix matrix = flip ? transposed(l, s.batch) : l;
      const Expected product = expected_product(1, matrix.columns(0, s.n), b.columns(0, s.cols));
      on_every_simd_target([&](Real real) {
        const Padded stored(cpu, real, l, s.batch);
        const View factor = flip ? stored.t() : View(stored);
        const Padded x(cpu, real, b, s.batch);
        const Padded out(cpu, real, HostMatrix(s.n, s.cols, NAN));
        cpu.multiply_triangular(factor.item(0), x.item(0), out);
        EXPECT_TRUE(within(out.read(), product, real, 6));
        cpu.solve_triangular(factor, x);
        EXPECT_TRUE(is_product(matrix, x.read(), b, real, s.batch));
        EXPECT_TRUE(x.padding_is_intact() && out.padding_is_intact());
      });
    }
  }
}

TEST_F(Dense, InverseIsTriangularAndInverts) {
  for (const Size n : kOrders) {
    SCOPED_TRACE(n);
    const HostMatrix l = random_triangular(n, 1);
    HostMatrix identity(n, n);
    for (Size i = 0; i < n; ++i) identity(i, i) = 1;
    on_every_simd_target([&](Real real) {
      const Padded w(cpu, real, l);
      cpu.invert_triangular(w);
      const HostMatrix inverse = w.read();
      EXPECT_TRUE(is_product(l, inverse, identity, real));
      EXPECT_TRUE(is_zero_above(inverse) && w.padding_is_intact());
    });
  }
}

TEST_F(Dense, CholeskyFactorisesAndReports) {
  for (const Size n : kOrders) {
    SCOPED_TRACE(n);
    const Size batch = n < 10 ? 200 : n < 100 ? 2 : 1;
    const HostMatrix a = random_positive_definite(n, 1, batch);
    HostMatrix lower = a;
    for (Size j = 0; j < a.cols; ++j) std::fill_n(&lower(0, j), j % n, NAN);
    on_every_simd_target([&](Real real) {
      const Padded factor(cpu, real, lower, batch);
      const HostMatrix report = factorise(real, factor, HostMatrix(n, batch, 2.5), 1e-3);
      const HostMatrix l = factor.read();
      EXPECT_TRUE(is_zero_above(l));
      EXPECT_TRUE(is_product(l, transposed(l, batch), a, real, batch));
      for (Size item = 0; item < batch; ++item) {
        long double determinant = 1;
        double smallest = INFINITY;
        for (Size i = 0; i < n; ++i) {
          determinant *= l(i, item * n + i);
          smallest = std::min(smallest, l(i, item * n + i));
        }
        EXPECT_EQ(report(detail::kFailedPivot, item), 0);
        EXPECT_EQ(report(detail::kTrace, item), 2.5 * static_cast<double>(n));
        EXPECT_NEAR(report(detail::kLogDeterminant, item), 2 * std::log(determinant), 1e-12);
        EXPECT_EQ(report(detail::kSmallestPivot, item), smallest * smallest);
      }
    });
  }
}

// Sizes at which every operation is cut into several blocks and panels.
TEST_F(Dense, LargeMatricesSurviveTheRoundTrip) {
  const Size n = 1100;
  const HostMatrix a = random_positive_definite(n, 1);
  const HostMatrix b = random_matrix(n, 3, 2);
  const Padded factor(cpu, Real::f64, a);
  EXPECT_EQ(factorise(Real::f64, factor, HostMatrix(n, 1, 1))(detail::kFailedPivot, 0), 0);
  const Padded x(cpu, Real::f64, b);
  for (const View& part : {x.col_range(0, 1), x.col_range(1, 2)}) {
    cpu.solve_triangular(factor, part);
    cpu.solve_triangular(factor.t(), part);
  }
  EXPECT_TRUE(is_product(a, x.read(), b, Real::f64));
  cpu.invert_triangular(factor);
  const Padded half(cpu, Real::f64, b);
  cpu.multiply_triangular(factor, Padded(cpu, Real::f64, b), half);
  cpu.multiply_triangular(factor.t(), half, x);
  EXPECT_TRUE(is_product(a, x.read(), b, Real::f64));
}

TEST_F(Dense, CholeskyNamesTheFirstBadPivotOfAnyItem) {
  for (const Size n : {1, 2, 17, 65, 300}) {
    const Size batch = n < 100 ? 3 : 1;
    const HostMatrix good = random_positive_definite(n, 1, batch);
    const HostMatrix reference(n, batch, 2);
    on_every_simd_target([&](Real real) {
      const Padded clean(cpu, real, good, batch);
      factorise(real, clean, reference);
      const HostMatrix expected = clean.read();
      Size trial = 0;
      for (const double bad : std::initializer_list<double>{NAN, INFINITY, -INFINITY, -1, 0}) {
        for (const Size row : {Size{0}, n / 2, n - 1}) {
          SCOPED_TRACE(::testing::Message() << bad << " in row " << row << " of " << n);
          const Size item = ++trial % batch;
          HostMatrix a = good;
          a(row, item * n + (std::isfinite(bad) || trial % 2 == 0 ? row : row / 2)) = bad;
          const Padded factor(cpu, real, a, batch);
          const HostMatrix report = factorise(real, factor, reference);
          for (Size other = 0; other < batch; ++other) {
            EXPECT_EQ(report(detail::kFailedPivot, other), other == item ? row + 1 : 0);
            EXPECT_EQ(report(detail::kTrace, other), 2 * n);
            EXPECT_TRUE(other == item ||
                        factor.read().columns(other * n, n) == expected.columns(other * n, n));
          }
        }
      }
    });
  }
}

TEST_F(Dense, CholeskyRefusesPivotsBelowTheTolerance) {
  HostMatrix a = random_positive_definite(65, 1);
  for (Size k = 0; k < 65; ++k) a(40, k) = a(k, 40) = a(k == 40 ? 3 : k, 3);  // Row 40 repeats row 3
  on_every_simd_target([&](Real real) {
    const HostMatrix report =
        factorise(real, Padded(cpu, real, a), HostMatrix(65, 1, 2), 16 * detail::epsilon_of(real));
    EXPECT_EQ(report(detail::kFailedPivot, 0), 41);
    const auto four_against = [&](double reference) {
      const Padded four(cpu, real, HostMatrix(1, 1, 4));
      return factorise(real, four, HostMatrix(1, 1, reference), 0.5)(detail::kFailedPivot, 0);
    };
    EXPECT_EQ(four_against(7.5), 0);
    EXPECT_EQ(four_against(8), 1);
    EXPECT_EQ(four_against(NAN), 1);
  });
}

TEST_F(Dense, RankOneUpdateFactorisesTheSum) {
  for (const Size n : {0, 1, 2, 63, 65, 530}) {
    SCOPED_TRACE(n);
    const HostMatrix l = random_triangular(n, 1);
    const HostMatrix v = random_matrix(n, 1, 2);
    HostMatrix both = l;  // [l v]
    both.values.insert(both.values.end(), v.values.begin(), v.values.end());
    ++both.cols;
    const HostMatrix probe = random_matrix(n, 1, 3);
    const auto gram_times_probe = [&](const HostMatrix& x) {
      const Expected inner = expected_product(1, transposed(x), probe);
      Expected outer = expected_product(1, x, inner.value);
      outer.size = expected_product(1, x, inner.size).size;
      return outer;
    };
    const Expected expected = gram_times_probe(both);
    on_every_simd_target([&](Real real) {
      const Padded factor(cpu, real, l);
      const Padded p(cpu, real, v);
      const Padded out(cpu, real, HostMatrix(n, n));
      cpu.solve_triangular(factor, p);
      cpu.rank_one_update(factor, Padded(cpu, real, v), p, out);
      const HostMatrix updated = out.read();
      EXPECT_TRUE(within(gram_times_probe(updated).value, expected, real, 8));
      EXPECT_TRUE(is_zero_above(updated) && out.padding_is_intact());
      for (Size i = 0; i < n; ++i) ASSERT_GE(updated(i, i), l(i, i));
    });
  }
}

TEST_F(Dense, EigenvectorsRebuildTheMatrix) {
  for (const Size n : {0, 1, 2, 63, 65}) {
    const HostMatrix a = random_positive_definite(n, 1);
    for (const Real real : {Real::f64, Real::f32}) {
      const Padded vectors(cpu, real, random_triangular(n, 1));
      const Padded values(cpu, real, HostMatrix(n, 1));
      cpu.symmetric_eigen(vectors, values);
      const HostMatrix q = vectors.read();
      const HostMatrix lambda = values.read();
      HostMatrix scaled = q;
      for (Size k = 0; k < n * n; ++k) scaled.values[k] *= lambda(k / n, 0);
      Expected rebuilt = expected_product(1, scaled, transposed(q));
      rebuilt.size = HostMatrix(n, n, 3);
      EXPECT_TRUE(within(a, rebuilt, real, 32));
      EXPECT_TRUE(std::is_sorted(lambda.values.begin(), lambda.values.end()));
    }
  }
}

}  // namespace
}  // namespace krig::test
