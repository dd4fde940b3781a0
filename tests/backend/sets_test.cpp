// Backend::condition_sets against textbook formulas on the CPU, and the GPU against the CPU.

#include "backend/cuda_support.hpp"
#include "backend/oracle.hpp"

namespace krig::test {
namespace {

// Point i's set is the rows from i on, and some sets are short.
struct SetsCase {
  SetsCase(const KernelCase& of, Size members, Size count, Size columns)
      : kernel(of),
        size(members),
        targets(columns),
        pool(rows_of(members + 2, 1)),
        points(rows_of(count, 2)),
        sets(detail::round_up(size * count, 2), -1) {
    for (Size i = 0; i < count; ++i) {
      for (Size a = 0; a < (i % 5 == 2 ? i % size : size); ++a)
        sets[i * size + a] = static_cast<int>((i + a) % pool.rows);
    }
  }
  // The noise is large enough for the cases' kernels that are not positive definite.
  HostMatrix rows_of(Size count, std::uint64_t seed) const {
    HostMatrix rows = random_matrix(count, kernel.feature_count + 1 + targets, seed + 10);
    std::ranges::copy(kernel.features(count, seed).values, rows.values.begin());
    for (Size i = 0; i < count; ++i) rows(i, kernel.feature_count) += 2 + static_cast<double>(size);
    return rows;
  }

  struct Results {
    HostMatrix results;
    HostMatrix weights;
    HostMatrix sums;
    HostMatrix adjoints;
  };
  Results run(Backend& backend) const {
    const auto padded = [&](const HostMatrix& values) { return Padded(backend, Real::f64, values); };
    const Padded own_pool = padded(pool);
    const Padded own_points = padded(points);
    const Padded results = padded({points.rows, 1 + targets});
    const Padded weights = padded({size, points.rows});
    const Padded sums = padded({kernel.slot_count + 2, 1, 1});
    const Padded adjoints = padded({size + 1, points.rows});
    const detail::DeviceMatrix members =
        uploaded(backend, Real::f64,
                 detail::host_view(reinterpret_cast<const double*>(sets.data()), std::ssize(sets) / 2));
    backend.condition_sets(DeviceProgram(backend, kernel), {own_pool, own_points, members.as<std::int32_t>(),
                                                            size, 1e-14, results, weights, sums, adjoints});
    return {result_of(results), result_of(weights), result_of(sums), result_of(adjoints)};
  }

  const KernelCase& kernel;
  Size size;
  Size targets;
  HostMatrix pool;
  HostMatrix points;
  std::vector<std::int32_t> sets;
};

// b and v solve their equations, and the sums are the oracle's contraction with u vᵀ.
void expect_conditionals(const SetsCase& c) {
  const SetsCase::Results got = c.run(detail::cpu_backend());
  const Size noise = c.kernel.feature_count;
  HostMatrix sums(c.kernel.slot_count + 2, 1, 1);
  for (Size i = 0; i < c.points.rows; ++i) {
    const Size m =
        std::count_if(&c.sets[i * c.size], &c.sets[i * c.size] + c.size, [](int row) { return row >= 0; });
    HostMatrix rows(m + 1, c.pool.cols);
    std::vector<double> u(m + 1, 1);
    std::vector<double> v(m + 1, got.adjoints(c.size, i));
    for (Size a = 0; a <= m; ++a) {
      for (Size j = 0; j < rows.cols; ++j)
        rows(a, j) = a < m ? c.pool(c.sets[i * c.size + a], j) : c.points(i, j);
      if (a < m) u[a] = -got.weights(a, i), v[a] = got.adjoints(a, i);
    }
    const auto times_u = [&](Size column) {
      double sum = 0;
      for (Size a = 0; a <= m; ++a) sum += rows(a, column) * u[a];
      return sum;
    };
    const double d = got.results(i, 0);
    double own = -0.5 / d;
    for (Size t = 1; t <= c.targets; ++t) {
      EXPECT_NEAR(got.results(i, t), times_u(noise + t), 1e-12);
      own += 0.5 * std::pow(got.results(i, t) / d, 2);
    }
    EXPECT_NEAR(v[m], own, 1e-12);
    Expected pairs(m + 1, m + 1);
    for (Size a = 0; a <= m; ++a) {
      long double of_u = rows(a, noise) * u[a];
      long double of_v = rows(a, noise) * v[a];
      for (Size b = 0; b <= m; ++b) {
        const long double entry = kernel_value(c.kernel, rows, a, rows, b);
        of_u += entry * u[b], of_v += entry * v[b];
        pairs.value(a, b) = u[a] * v[b];
        pairs.size(a, b) = std::abs(pairs.value(a, b));
      }
      for (Size t = 1; t <= c.targets; ++t) of_v -= rows(a, noise + t) * got.results(i, t) / d;
      EXPECT_NEAR(of_u, a < m ? 0 : d, 1e-11 * d);
      if (a < m) EXPECT_NEAR(of_v, 0, 1e-11);
      sums(c.kernel.slot_count, 0) += u[a] * v[a];
      sums(c.kernel.slot_count + 1, 0) += u[a] * got.results(i, 1) / d;
    }
    const HostMatrix features = rows.columns(0, noise);
    const Expected slots = expected_gradients(c.kernel, features, features, pairs).slots;
    for (Size slot = 0; slot < c.kernel.slot_count; ++slot) sums(slot, 0) += slots.value(slot, 0);
  }
  EXPECT_TRUE(agree(got.sums, sums, 1e-11));
}

bool has_symmetric_factors(const KernelCase& kernel) {
  return std::ranges::all_of(kernel.factors,
                             [](const detail::Factor& factor) { return factor.partner == factor.first; });
}

TEST(ConditioningSets, GiveTheConditionalsOfEveryKernelWithEveryInstructionSet) {
  on_every_simd_target([](Real real) {
    if (real == Real::f32) return;
    for (const KernelCase& kernel : kernel_cases()) {
      SCOPED_TRACE(kernel.name);
      if (has_symmetric_factors(kernel) && kernel.feature_count < 100) expect_conditionals({kernel, 4, 3, 1});
    }
    const KernelCase kernel = lone_factor(detail::Profile::matern32, 2);
    for (const Size size : {1, 2, 3, 5, 6, 17}) expect_conditionals({kernel, size, 9, 1 + size % 3});
  });
}

// Sets 0 and 4 have the bad row among their members.
void expect_failures_to_stay_put(Backend& backend) {
  const KernelCase kernel = lone_factor(detail::Profile::rbf, 1);
  for (const double bad : {-100.0, HUGE_VAL, std::nan("")}) {
    SetsCase c(kernel, 3, 5, 1);
    c.pool(0, kernel.feature_count) = bad;
    const HostMatrix results = c.run(backend).results;
    for (const Size i : {0, 1, 2, 4})
      EXPECT_EQ(std::isnan(results(i, 0)), i == 0 || i == 4) << bad << ", " << i;
  }
}

TEST(ConditioningSets, ABadPivotHarmsNoOtherSet) { expect_failures_to_stay_put(detail::cpu_backend()); }

void expect_parity(const SetsCase& c) {
  const SetsCase::Results want = c.run(detail::cpu_backend());
  const SetsCase::Results got = c.run(detail::cuda_backend());
  EXPECT_TRUE(agree(got.results, want.results, 1e-12));
  EXPECT_TRUE(agree(got.weights, want.weights, 1e-12));
  EXPECT_TRUE(agree(got.sums, want.sums, 1e-12));
  EXPECT_TRUE(agree(got.adjoints, want.adjoints, 1e-12));
}

TEST(CudaSets, AgreeWithTheCpu) {
  KRIG_SKIP_WITHOUT_GPU();
  for (const KernelCase& kernel : kernel_cases()) {
    SCOPED_TRACE(kernel.name);
    if (has_symmetric_factors(kernel)) expect_parity({kernel, 8, 3, 1});
  }
  const KernelCase kernel = lone_factor(detail::Profile::matern52, 2);
  for (const Size size : {1, 30, 31, 32, 33, 64}) expect_parity({kernel, size, 3, 1 + size % 3});
  expect_parity({kernel, detail::kMostSetRows - 2, 1, 1});
  expect_parity({kernel, 3, 1, 40});
  expect_failures_to_stay_put(detail::cuda_backend());
}

TEST(CudaSets, RepeatBitForBitWhenBlocksAndLaunchesTakeSeveralSets) {
  KRIG_SKIP_WITHOUT_GPU();
  const KernelCase kernel = lone_factor(detail::Profile::matern12, 2);
  const SetsCase c(kernel, 5, 70, 1);
  for (const double longest_call : {1.0, 1e-9}) {
    const PosedGpu small(1, longest_call);
    expect_parity(c);
    EXPECT_EQ(c.run(detail::cuda_backend()).sums, c.run(detail::cuda_backend()).sums);
  }
}

}  // namespace
}  // namespace krig::test
