#include <cmath>

#include "backend/cuda_support.hpp"

namespace krig::test {
namespace {

struct Block {
  Size n;
  Size m;
};
std::ostream& operator<<(std::ostream& out, Block block) { return out << block.n << " x " << block.m; }

constexpr Block kBlocks[] = {{0, 2}, {2, 0}, {1, 1}, {2, 63}, {63, 1}, {65, 63}, {257, 2}, {1, 257}};

class CudaPasses : public CudaParity {
 protected:
  // Rounding errors of random signs grow with the root of their number.
  static double growth(Size terms) { return std::sqrt(static_cast<double>(terms)); }

  HostMatrix product(Backend& backend, const KernelCase& kernel, const HostMatrix& a, const HostMatrix& b,
                     const HostMatrix& v, Real type) const {
    const Padded out(backend, type, HostMatrix(a.rows, v.cols, NAN));
    backend.kernel_product(DeviceProgram(backend, kernel), Padded(backend, real(), a),
                           Padded(backend, real(), b), Padded(backend, type, v), out);
    return result_of(out);
  }

  void expect_same_product(const KernelCase& kernel, Block block, Size columns, Real type) const {
    const HostMatrix a = kernel.features(block.n, 1);
    const HostMatrix b = kernel.features(block.m, 2);
    const HostMatrix v = random_matrix(block.m, columns, 3);
    EXPECT_TRUE(
        same([&](Backend& backend) { return product(backend, kernel, a, b, v, type); }, growth(block.m)))
        << kernel << " of " << kernel.feature_count << " features, " << block << " x " << columns;
  }

  // Variant 0 has dense weights, 1 has low-rank ones, and 2 has both.
  struct TestWeights {
    TestWeights(Backend& backend, Real type, const HostMatrix& values, Size batch, int variant)
        : dense(backend, type, values, batch),
          u(backend, type, random_matrix(dense.rows, 3 * batch, 5), batch),
          v(backend, type, random_matrix(dense.cols, 3 * batch, 6), batch),
          weights{variant == 1 ? View{} : View(dense), -1.5, variant == 0 ? View{} : View(u),
                  variant == 0 ? View{} : View(v), 0.5} {}
    Padded dense;
    Padded u;
    Padded v;
    detail::Weights weights;
  };

  void expect_same_slots(const KernelCase& kernel, Block block, detail::Pairs pairs, int variant) const {
    const HostMatrix a = kernel.features(block.n, 1);
    const HostMatrix b = kernel.features(block.m, block.n == block.m ? 1 : 2);
    HostMatrix dense = random_matrix(block.n, block.m, 4);
    for (Size j = 0; j < block.m && pairs == detail::Pairs::upper; ++j) {
      for (Size i = j + block.n - block.m + 1; i < block.n; ++i) dense(i, j) = NAN;
    }
    const auto work = [&](Backend& backend) {
      const Padded slots(backend, Real::f64, HostMatrix(kernel.slot_count, 1, 1));
      backend.contract_parameters(DeviceProgram(backend, kernel), Padded(backend, real(), a),
                                  Padded(backend, real(), b),
                                  TestWeights(backend, real(), dense, 1, variant).weights, pairs, slots);
      return result_of(slots);
    };
    EXPECT_TRUE(same(work, growth(block.n * block.m))) << kernel << ", " << block << ", variant " << variant;
  }

  // In a batch, variant 0 repeats a and variant 1 repeats b.
  void expect_same_slopes(const KernelCase& kernel, Block block, Size batch, int variant) const {
    const auto work = [&](Backend& backend) {
      const Padded a(backend, real(), kernel.features(block.n, 1, batch), batch);
      const Padded b(backend, real(), kernel.features(block.m, block.n == block.m ? 1 : 2, batch), batch);
      const TestWeights w(backend, real(), random_matrix(block.n, block.m * batch, 4), batch, variant);
      const Padded out(backend, Real::f64, HostMatrix(block.m, kernel.feature_count * batch, 1), batch);
      backend.contract_points(DeviceProgram(backend, kernel), variant == 0 ? a.repeated(batch) : View(a),
                              variant == 1 ? b.repeated(batch) : View(b), w.weights, out);
      return result_of(out);
    };
    EXPECT_TRUE(same(work, growth(block.n)))
        << kernel << ", " << block << " x " << batch << ", variant " << variant;
  }
};
KRIG_IN_BOTH_PRECISIONS(CudaPasses);

TEST_P(CudaPasses, Fill) {
  for (const KernelCase& kernel : kernel_cases()) {
    for (const Block block : kBlocks) {
      const Size batch = block.n == 1 && block.m == 1 ? 40 : block.n * block.m < 200 ? 2 : 1;
      const auto work = [&](Backend& backend) {
        const Padded a(backend, real(), kernel.features(block.n, 1, batch), batch);
        const Padded b(backend, real(), kernel.features(block.m, 2, batch), batch);
        const Padded out(backend, real(), HostMatrix(block.n, block.m * batch, NAN), batch);
        backend.fill(DeviceProgram(backend, kernel), block.n == 63 ? a.repeated(batch) : View(a),
                     block.m == 63 ? b.repeated(batch) : View(b), out);
        return result_of(out);
      };
      EXPECT_TRUE(same(work)) << kernel << ", " << block;
    }
  }
}

TEST_P(CudaPasses, FillLower) {
  for (const char* name : {"rbf", "matern52", "shared_features"}) {
    const KernelCase& kernel = kernel_case(name);
    for (const Size n : kParitySizes) {
      const auto work = [&](Backend& backend) {
        const Padded out(backend, real(), HostMatrix(n, n, NAN));
        backend.fill_lower(DeviceProgram(backend, kernel), Padded(backend, real(), kernel.features(n, 1)),
                           Padded(backend, real(), random_matrix(n, 1, 2)), out);
        HostMatrix lower = result_of(out);
        for (Size j = 0; j < n; ++j) std::fill_n(&lower(0, j), j, 0.0);
        return lower;
      };
      EXPECT_TRUE(same(work)) << name << ", " << n;
    }
  }
}

TEST_P(CudaPasses, ProductOfEveryKernel) {
  Size trial = 0;
  for (const KernelCase& kernel : kernel_cases()) {
    for (const Block block : kBlocks) {
      ++trial;
      expect_same_product(kernel, block, 1 + trial % 3 * 2, trial % 5 < 2 ? Real::f64 : real());
    }
  }
}

TEST_P(CudaPasses, ProductOfAnyWidth) {
  for (const KernelCase& kernel : {lone_factor(detail::Profile::rbf, 5), kernel_case("matern12")}) {
    for (const Size columns : {0, 1, 2, 4, 5, 16, 17, 20, 21, 65}) {
      expect_same_product(kernel, {63, 65}, columns, real());
    }
    expect_same_product(kernel, {515, 17}, 2, real());
  }
}

// Each block's share of such a sum is several runs of short sums, even on a large GPU.
TEST_P(CudaPasses, ProductKeepsLongSumsInDouble) {
  const Size m = is_simulated() ? 60000 : 4000000;
  const KernelCase kernel = lone_factor(detail::Profile::rbf, 1);
  HostMatrix v(m, 1, 1 + 0x1p-10);
  v(0, 0) = 0x1p40;  // A float32 sum would lose all that follows
  const double sum =
      product(detail::cuda_backend(), kernel, HostMatrix(1, 2), HostMatrix(m, 2), v, Real::f64)(0, 0);
  constexpr double kLongestShortSum = 512;
  EXPECT_NEAR(sum / 1.5 - 0x1p40, static_cast<double>(m - 1) * (1 + 0x1p-10), kLongestShortSum + 1);
}

// Wide float32 products of one smooth factor take the tensor cores.
TEST_P(CudaPasses, ProductOnTensorCores) {
  using enum detail::Profile;
  for (const int count : {1, 8, 9, 24}) {
    expect_same_product(lone_factor(count == 8   ? matern52
                                    : count == 9 ? matern32
                                                 : rbf,
                                    count),
                        {257, 259},
                        count == 1   ? 21
                        : count == 8 ? 16
                                     : 5,
                        count == 8 ? Real::f64 : real());
  }
}

// Only with few processors are a block's points whole stages, which have a loop of their own.
TEST_P(CudaPasses, ProductOnTensorCoresInWholeStages) {
  if (real() == Real::f64) return;
  using enum detail::Profile;
  const PosedGpu small(1);
  for (const detail::Profile profile : {rbf, matern32, matern52}) {
    for (const int count : {7, 17}) expect_same_product(lone_factor(profile, count), {256, 1163}, 7, real());
  }
}

// Expanding the square would lose every digit of the distances within the far cluster.
TEST_P(CudaPasses, ProductOfDistantClustersTakesDifferences) {
  const KernelCase kernel = lone_factor(detail::Profile::matern52, 3);
  HostMatrix x = kernel.features(300, 1);
  for (Size i = 150; i < 299; ++i) x(i, 1) = static_cast<float>(x(i, 1) + 5000);
  x(299, 2) = 1e38F;
  const HostMatrix v = random_matrix(300, 8, 2);
  EXPECT_TRUE(same([&](Backend& backend) { return product(backend, kernel, x, x, v, real()); }, growth(150)));
}

// A far row is as accurate as a near one against near points, even if its norm overflows.
TEST_P(CudaPasses, ProductTakesDifferencesOnlyBetweenFarPoints) {
  const KernelCase kernel = lone_factor(detail::Profile::matern52, 8);
  const HostMatrix near = kernel.features(256, 1);
  const HostMatrix v = random_matrix(256, 16, 2);
  HostMatrix far = near;
  for (Size i = 0; i < far.rows; i += 16) far(i, 1) = std::array<float, 4>{6.5, 9, 3e14, 1e38}[i / 16 % 4];
  const auto instructions = [&](const HostMatrix& a, const HostMatrix& b) {
    const double start = simulated_instructions();
    EXPECT_TRUE(
        same([&](Backend& backend) { return product(backend, kernel, a, b, v, real()); }, growth(256)));
    return simulated_instructions() - start;
  };
  const PosedGpu small(1);
  const double least = instructions(near, near);
  EXPECT_LE(instructions(far, near), 1.01 * least);
  EXPECT_LE(instructions(near, far), 1.01 * least);
  instructions(far, far);
}

// Single entries, from the origin out to beyond where the expansion is trusted.
TEST_P(CudaPasses, ProductEntriesAreAccurateAtEveryRange) {
  using enum detail::Profile;
  HostMatrix picks(256, 16);
  for (Size c = 0; c < 16; ++c) picks(16 * c, c) = 1;
  for (const detail::Profile profile : {rbf, matern32, matern52}) {
    const KernelCase kernel = lone_factor(profile, 4);
    const double edge = std::sqrt(profile == rbf ? 6 : profile == matern32 ? 12 : 36);
    HostMatrix x = random_matrix(256, 5, 1, 0.05);
    for (Size i = 0; i < 256; ++i) {
      const double radius = edge * std::array{0.1, 0.95, 1.1, 8.0}[i / 64];
      for (Size f = 1; f < 5; ++f) x(i, f) = static_cast<float>(x(i, f) + radius / 2);
    }
    // The expansion's condition number is 2 ‖x‖² × |slope|.
    EXPECT_TRUE(same([&](Backend& backend) { return product(backend, kernel, x, x, picks, real()); }, 12));
  }
}

TEST_P(CudaPasses, ParameterContraction) {
  int trial = 0;
  for (const KernelCase& kernel : kernel_cases()) {
    for (const Block block : kBlocks) expect_same_slots(kernel, block, detail::Pairs::all, ++trial % 3);
  }
}

TEST_P(CudaPasses, UpperContractionReadsOnlyItsTriangle) {
  for (const char* name : {"matern52", "matern12"}) {
    for (const Block block : {Block{1, 1}, {2, 2}, {63, 63}, {65, 1}, {257, 65}, {257, 257}}) {
      expect_same_slots(kernel_case(name), block, detail::Pairs::upper, 2);
    }
  }
}

TEST_P(CudaPasses, PointContraction) {
  int trial = 0;
  for (const KernelCase& kernel : kernel_cases()) {
    for (const Block block : {Block{0, 2}, {2, 0}, {1, 1}, {2, 9}, {63, 1}, {65, 2}, {257, 2}}) {
      expect_same_slopes(kernel, block, block.n * block.m < 100 ? 3 : 1, ++trial % 3);
    }
  }
  for (const Block block : {Block{1, 257}, {65, 63}, {257, 65}}) {
    expect_same_slopes(kernel_case("matern52"), block, 2, ++trial % 3);
  }
}

// So many that their sums do not fit in shared memory.
TEST_P(CudaPasses, ContractionsTakeAnyNumberOfFeatures) {
  for (const int count : {511, 1022, 1100}) {
    const KernelCase kernel = lone_factor(detail::Profile::rbf, count);
    expect_same_slots(kernel, {130, 5}, detail::Pairs::all, 0);
    expect_same_slopes(kernel, {130, 3}, 2, 0);
  }
}

// The GPU has exponentials and square roots of its own.
TEST_P(CudaPasses, ProfilesAreAccurateOverTheirWholeRange) {
  Backend& gpu = detail::cuda_backend();
  const double epsilon = detail::epsilon_of(real());
  const double least = real() == Real::f64 ? 1e-307 : 1e-37;
  for (const detail::Profile profile : {detail::Profile::rbf, detail::Profile::matern12}) {
    HostMatrix x = random_matrix(6000, 2, 1);
    for (Size i = 0; i < x.rows; ++i) {  // Twelve bits, so that the square is exact
      x(i, 1) = std::ldexp(std::round(4095 * x(i, 1)), static_cast<int>(i % 30) - 30);
    }
    const Padded out(gpu, real(), HostMatrix(x.rows, 1));
    gpu.fill(DeviceProgram(gpu, lone_factor(profile, 1)), Padded(gpu, real(), x),
             Padded(gpu, real(), HostMatrix(1, 2)), out);
    const HostMatrix k = out.read();
    for (Size i = 0; i < x.rows; ++i) {
      const long double exponent = profile == detail::Profile::rbf ? x(i, 1) * x(i, 1) : std::abs(x(i, 1));
      const auto expected = static_cast<double>(1.5L * std::exp(-exponent));
      // A rounded root, or float32's rounded product with log₂e, costs a unit for each 1 of the exponent.
      const bool is_rounded = real() == Real::f32 || profile == detail::Profile::matern12;
      const double units = real() == Real::f64 ? 1.5 : 3;
      ASSERT_NEAR(k(i, 0), expected,
                  least + expected * epsilon * units * static_cast<double>(is_rounded ? 1 + exponent : 1))
          << x(i, 1);
    }
  }
}

TEST_P(CudaPasses, FarAndNearPointsGiveFiniteResults) {
  const double far = real() == Real::f64 ? 1e300 : 1e37F;
  for (const char* name :
       {"rbf", "matern12", "matern32", "matern52", "matern_table", "wendland", "tangents"}) {
    const KernelCase& kernel = kernel_case(name);
    HostMatrix b(3, kernel.feature_count);
    for (Size f = 0; f < b.cols; ++f) {
      b(0, f) = far;
      b(1, f) = real() == Real::f64 ? 1e-160 : 1e-21F;  // Its square is denormal
    }
    Backend& gpu = detail::cuda_backend();
    const DeviceProgram program(gpu, kernel);
    const Padded origin(gpu, real(), HostMatrix(1, b.cols));
    const Padded points(gpu, real(), b);
    const Padded values(gpu, real(), HostMatrix(1, 3, 1));
    const Padded slots(gpu, Real::f64, HostMatrix(kernel.slot_count, 1));
    const Padded slopes(gpu, Real::f64, HostMatrix(3, b.cols));
    gpu.contract_parameters(program, origin, points, {values}, detail::Pairs::all, slots);
    gpu.contract_points(program, origin, points, {values}, slopes);
    gpu.fill(program, origin, points, values);
    HostMatrix expected(1, 3, kernel.terms[0].coefficient);
    expected(0, 0) = 0;
    EXPECT_TRUE(agree(values.read(), expected, tolerance(GetParam()))) << name;
    expected = HostMatrix(kernel.slot_count, 1);
    expected(0, 0) = 2;
    EXPECT_TRUE(agree(slots.read(), expected, tolerance(GetParam()))) << name;
    const HostMatrix by_point = slopes.read();
    for (Size f = 0; f < b.cols; ++f) {
      EXPECT_TRUE(by_point(0, f) == 0 && std::abs(by_point(1, f)) < 2 && by_point(2, f) == 0) << name;
    }
  }
}

TEST_P(CudaPasses, ProductDoesNotHideNaN) {
  const KernelCase& kernel = kernel_case("matern52");
  const HostMatrix x = kernel.features(256, 1);
  HostMatrix v = random_matrix(256, 6, 2);
  v(100, 2) = NAN;
  EXPECT_TRUE(same([&](Backend& backend) { return product(backend, kernel, x, x, v, real()); }, growth(256)));
}

}  // namespace
}  // namespace krig::test
