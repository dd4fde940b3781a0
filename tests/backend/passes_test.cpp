#include <cfenv>
#include <cmath>

#include "backend/oracle.hpp"
#include "backend/select.hpp"

namespace krig::test {
namespace {

using detail::cpu_backend;
using detail::Pairs;
using detail::Weights;

struct PairShape {
  Size n;
  Size m;
};
constexpr PairShape kPairShapes[] = {{0, 2}, {2, 0}, {1, 1}, {2, 63}, {63, 1}, {65, 63}, {257, 2}, {9, 257}};

class FusedPass : public ::testing::TestWithParam<KernelCase> {
 protected:
  // The table of a general Matérn is good to about 1e-14.
  double units(Real real) const {
    return real == Real::f64 && kernel.uses(detail::Profile::matern_table) ? 100 : 8;
  }

  const KernelCase& kernel = GetParam();
  Backend& cpu = cpu_backend(3);
  const DeviceProgram program{cpu, kernel};
};
INSTANTIATE_TEST_SUITE_P(, FusedPass, ::testing::ValuesIn(kernel_cases()),
                         ::testing::PrintToStringParamName());

TEST_P(FusedPass, FillAndProductMatchTheOracle) {
  for (const PairShape shape : kPairShapes) {
    SCOPED_TRACE(::testing::Message() << shape.n << " x " << shape.m);
    const HostMatrix a = kernel.features(shape.n, 1);
    const HostMatrix b = kernel.features(shape.m, 2);
    const HostMatrix v = random_matrix(shape.m, shape.n % 3 + 1, 3);
    const Expected k = expected_kernel(kernel, a, b);
    Expected product = expected_product(1, k.value, v);
    product.size = expected_product(1, k.size, v).size;
    on_every_simd_target([&](Real real) {
      const Padded left(cpu, real, a);
      const Padded right(cpu, real, b);
      const Padded out(cpu, real, HostMatrix(shape.n, shape.m, NAN));
      cpu.fill(program, left, right, out);
      EXPECT_TRUE(within(out.read(), k, real, units(real)));
      EXPECT_TRUE(out.padding_is_intact());
      for (const Real wide : {real, Real::f64}) {
        const Padded result(cpu, wide, HostMatrix(shape.n, v.cols, NAN));
        cpu.kernel_product(program, left, right, Padded(cpu, wide, v), result);
        EXPECT_TRUE(within(result.read(), product, real, units(real)));
        EXPECT_TRUE(result.padding_is_intact());
      }
    });
  }
}

TEST_P(FusedPass, SymmetricPassesMatchTheOracle) {
  for (const Size n : {0, 1, 2, 63, 65, kernel.name == "matern52" ? 257 : 131}) {
    SCOPED_TRACE(n);
    const HostMatrix a = kernel.features(n, 4);
    const HostMatrix noise = random_matrix(n, 1, 5);
    const HostMatrix v = random_matrix(n, 1 + n % 3, 6);
    Expected k = expected_kernel(kernel, a, a);
    Expected product = expected_product(1, k.value, v);
    product.size = expected_product(1, k.size, v).size;
    for (Size j = 0; j < n; ++j) {
      k.value(j, j) += noise(j, 0);
      for (Size i = 0; i < j; ++i) k.size(i, j) = NAN;
    }
    on_every_simd_target([&](Real real) {
      const Padded points(cpu, real, a);
      const Padded out(cpu, real, HostMatrix(n, n, NAN));
      cpu.fill_lower(program, points, Padded(cpu, real, noise), out);
      EXPECT_TRUE(within(out.read(), k, real, units(real)));
      EXPECT_TRUE(out.padding_is_intact());
      const Padded result(cpu, real, HostMatrix(n, v.cols, NAN));
      cpu.kernel_product(program, points, points, Padded(cpu, real, v), result);
      EXPECT_TRUE(within(result.read(), product, real, units(real)));
    });
  }
}

TEST_P(FusedPass, BatchedFillTakesRepeatedPoints) {
  for (const PairShape shape : {PairShape{1, 1}, PairShape{4, 4}, PairShape{17, 3}}) {
    const Size batch = shape.n == 1 ? 700 : 9;
    const HostMatrix a = kernel.features(shape.n, 7, batch);
    const HostMatrix b = kernel.features(shape.m, 8);
    const Expected k = expected_kernel(kernel, a, b, batch);
    const Expected flipped = expected_kernel(kernel, b, a, batch);
    on_every_simd_target([&](Real real) {
      const Padded own(cpu, real, a, batch);
      const Padded shared(cpu, real, b);
      const Padded out(cpu, real, HostMatrix(shape.n, shape.m * batch), batch);
      const Padded other(cpu, real, HostMatrix(shape.m, shape.n * batch), batch);
      cpu.fill(program, own, shared.repeated(batch), out);
      cpu.fill(program, shared.repeated(batch), own, other);
      EXPECT_TRUE(within(out.read(), k, real, units(real)));
      EXPECT_TRUE(within(other.read(), flipped, real, units(real)));
      EXPECT_TRUE(out.padding_is_intact());
    });
  }
}

Expected started_at_one(Expected sums) {
  for (double& value : sums.value.values) value += 1;
  for (double& size : sums.size.values) size += 1;
  return sums;
}

// Weights that are dense, of low rank, or both.
struct TestWeights {
  TestWeights(Size n, Size m, Size rank, bool has_dense, Size items = 1)
      : batch(items),
        dense(random_matrix(n, has_dense ? m * batch : 0, 11)),
        u(random_matrix(n, rank * batch, 12)),
        v(random_matrix(m, rank * batch, 13)),
        total(expected_product(0.5, u, transposed(v, batch), batch, has_dense ? -1.5 : 0, dense)) {}

  template <class Use>
  void upload(Backend& backend, Real real, const Use& use) const {
    const Padded on_dense(backend, real, dense, batch);
    const Padded on_u(backend, real, u, batch);
    const Padded on_v(backend, real, v, batch);
    use(Weights{dense.cols == 0 ? View{} : View(on_dense), -1.5, u.cols == 0 ? View{} : View(on_u),
                u.cols == 0 ? View{} : View(on_v), 0.5});
  }

  Size batch;
  HostMatrix dense;
  HostMatrix u;
  HostMatrix v;
  Expected total;
};

TEST_P(FusedPass, ContractionsMatchTheOracle) {
  int variant = 0;
  for (const PairShape shape : kPairShapes) {
    SCOPED_TRACE(::testing::Message() << shape.n << " x " << shape.m);
    const HostMatrix a = kernel.features(shape.n, 9);
    const HostMatrix b = kernel.features(shape.m, shape.n == 1 ? 9 : 10);
    ++variant;
    const TestWeights weights(shape.n, shape.m, variant % 3 == 1 ? 0 : variant, variant % 3 != 2);
    const ExpectedGradients expected = expected_gradients(kernel, a, b, weights.total);
    on_every_simd_target([&](Real real) {
      const Padded left(cpu, real, a);
      const Padded right(cpu, real, b);
      const Padded slots(cpu, Real::f64, HostMatrix(kernel.slot_count, 1, 1));
      const Padded points(cpu, Real::f64, HostMatrix(shape.m, kernel.feature_count, 1));
      weights.upload(cpu, real, [&](const Weights& uploaded) {
        cpu.contract_parameters(program, left, right, uploaded, Pairs::all, slots);
        cpu.contract_points(program, left, right, uploaded, points);
      });
      EXPECT_TRUE(within(slots.read(), started_at_one(expected.slots), real, units(real)));
      EXPECT_TRUE(within(points.read(), started_at_one(expected.points), real, units(real)));
      EXPECT_TRUE(slots.padding_is_intact() && points.padding_is_intact());
    });
  }
}

TEST_P(FusedPass, UpperContractionReadsOnlyItsTriangle) {
  for (const PairShape shape : {PairShape{1, 1}, {2, 2}, {65, 65}, {63, 2}, {257, 11}}) {
    SCOPED_TRACE(::testing::Message() << shape.n << " x " << shape.m);
    const Size offset = shape.n - shape.m;
    const HostMatrix a = kernel.features(shape.n, 14);
    const HostMatrix b = transposed(transposed(a).columns(offset, shape.m));
    TestWeights weights(shape.n, shape.m, 1, true);
    for (Size j = 0; j < shape.m; ++j) {
      weights.total.value(j + offset, j) /= 2;
      for (Size i = j + offset + 1; i < shape.n; ++i) {
        weights.dense(i, j) = NAN;
        weights.total.size(i, j) = 0;
      }
    }
    const Expected expected = expected_gradients(kernel, a, b, weights.total).slots;
    on_every_simd_target([&](Real real) {
      const Padded points(cpu, real, a);
      const Padded slots(cpu, Real::f64, HostMatrix(kernel.slot_count, 1));
      weights.upload(cpu, real, [&](const Weights& uploaded) {
        cpu.contract_parameters(program, points, points.row_range(offset, shape.m), uploaded, Pairs::upper,
                                slots);
      });
      EXPECT_TRUE(within(slots.read(), expected, real, units(real)));
    });
  }
}

// By the definition: the derivative of Σ weights ∘ K, with K from the oracle's values alone.
TEST_P(FusedPass, BatchedPointGradientsMatchFiniteDifferences) {
  const Size n = 19;
  const Size m = 2;
  const Size batch = 7;
  const Size count = kernel.feature_count;
  const HostMatrix a = kernel.features(n, 15);
  const HostMatrix b = kernel.features(m, 16, batch);
  const TestWeights weights(n, m, 2, true, batch);
  const Padded out(cpu, Real::f64, HostMatrix(m, count * batch), batch);
  weights.upload(cpu, Real::f64, [&](const Weights& uploaded) {
    cpu.contract_points(program, Padded(cpu, Real::f64, a).repeated(batch), Padded(cpu, Real::f64, b, batch),
                        uploaded, out);
  });
  const HostMatrix actual = out.read();
  constexpr double kStep = 0x1p-24;
  for (Size column = 0; column < count * batch; column += 1 + count / 10) {
    const Size item = column / count;
    for (Size j = 0; j < m; ++j) {
      long double difference = 0;
      for (const double sign : {-1, 1}) {
        HostMatrix moved = b.columns(item * count, count);
        moved(j, column % count) += sign * kStep;
        for (Size i = 0; i < n; ++i) {
          difference += sign * weights.total.value(i, item * m + j) * kernel_value(kernel, a, i, moved, j);
        }
      }
      EXPECT_NEAR(actual(j, column), static_cast<double>(difference / (2 * kStep)), 1e-9);
    }
  }
}

// k(0, x) for one feature.
HostMatrix profile_along(detail::Profile profile, Real real, const HostMatrix& x, double shape = 0,
                         int degree = 0) {
  Backend& cpu = cpu_backend();
  const KernelCase kernel{"", {{1, 0, 1}}, {{profile, 0, 1, 0, -1, 1, degree, shape}}, {}, 1, 3};
  const Padded out(cpu, real, HostMatrix(x.rows, 1));
  cpu.fill(DeviceProgram(cpu, kernel), Padded(cpu, real, x), Padded(cpu, real, HostMatrix(1, 1)), out);
  return out.read();
}

TEST(FusedMath, DecayIsWithinTwoUlpsOverItsWholeRange) {
  on_every_simd_target([](Real real) {
    // Twelve bits, so that x² and its root are exact.
    HostMatrix x(4096, 1);
    for (const double unit : {0x1p-40, 0x1p-12, 0x1p-8, real == Real::f64 ? 0x1.6p-3 : 0x1p-6}) {
      Expected expected(x.rows, 1);
      for (Size i = 0; i < x.rows; ++i) {
        x(i, 0) = unit * static_cast<double>(i);
        expected.value(i, 0) = static_cast<double>(std::exp(-static_cast<long double>(x(i, 0))));
        expected.size(i, 0) = std::ldexp(1, std::ilogb(expected.value(i, 0)));
      }
      const bool is_root_rounded = unit > 0x1p-12;  // A root that is an ulp off moves exp(−x) by x ulps
      if (!is_root_rounded) {
        EXPECT_TRUE(within(profile_along(detail::Profile::matern12, real, x), expected, real, 2));
      }
      for (Size i = 0; i < x.rows; ++i) {
        x(i, 0) = std::round(std::sqrt(x(i, 0)) * 256) / 256;
        expected.value(i, 0) = static_cast<double>(std::exp(-static_cast<long double>(x(i, 0) * x(i, 0))));
        expected.size(i, 0) = std::ldexp(1, std::ilogb(expected.value(i, 0)));
      }
      EXPECT_TRUE(within(profile_along(detail::Profile::rbf, real, x), expected, real, 2));
    }
  });
}

TEST(FusedMath, FarPointsGiveExactlyZeroAndNoDenormals) {
  using enum detail::Profile;
  on_every_simd_target([](Real real) {
    const bool wide = real == Real::f64;
    HostMatrix x(2000, 1);
    for (Size i = 0; i < x.rows; ++i) x(i, 0) = 0.5 * static_cast<double>(i);
    x(1999, 0) = wide ? 1e300 : 1e38;  // Its square overflows
    x(1998, 0) = wide ? 1e100 : 1e15;
    for (const detail::Profile profile : {rbf, matern12, matern32, matern52, rq, wendland}) {
      const HostMatrix k = profile_along(profile, real, x, profile == rq ? 100 : 1, 3);
      EXPECT_EQ(k(0, 0), 1);
      for (const Size i : {1997, 1998, 1999}) EXPECT_EQ(k(i, 0), 0) << static_cast<int>(profile);
      for (const double value : k.values) ASSERT_TRUE(value == 0 || value >= (wide ? 0x1p-1022 : 0x1p-126));
    }
  });
}

TEST(FusedMath, FarPointsHaveNoGradient) {
  Backend& cpu = cpu_backend();
  for (const char* name : {"rbf", "matern12", "matern52", "matern_table", "wendland", "tangents"}) {
    const KernelCase& kernel = kernel_case(name);
    on_every_simd_target([&](Real real) {
      const Padded near(cpu, real, kernel.features(9, 1));
      const Padded far(cpu, real, HostMatrix(1, kernel.feature_count, real == Real::f64 ? 1e300 : 1e37));
      const Padded ones(cpu, real, HostMatrix(9, 1, 1));
      const Padded slots(cpu, Real::f64, HostMatrix(kernel.slot_count, 1));
      const Padded points(cpu, Real::f64, HostMatrix(1, kernel.feature_count));
      const DeviceProgram program(cpu, kernel);
      cpu.contract_parameters(program, near, far, {ones}, Pairs::all, slots);
      cpu.contract_points(program, near, far, {ones}, points);
      EXPECT_EQ(slots.read(), HostMatrix(kernel.slot_count, 1)) << name;
      EXPECT_EQ(points.read(), HostMatrix(1, kernel.feature_count)) << name;
    });
  }
}

TEST(FusedMath, AnOverflowingDotProductIsNotHidden) {
  Backend& cpu = cpu_backend();
  for (const char* name : {"power", "long_product"}) {
    const KernelCase& kernel = kernel_case(name);
    on_every_simd_target([&](Real real) {
      const Padded huge(cpu, real, HostMatrix(3, kernel.feature_count, real == Real::f64 ? 1e200 : 1e30));
      const Padded out(cpu, real, HostMatrix(3, 3));
      cpu.fill(DeviceProgram(cpu, kernel), huge, huge, out);
      for (const double value : out.read().values) EXPECT_FALSE(std::isfinite(value));
    });
  }
}

TEST(FusedMath, TheCallersFloatingPointModeIsIgnoredAndRestored) {
  const HostMatrix x = random_matrix(100, 1, 1, 5);
  const HostMatrix usual = profile_along(detail::Profile::matern52, Real::f64, x);
  std::fesetround(FE_UPWARD);
  const HostMatrix again = profile_along(detail::Profile::matern52, Real::f64, x);
  const volatile double tiny = 0x1p-1022;
  const volatile double denormal = tiny / 4;
  const volatile double rounded = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(again, usual);
  EXPECT_GT(denormal, 0);
  EXPECT_GT(rounded, 1);
}

}  // namespace
}  // namespace krig::test
