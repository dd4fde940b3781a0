// Work that would take a slow GPU too long for one launch or library call.

#include <cmath>

#include "backend/cuda_support.hpp"

namespace krig::test {
namespace {

class CudaPieces : public CudaParity {
 protected:
  // Work of at least so many operations, each call of which may do an eighth of them, needs eight calls.
  void expect_pieces(double operations, const std::function<HostMatrix(Backend&)>& work, double condition,
                     bool is_gemm = true) const {
    constexpr unsigned kLeastCalls = 8;
    const auto calls = [] {
      return is_simulated() ? simulator_count("launches:") + simulator_count("library calls:") : 0;
    };
    const detail::Rates rates = detail::cuda_backend().rates();
    const unsigned long start = calls();
    EXPECT_TRUE(same(work, condition));
    const unsigned long whole = calls() - start;
    const PosedGpu slow(4,
                        operations / (is_gemm ? rates.gemm(real()) : rates.arithmetic(real())) / kLeastCalls);
    EXPECT_TRUE(same(work, condition));
    EXPECT_TRUE(!is_simulated() || calls() - start - whole >= whole + kLeastCalls - 1) << whole;
  }
  // An entry takes at least an exponential.
  void expect_pass_in_pieces(Size entries, const std::function<HostMatrix(Backend&)>& work,
                             double condition) const {
    expect_pieces(100.0 * static_cast<double>(entries), work, condition, false);
  }

  const KernelCase kernel_ = lone_factor(detail::Profile::matern52, 3);
};
KRIG_IN_BOTH_PRECISIONS(CudaPieces);

TEST_P(CudaPieces, Gemm) {
  struct Shape {
    Size m, n, k, batch;
  };
  for (const Shape s : {Shape{131, 97, 151, 1}, Shape{33, 31, 2001, 1}, Shape{41, 43, 37, 67}}) {
    for (const bool flip : {false, true}) {
      const auto work = [&](Backend& backend) {
        const Padded a(backend, real(), random_matrix(flip ? s.k : s.m, (flip ? s.m : s.k) * s.batch, 1),
                       s.batch);
        const Padded b(backend, real(), random_matrix(flip ? s.n : s.k, flip ? s.k : s.n, 2));
        const Padded c(backend, real(), HostMatrix(s.m, s.n * s.batch, flip ? NAN : 1), s.batch);
        backend.gemm(1.5, flip ? a.t() : View(a), (flip ? b.t() : View(b)).repeated(s.batch), flip ? 0 : -2,
                     c);
        return result_of(c);
      };
      expect_pieces(2.0 * static_cast<double>(s.m * s.n * s.k * s.batch), work, std::sqrt(s.k));
    }
  }
}

TEST_P(CudaPieces, TriangularSolvesAndProducts) {
  constexpr Size kRows = 259;
  const HostMatrix l = random_triangular(kRows, 1);
  for (const Size cols : {35, 257}) {
    for (const int variant : {0, 1, 2, 3}) {
      const auto work = [&](Backend& backend) {
        const Padded stored(backend, real(), l);
        const View factor = variant % 2 == 1 ? stored.t() : View(stored);
        const Padded b(backend, real(), random_matrix(kRows, cols, 2));
        const Padded out(backend, real(), HostMatrix(kRows, cols, NAN));
        variant < 2 ? backend.solve_triangular(factor, b) : backend.multiply_triangular(factor, b, out);
        return result_of(variant < 2 ? b : out);
      };
      expect_pieces(static_cast<double>(kRows * kRows * cols), work, 10);
    }
  }
}

TEST_P(CudaPieces, CholeskyAndItsBadPivots) {
  constexpr Size kRows = 301;
  for (const Size bad : {-1, 5, 128, 300}) {
    HostMatrix a = random_positive_definite(kRows, 1);
    for (Size j = 0; j < kRows; ++j) std::fill_n(&a(0, j), j, NAN);
    if (bad >= 0) a(bad, bad) = -1;
    const auto work = [&](Backend& backend) {
      const Padded factor(backend, real(), a);
      const Padded report(backend, Real::f64, HostMatrix(detail::kReportRows, 1, NAN));
      backend.cholesky(factor, Padded(backend, real(), HostMatrix(kRows, 1, 2)), 0, report);
      EXPECT_EQ(report.read()(detail::kFailedPivot, 0), bad + 1);
      return bad < 0 ? result_of(factor) : HostMatrix();
    };
    expect_pieces(std::pow(kRows, 3) / 3, work, 3);
  }
}

TEST_P(CudaPieces, Fills) {
  for (const Size batch : {1, 37}) {
    const Size n = batch == 1 ? 131 : 9;
    expect_pass_in_pieces(
        n * (n + 2) * batch,
        [&](Backend& backend) {
          const Padded out(backend, real(), HostMatrix(n, (n + 2) * batch, NAN), batch);
          backend.fill(DeviceProgram(backend, kernel_),
                       Padded(backend, real(), kernel_.features(n, 1)).repeated(batch),
                       Padded(backend, real(), kernel_.features(n + 2, 2, batch), batch), out);
          return result_of(out);
        },
        1);
  }
  constexpr Size kRows = 259;
  expect_pass_in_pieces(
      kRows * kRows / 2,
      [&](Backend& backend) {
        const Padded out(backend, real(), HostMatrix(kRows, kRows, NAN));
        backend.fill_lower(DeviceProgram(backend, kernel_),
                           Padded(backend, real(), kernel_.features(kRows, 1)),
                           Padded(backend, real(), random_matrix(kRows, 1, 2)), out);
        HostMatrix lower = result_of(out);
        for (Size j = 0; j < kRows; ++j) std::fill_n(&lower(0, j), j, 0.0);
        return lower;
      },
      1);
}

TEST_P(CudaPieces, Product) {
  constexpr Size kRows = 1543;
  constexpr Size kPoints = 21;
  expect_pass_in_pieces(
      kRows * kPoints,
      [&](Backend& backend) {
        const Padded out(backend, real(), HostMatrix(kRows, 25, NAN));
        backend.kernel_product(DeviceProgram(backend, kernel_),
                               Padded(backend, real(), kernel_.features(kRows, 1)),
                               Padded(backend, real(), kernel_.features(kPoints, 2)),
                               Padded(backend, real(), random_matrix(kPoints, 25, 3)), out);
        return result_of(out);
      },
      std::sqrt(kPoints));
}

TEST_P(CudaPieces, ParameterContraction) {
  constexpr Size kRows = 141;
  constexpr Size kCols = 107;
  for (const detail::Pairs pairs : {detail::Pairs::all, detail::Pairs::upper}) {
    HostMatrix dense = random_matrix(kRows, kCols, 4);
    for (Size j = 0; j < kCols && pairs == detail::Pairs::upper; ++j) {
      for (Size i = j + kRows - kCols + 1; i < kRows; ++i) dense(i, j) = NAN;
    }
    expect_pass_in_pieces(
        kRows * kCols / 2,
        [&](Backend& backend) {
          const Padded slots(backend, Real::f64, HostMatrix(kernel_.slot_count, 1, 1));
          backend.contract_parameters(
              DeviceProgram(backend, kernel_), Padded(backend, real(), kernel_.features(kRows, 1)),
              Padded(backend, real(), kernel_.features(kCols, 2)),
              {Padded(backend, real(), dense), -1.5, Padded(backend, real(), random_matrix(kRows, 3, 5)),
               Padded(backend, real(), random_matrix(kCols, 3, 6)), 0.5},
              pairs, slots);
          return result_of(slots);
        },
        std::sqrt(kRows * kCols));
  }
}

TEST_P(CudaPieces, PointContraction) {
  constexpr Size kRows = 19;
  constexpr Size kCols = 11;
  constexpr Size kItems = 13;
  expect_pass_in_pieces(
      kRows * kCols * kItems,
      [&](Backend& backend) {
        const auto batch_of = [&](const HostMatrix& values) {
          return Padded(backend, real(), values, kItems);
        };
        const Padded out(backend, Real::f64, HostMatrix(kCols, kernel_.feature_count * kItems, 1), kItems);
        backend.contract_points(DeviceProgram(backend, kernel_), batch_of(kernel_.features(kRows, 1, kItems)),
                                batch_of(kernel_.features(kCols, 2, kItems)),
                                {batch_of(random_matrix(kRows, kCols * kItems, 4)), -1.5,
                                 batch_of(random_matrix(kRows, 3 * kItems, 5)),
                                 batch_of(random_matrix(kCols, 3 * kItems, 6)), 0.5},
                                out);
        return result_of(out);
      },
      std::sqrt(kRows));
}

}  // namespace
}  // namespace krig::test
