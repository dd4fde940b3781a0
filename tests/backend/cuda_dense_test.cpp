#include <cmath>
#include <cstring>
#include <random>

#include "backend/cuda_support.hpp"

namespace krig::test {
namespace {

class CudaDense : public CudaParity {
 protected:
  struct Factorised {
    HostMatrix factor;
    HostMatrix report;
  };
  // The upper triangles are made NaN, since they must not be read.
  Factorised factorise(Backend& backend, HostMatrix a, Size batch, double tolerance = 0) const {
    for (Size j = 0; j < a.cols; ++j) std::fill_n(&a(0, j), j % a.rows, NAN);
    const Padded factor(backend, real(), a, batch);
    const Padded report(backend, Real::f64, HostMatrix(detail::kReportRows, batch, NAN));
    backend.cholesky(factor, Padded(backend, real(), HostMatrix(a.rows, batch, 2)), tolerance, report);
    return {result_of(factor), result_of(report)};
  }
};
KRIG_IN_BOTH_PRECISIONS(CudaDense);

double sum_growth(Size terms) { return std::sqrt(static_cast<double>(terms)); }

TEST_P(CudaDense, TransfersKeepValuesAndPadding) {
  Backend& gpu = detail::cuda_backend();
  for (const Size rows : kParitySizes) {
    for (const Size cols : {0, 1, 2, 65}) {
      const HostMatrix values = random_matrix(rows + 2, cols, 1);
      const Padded device(gpu, real(), HostMatrix(rows, cols));
      gpu.upload(values.view().row_range(1, rows), device);
      HostMatrix back(rows + 2, cols, 7);
      HostMatrix again(rows, cols);
      detail::download(gpu, {{device, back.view().row_range(1, rows)}, {device, again.view()}});
      HostMatrix expected = values;
      for (Size j = 0; j < cols; ++j) expected(0, j) = expected(rows + 1, j) = 7;
      EXPECT_EQ(back, expected);
      EXPECT_EQ(again, result_of(device));
    }
  }
}

TEST_P(CudaDense, TransfersLargerThanTheStagingMemoryArrive) {
  Backend& gpu = detail::cuda_backend();
  const Size count = (Size{18} << 20) / detail::size_of(real());
  HostMatrix values(count, 1);
  double* const entries = values.values.data();
  for (Size k = 0; k < count; ++k) entries[k] = static_cast<double>(k);
  const View column = values.view();
  const View wide = detail::host_view(entries, 1536, count / 1536);
  const detail::DeviceMatrix first = detail::uploaded(gpu, real(), column);
  const detail::DeviceMatrix second = detail::uploaded(gpu, real(), wide);
  HostMatrix tall(count, 1);
  HostMatrix flat(wide.rows, wide.cols);
  detail::download(gpu, {{first, tall.view()}, {second, flat.view()}});
  EXPECT_EQ(std::memcmp(tall.values.data(), entries, count * sizeof(double)), 0);
  EXPECT_EQ(std::memcmp(flat.values.data(), entries, count * sizeof(double)), 0);
}

TEST_P(CudaDense, CombineBroadcastsTransposesAndConverts) {
  for (unsigned trial = 0; trial < 150; ++trial) {
    const auto work = [&](Backend& backend) {
      std::mt19937 random(trial);
      const auto pick = [&](std::initializer_list<Size> from) {
        return from.begin()[random() % from.size()];
      };
      const Size rows = kParitySizes[trial % 6];
      const Size cols = trial < 6 ? 257 : pick({0, 1, 2, 9, 63});
      const Size batch = rows * cols < 100 ? pick({1, 3, 70}) : 1;
      const double beta = static_cast<double>(pick({0, 1, -2}));
      const Padded out(backend, real(),
                       beta == 0 ? HostMatrix(rows, cols * batch, NAN) : random_matrix(rows, cols * batch, 1),
                       batch);
      std::vector<Padded> operands;
      View views[2];
      for (View& view : views) {
        const Size kind = pick({0, 1, 2, 2, 3, 3});
        if (kind == 1 && beta != 0) view = out;
        if (kind < 2) continue;
        Size shape[] = {pick({rows, rows, 1}), pick({cols, cols, 1}), pick({batch, 1})};
        if (kind == 3) std::swap(shape[0], shape[1]);
        const Real type = random() % 2 == 0 ? Real::f64 : Real::f32;
        view = operands.emplace_back(backend, type, random_matrix(shape[0], shape[1] * shape[2], random()),
                                     shape[2]);
        view.transposed = kind == 3;
      }
      backend.combine(1.5, views[0], views[1], beta, out);
      return result_of(out);
    };
    ASSERT_TRUE(same(work)) << "trial " << trial;
  }
}

TEST_P(CudaDense, ColumnDotsSumInDouble) {
  for (const Size n : {0, 1, 2, 63, 65, 257, 40000}) {
    for (const Size cols : {Size{0}, Size{1}, n > 257 ? Size{3} : Size{257}}) {
      for (const Real type : {Real::f64, Real::f32}) {
        const double beta = cols == 1 ? 0 : 0.5;
        const auto work = [&](Backend& backend) {
          const Padded out(backend, type, HostMatrix(cols, 1, beta == 0 ? NAN : 3));
          backend.column_dots(-2, Padded(backend, real(), random_matrix(n, cols, 1)),
                              Padded(backend, real(), random_matrix(n, cols, 2)), beta, out);
          return result_of(out);
        };
        EXPECT_TRUE(agree(
            work(detail::cuda_backend()), work(detail::cpu_backend()),
            type == Real::f64 ? tolerance(Precision::float64, sum_growth(n)) : tolerance(Precision::float32)))
            << n << " x " << cols;
      }
    }
  }
}

TEST_P(CudaDense, Gemm) {
  struct Shape {
    Size m, n, k, batch;
  };
  for (const Shape s :
       {Shape{0, 2, 1, 1}, Shape{2, 0, 1, 2}, Shape{63, 2, 0, 1}, Shape{2, 2, 0, 3}, Shape{1, 1, 1, 1},
        Shape{65, 63, 1, 2}, Shape{1, 257, 65, 1}, Shape{257, 1, 63, 1}, Shape{2, 65, 257, 3}}) {
    for (const int variant : {0, 1, 2, 3, 4, 7}) {
      const auto work = [&](Backend& backend) {
        const bool flip_a = variant % 2 == 1;
        const bool flip_b = variant / 2 % 2 == 1;
        const double beta = variant < 4 ? -0.5 : 0;
        const Padded a(backend, real(), random_matrix(flip_a ? s.k : s.m, (flip_a ? s.m : s.k) * s.batch, 1),
                       s.batch);
        const Padded b(backend, real(), random_matrix(flip_b ? s.n : s.k, (flip_b ? s.k : s.n) * s.batch, 2),
                       s.batch);
        const Padded c(backend, real(), HostMatrix(s.m, s.n * s.batch, beta == 0 ? NAN : 1), s.batch);
        const View left = variant == 4 ? a.repeated(s.batch) : View(a);
        const View right = variant == 7 ? b.repeated(s.batch) : View(b);
        backend.gemm(1.5, flip_a ? left.t() : left, flip_b ? right.t() : right, beta, c);
        return result_of(c);
      };
      EXPECT_TRUE(same(work, sum_growth(s.k)))
          << s.m << " x " << s.n << " x " << s.k << ", variant " << variant;
    }
  }
}

TEST_P(CudaDense, TriangularSolvesAndProducts) {
  struct Shape {
    Size n, cols, batch;
  };
  for (const Shape s :
       {Shape{0, 2, 1}, Shape{2, 0, 1}, Shape{1, 1, 1}, Shape{1, 3, 200}, Shape{2, 257, 1}, Shape{3, 5, 63},
        Shape{3, 4, 64}, Shape{32, 33, 1}, Shape{17, 2, 3}, Shape{32, 1, 1}, Shape{33, 2, 2}, Shape{63, 1, 1},
        Shape{63, 65, 2}, Shape{65, 257, 1}, Shape{257, 2, 1}, Shape{257, 3, 2}}) {
    const HostMatrix l = random_triangular(s.n, 1, s.batch);
    const HostMatrix b = random_matrix(s.n, s.cols * s.batch, 2);
    for (const bool flip : {false, true}) {
      for (const bool solves : {false, true}) {
        const auto work = [&](Backend& backend) {
          const Padded stored(backend, real(), l, s.batch);
          const View factor = flip ? stored.t() : View(stored);
          const Padded x(backend, real(), b, s.batch);
          if (solves) {
            backend.solve_triangular(s.n == 17 ? factor.repeated(s.batch) : factor, x);
            return result_of(x);
          }
          const Padded out(backend, real(), HostMatrix(s.n, s.cols, NAN));
          backend.multiply_triangular(factor.item(0), x.item(0), out);
          return result_of(out);
        };
        EXPECT_TRUE(same(work, 10)) << s.n << " x " << s.cols << " x " << s.batch << " " << flip << solves;
      }
    }
  }
}

// The triangle is a leading block of a larger matrix. NaN in place of its zeros shows that they are not read.
TEST_P(CudaDense, TriangularProductsSkipTheZeros) {
  struct Shape {
    Size n, cols;
  };
  for (const Shape s : {Shape{271, 1}, Shape{513, 2}, Shape{289, 4}, Shape{257, 5}, Shape{160, 32},
                        Shape{193, 41}, Shape{97, 255}, Shape{31, 200}, Shape{65, 256}}) {
    const HostMatrix l = random_triangular(s.n + 40, 1);
    HostMatrix poisoned = l;
    for (Size j = 0; j < l.cols; ++j) {
      std::fill_n(&poisoned(0, j), j, NAN);
      std::fill_n(&poisoned(s.n, j), l.rows - s.n, NAN);
    }
    for (const bool flip : {false, true}) {
      const auto work = [&](Backend& backend) {
        const Padded stored(backend, real(), &backend == &detail::cpu_backend() ? l : poisoned);
        const View factor = stored.block(0, 0, s.n, s.n);
        const Padded out(backend, real(), HostMatrix(s.n, s.cols, NAN));
        backend.multiply_triangular(flip ? factor.t() : factor,
                                    Padded(backend, real(), random_matrix(s.n, s.cols, 2)), out);
        return result_of(out);
      };
      EXPECT_TRUE(same(work, sum_growth(s.n))) << s.n << " x " << s.cols << " " << flip;
    }
  }
}

TEST_P(CudaDense, InverseIsTriangular) {
  // From 1,025 rows on, products go in panels.
  for (const Size n : {0, 1, 2, 16, 17, 63, 65, 128, 129, 257, 400, real() == Real::f64 ? 1600 : 512}) {
    const HostMatrix l = random_triangular(n, 1);
    const auto work = [&](Backend& backend) {
      const Padded w(backend, real(), l);
      backend.invert_triangular(w);
      HostMatrix inverse = result_of(w);
      for (Size j = 0; j < n; ++j) EXPECT_EQ(std::count(&inverse(0, j), &inverse(j, j), 0.0), j);
      return inverse;
    };
    EXPECT_TRUE(same(work, 10)) << n;
  }
}

TEST_P(CudaDense, CholeskyAndItsReport) {
  for (const Size n : {0, 1, 2, 16, 17, 63, 65, 128, 129, 257}) {
    for (const Size batch : {Size{1}, n < 20 ? Size{40} : Size{2}}) {
      SCOPED_TRACE(::testing::Message() << n << " x " << batch);
      const HostMatrix a = random_positive_definite(n, 1, batch);
      const Factorised gpu = factorise(detail::cuda_backend(), a, batch, 1e-3);
      const Factorised cpu = factorise(detail::cpu_backend(), a, batch, 1e-3);
      EXPECT_TRUE(agree(gpu.factor, cpu.factor, tolerance(GetParam(), 3)));
      EXPECT_TRUE(agree(gpu.report, cpu.report, tolerance(GetParam(), 3)));
    }
  }
}

// The vendors' `info` misses some of these, so the back ends must not rely on it.
TEST_P(CudaDense, CholeskyNamesTheSameBadPivotAnywhereInABatch) {
  struct Shape {
    Size n, batch;
  };
  for (const Shape s : {Shape{1, 3}, Shape{4, 1}, Shape{4, 5}, Shape{65, 2}, Shape{131, 1}, Shape{131, 2}}) {
    const HostMatrix good = random_positive_definite(s.n, 1, s.batch);
    const HostMatrix clean = factorise(detail::cuda_backend(), good, s.batch).factor;
    Size trial = 0;
    for (const double bad : std::initializer_list<double>{NAN, INFINITY, -INFINITY, -1, 0}) {
      for (const Size row : {Size{0}, s.n / 2, s.n - 1}) {
        SCOPED_TRACE(::testing::Message() << bad << " in row " << row << " of " << s.n << " x " << s.batch);
        const Size item = ++trial % s.batch;
        HostMatrix a = good;
        a(row, item * s.n + (std::isfinite(bad) || trial % 2 == 0 ? row : row / 2)) = bad;
        const Factorised gpu = factorise(detail::cuda_backend(), a, s.batch);
        const Factorised cpu = factorise(detail::cpu_backend(), a, s.batch);
        for (Size other = 0; other < s.batch; ++other) {
          EXPECT_EQ(gpu.report(detail::kFailedPivot, other), other == item ? row + 1 : 0);
          EXPECT_EQ(gpu.report(detail::kFailedPivot, other), cpu.report(detail::kFailedPivot, other));
          EXPECT_EQ(gpu.report(detail::kTrace, other), cpu.report(detail::kTrace, other));
          EXPECT_TRUE(other == item ||
                      gpu.factor.columns(other * s.n, s.n) == clean.columns(other * s.n, s.n));
        }
      }
    }
  }
}

TEST_P(CudaDense, CholeskyRefusesASingularMatrix) {
  for (const Size n : {8, 65, 140}) {
    HostMatrix a = random_positive_definite(n, 1);
    const Size repeat = n - 2;
    for (Size k = 0; k < n; ++k) a(repeat, k) = a(k, repeat) = a(k == repeat ? 3 : k, 3);
    for (Backend* backend : {&detail::cuda_backend(), &detail::cpu_backend()}) {
      EXPECT_EQ(factorise(*backend, a, 1, tolerance(GetParam())).report(detail::kFailedPivot, 0), repeat + 1);
    }
  }
}

TEST_P(CudaDense, RankOneUpdate) {
  for (const Size n : {0, 1, 2, 63, 65, 257, 600}) {
    const HostMatrix l = random_triangular(n, 1);
    const auto work = [&](Backend& backend) {
      const Padded factor(backend, real(), l);
      const Padded p(backend, real(), random_matrix(n, 1, 2));
      const Padded out(backend, real(), HostMatrix(n, n, NAN));
      backend.solve_triangular(factor, p);
      backend.rank_one_update(factor, Padded(backend, real(), random_matrix(n, 1, 2)), p, out);
      return result_of(out);
    };
    EXPECT_TRUE(same(work, 10)) << n;
  }
}

// Eigenvectors are unique only up to sign, so the matrix is rebuilt from them.
TEST_P(CudaDense, SymmetricEigen) {
  for (const Size n : kParitySizes) {
    HostMatrix a = random_positive_definite(n, 1);
    for (Size j = 0; j < n; ++j) std::fill_n(&a(0, j), j, 0.0);
    const auto work = [&](Backend& backend) {
      const Padded vectors(backend, real(), a);
      const Padded out(backend, real(), HostMatrix(n, n + 1, NAN));
      const View values = out.col_range(n, 1);
      backend.symmetric_eigen(vectors, values);
      const detail::DeviceMatrix scaled(backend, real(), n, n);
      backend.combine(1, vectors, values.t(), 0, scaled);
      backend.gemm(1, scaled, vectors.t(), 0, out.col_range(0, n));
      return result_of(out);
    };
    EXPECT_TRUE(same(work, static_cast<double>(n))) << n;
  }
}

}  // namespace
}  // namespace krig::test
