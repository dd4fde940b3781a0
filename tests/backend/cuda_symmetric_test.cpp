// Products of points with themselves, which take half of K's entries once the pairs of tiles fill the GPU.

#include <cmath>
#include <optional>

#include "backend/cuda_support.hpp"

namespace krig::test {
namespace {

using detail::Profile;

class CudaSymmetric : public CudaParity {
 protected:
  struct Outcome {
    HostMatrix sums;
    double instructions;
    bool is_symmetric;  // Only the simulator tells
  };
  Outcome multiply(Backend& backend, const KernelCase& kernel, const HostMatrix& rows, const HostMatrix& x,
                   const HostMatrix& v, Real type) const {
    const auto clearings = [] { return is_simulated() ? simulator_count("launches: memsets") : 0; };
    const double start = simulated_instructions();
    const unsigned long cleared = clearings();
    const Padded points(backend, real(), x);
    const Padded others(backend, real(), rows);
    const Padded out(backend, type, HostMatrix(rows.rows, v.cols, NAN));
    backend.kernel_product(DeviceProgram(backend, kernel), &rows == &x ? points : others, points,
                           Padded(backend, type, v), out);
    HostMatrix sums = result_of(out);
    return {sums, simulated_instructions() - start, clearings() > cleared};
  }

  static HostMatrix sample_of(const HostMatrix& all, Size count) {
    HostMatrix sample(count, all.cols);
    for (Size k = 0; k < count; ++k) {
      for (Size j = 0; j < all.cols; ++j) sample(k, j) = all(k * (all.rows - 1) / (count - 1), j);
    }
    return sample;
  }

  // A sample of rows is compared, among them the first and the last.
  Outcome expect_right(const KernelCase& kernel, const HostMatrix& x, Size columns, Real type,
                       bool is_symmetric = true) const {
    const Size count = std::min<Size>(x.rows, 601);
    const HostMatrix v = random_matrix(x.rows, columns, 2);
    Outcome gpu = multiply(detail::cuda_backend(), kernel, x, x, v, type);
    EXPECT_TRUE(agree(sample_of(gpu.sums, count),
                      multiply(detail::cpu_backend(), kernel, sample_of(x, count), x, v, type).sums,
                      tolerance(GetParam(), std::sqrt(x.rows))))
        << kernel << " of " << kernel.feature_count << " features, " << x.rows << " x " << columns;
    EXPECT_EQ(gpu.is_symmetric, is_symmetric && is_simulated())
        << kernel << ", " << x.rows << " x " << columns;
    return gpu;
  }

  // The rows of a tile: 512 or 256 for one column, and half as many for more.
  Size height(Size columns) const { return (real() == Real::f64 ? 256 : 512) / (columns == 1 ? 1 : 2); }

  void expect_share_of_instructions(const KernelCase& kernel, Size n, Size columns, Real type,
                                    double share) const {
    const HostMatrix x = kernel.features(n, 1);
    const double spent = expect_right(kernel, x, columns, type).instructions;
    const Size rows = height(1);
    const Outcome some = multiply(detail::cuda_backend(), kernel, kernel.features(rows, 3), x,
                                  random_matrix(n, columns, 2), type);
    EXPECT_LE(spent, share * some.instructions * static_cast<double>(n) / static_cast<double>(rows))
        << kernel;
  }
};
KRIG_IN_BOTH_PRECISIONS(CudaSymmetric);

TEST_P(CudaSymmetric, OneColumnTakesHalfTheEntries) {
  const PosedGpu small(4);
  expect_share_of_instructions(lone_factor(Profile::matern52, 5), 7 * height(1) + 3, 1, Real::f64, 0.7);
  if (real() == Real::f32) return;
  // Each group is then more than one tile high.
  expect_share_of_instructions(lone_factor(Profile::matern12, 1), 14 * height(1) + 65, 1, real(), 0.7);
}

TEST_P(CudaSymmetric, SeveralColumnsTakeHalfTheEntries) {
  const PosedGpu small(4);
  expect_share_of_instructions(lone_factor(Profile::matern52, 8), 7 * height(16) - 3, 16, Real::f64, 0.7);
}

TEST_P(CudaSymmetric, OneColumnOfEveryForm) {
  const PosedGpu small(1);
  for (const KernelCase& kernel :
       {lone_factor(Profile::rbf, 4), lone_factor(Profile::matern32, 8), lone_factor(Profile::matern12, 2)}) {
    expect_right(kernel, kernel.features(2 * height(1) + 7, 1), 1, real());
  }
}

// Three groups and four, since an even number has an offset with only half as many pairs.
TEST_P(CudaSymmetric, SeveralColumnsOfEveryForm) {
  const PosedGpu small(1);
  Size trial = 0;
  for (const Profile profile : {Profile::rbf, Profile::matern32, Profile::matern52}) {
    for (const int count : {4 + static_cast<int>(trial), 9 + 3 * static_cast<int>(trial)}) {
      const KernelCase kernel = lone_factor(profile, count);
      const Size rows = count > 8 ? 128 : height(2);
      expect_right(kernel, kernel.features((2 + trial % 2) * rows + 1 + 13 * trial, 1),
                   std::array{6, 9, 16, 5, 17, 32}[trial], trial % 3 == 0 ? Real::f64 : real());
      ++trial;
    }
  }
  for (const char* name : {"matern12", "shared_features"}) {
    expect_right(kernel_case(name), kernel_case(name).features(2 * height(2) + 11, 1), 7, real());
  }
}

TEST_P(CudaSymmetric, AFewColumnsUnlessTf32IsSlow) {
  const detail::Rates rates = detail::cuda_backend().rates();
  const PosedGpu small(1);
  const KernelCase kernel = lone_factor(Profile::matern32, 6);
  expect_right(kernel, kernel.features(2 * height(2) + 9, 1), 2, real(),
               real() == Real::f64 || rates.float32 < 8 * rates.float64);
}

// Groups of two tiles, and more offsets than have parts of their own.
TEST_P(CudaSymmetric, LaunchesShareTheirParts) {
  const PosedGpu small(1);
  const KernelCase kernel = lone_factor(Profile::rbf, real() == Real::f64 ? 4 : 9);
  expect_right(kernel, kernel.features(10 * 128 + 5, 1), 17, real());
}

TEST_P(CudaSymmetric, DistantClustersTakeDifferences) {
  const PosedGpu small(1);
  const KernelCase kernel = lone_factor(Profile::matern52, 4);
  HostMatrix x = kernel.features(2 * height(2) + 70, 1);
  for (Size i = 3; i < x.rows; i += 21) x(i, 1) = static_cast<float>(x(i, 1) + 5000);
  x(100, 2) = x(x.rows - 2, 2) = real() == Real::f64 ? 1e300 : 1e38F;
  expect_right(kernel, x, 8, real());
}

TEST_P(CudaSymmetric, ASlowGpuGetsAFewPairsALaunch) {
  const PosedGpu slow(1, 1e-7);
  const KernelCase kernel = lone_factor(Profile::rbf, 4);
  const unsigned long start = is_simulated() ? simulator_count("launches: kernels") : 0;
  expect_right(kernel, kernel.features(3 * height(2) + 1, 1), 5, real());
  EXPECT_TRUE(!is_simulated() || simulator_count("launches: kernels") - start >= 10);
}

// With the GPU's own number of processors, which takes the simulator too long.
TEST_P(CudaSymmetric, RepeatsBitForBit) {
  std::optional<PosedGpu> small;
  if (is_simulated()) small.emplace(1);
  const KernelCase kernel = lone_factor(Profile::matern52, 8);
  for (const Size columns : {1, 16}) {
    const HostMatrix x = kernel.features(is_simulated() ? 2 * height(columns) + 1 : 70001, 1);
    EXPECT_EQ(expect_right(kernel, x, columns, Real::f64).sums,
              expect_right(kernel, x, columns, Real::f64).sums);
  }
}

}  // namespace
}  // namespace krig::test
