// Small operations, which the GPU holds back and runs as one launch.

#include <bit>
#include <cmath>

#include "backend/cuda_support.hpp"

namespace krig::test {
namespace {

using detail::DeviceMatrix;

class CudaChores : public CudaParity {};
KRIG_IN_BOTH_PRECISIONS(CudaChores);

// Each step reads what the one before wrote, through temporaries that are released before it has run.
HostMatrix chain(Backend& backend, Real real, Size n, int steps) {
  const DeviceMatrix l = detail::uploaded(backend, real, random_triangular(n, 1).view());
  DeviceMatrix x = detail::uploaded(backend, real, random_matrix(n, 2, 2).view());
  for (int step = 0; step < steps; ++step) {
    const DeviceMatrix norms(backend, Real::f64, 2);
    backend.column_dots(0.1 / static_cast<double>(n), x, x, 0, norms);
    x = detail::product(backend, step % 2 == 0 ? View(l) : l.t(), x);
    backend.combine(1, norms.t(), {}, 0.5, x);
    if (step % 7 == 6) backend.solve_triangular(l, x);
  }
  HostMatrix result(n, 2);
  detail::download(backend, {{x, result.view()}});
  return result;
}

TEST_P(CudaChores, KeepTheirOrderAmongOtherWork) {
  for (const Size n : {1, 5, 63, 65, 129}) {
    EXPECT_TRUE(same([&](Backend& backend) { return chain(backend, real(), n, 20); }, 100)) << n;
  }
}

TEST_P(CudaChores, ShareOneLaunchAndNeedNoCopy) {
  KRIG_SKIP_WITHOUT_SIMULATOR();
  const auto commands = [] {
    return simulator_count("launches:") + simulator_count("copies:") + simulator_count("library calls:");
  };
  const unsigned long before = commands();
  chain(detail::cuda_backend(), real(), 20, 4);
  EXPECT_EQ(commands() - before, 1U);
}

TEST_P(CudaChores, SumsOfEveryShape) {
  for (const Size entries : {1, 2, 3, 31, 33, 513, 1025, 4096}) {
    for (const Size depth : {Size{2}, Size{16384} / entries / 3 + 1, Size{16384} / entries}) {
      const auto work = [&](Backend& backend) {
        const Padded out(backend, real(), HostMatrix(entries, 1, 1));
        backend.gemm(2, Padded(backend, real(), random_matrix(entries, depth, 1)),
                     Padded(backend, real(), random_matrix(depth, 1, 2)), -1, out);
        return result_of(out);
      };
      EXPECT_TRUE(same(work, std::sqrt(static_cast<double>(depth)))) << entries << " x " << depth;
    }
  }
}

// Other threads' chores may join the launch, and change the size of its block.
TEST_P(CudaChores, ASumDoesNotDependOnItsNeighbours) {
  Backend& gpu = detail::cuda_backend();
  HostMatrix values = random_matrix(300, 3, 1);
  for (double& value : values.values) value = std::exp(9 * value);
  const DeviceMatrix x = detail::uploaded(gpu, real(), values.view());
  const auto dots = [&](Size neighbour) {
    const DeviceMatrix other = detail::filled(gpu, real(), neighbour, 1, 0);
    const DeviceMatrix out(gpu, Real::f64, 3);
    gpu.column_dots(1, x, x, 0, out);
    HostMatrix result(3, 1);
    detail::download(gpu, {{out, result.view()}});
    return result;
  };
  const HostMatrix crowded = dots(4000);
  EXPECT_EQ(dots(1), crowded);
}

// Programs travel as doubles.
TEST(CudaCopies, KeepEveryBit) {
  KRIG_SKIP_WITHOUT_GPU();
  HostMatrix bits(4, 1);
  bits.values = {-0.0, 5e-324, std::bit_cast<double>(0xfff0000000000001),
                 std::bit_cast<double>(0xffffffff00000007)};
  HostMatrix back(4, 1);
  Backend& gpu = detail::cuda_backend();
  detail::download(gpu, {{detail::uploaded(gpu, Real::f64, bits.view()), back.view()}});
  for (Size i = 0; i < 4; ++i) {
    EXPECT_EQ(std::bit_cast<std::uint64_t>(back(i, 0)), std::bit_cast<std::uint64_t>(bits(i, 0)));
  }
}

}  // namespace
}  // namespace krig::test
