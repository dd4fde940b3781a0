#include "backend/cuda_support.hpp"

#include <cmath>
#include <typeinfo>

namespace krig::test {
namespace {

void swap_pose(detail::cuda::Pose& pose) {
  Backend& gpu = detail::cuda_backend();
  Dl_info plugin{};
  dladdr(&typeid(gpu), &plugin);
  void* const entry = dlsym(dlopen(plugin.dli_fname, RTLD_LAZY | RTLD_NOLOAD), detail::cuda::kSwapPose);
  reinterpret_cast<detail::cuda::SwapPose>(entry)(gpu, pose);
}

}  // namespace

PosedGpu::PosedGpu(Size multiprocessors, double longest_call) : pose_{multiprocessors, longest_call} {
  swap_pose(pose_);
}
PosedGpu::~PosedGpu() { swap_pose(pose_); }

KernelCase lone_factor(detail::Profile profile, int count, double shape, int degree) {
  return {"lone factor", {{1.5, 0, 1}}, {{profile, 1, count, 1, -1, 1, degree, shape}}, {},
          count + 1,     count + 2};
}

::testing::AssertionResult agree(const HostMatrix& actual, const HostMatrix& expected, double tolerance) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  const double* got = actual.values.data();
  const double* wanted = expected.values.data();
  const Size count = actual.rows * actual.cols;
  double scale = 1;
  for (Size k = 0; k < count; ++k) {
    if (std::isfinite(wanted[k]) && std::abs(wanted[k]) > scale) scale = std::abs(wanted[k]);
  }
  for (Size k = 0; k < count; ++k) {
    if (got[k] == wanted[k] || std::abs(got[k] - wanted[k]) <= tolerance * scale) continue;
    if (std::isnan(got[k]) && std::isnan(wanted[k])) continue;
    return ::testing::AssertionFailure()
           << "entry (" << k % actual.rows << ", " << k / actual.rows << ") is " << got[k] << ", not "
           << wanted[k] << " within " << tolerance * scale;
  }
  return ::testing::AssertionSuccess();
}

HostMatrix result_of(const Padded& out) {
  EXPECT_TRUE(out.padding_is_intact());
  return out.read();
}

}  // namespace krig::test
