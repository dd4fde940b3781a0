// Highway includes this file again for each instruction set. No other file may include Highway, since a
// unity build would then see its headers with other settings.

#include "backend/cpu/simd.hpp"

#include <bit>
#include <cmath>

#include "backend/cpu/memory_pool.hpp"

#ifndef HWY_DISABLED_TARGETS
// Only the baseline NEON: Highway's others add instructions that krig does not use.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_BASELINE_NEON | HWY_EMU128 | HWY_SCALAR))
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#define KRIG_FORMULA HWY_INLINE
#define KRIG_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace krig::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each part uses those above it.
// clang-format off
#include "backend/cpu/simd_vectors.inc"
#include "backend/cpu/simd_math.inc"
#include "kernels/profiles.inc"
#include "backend/cpu/simd_tiles.inc"
#include "backend/cpu/simd_passes.inc"
#include "backend/cpu/simd_sets.inc"
#include "backend/cpu/simd_columns.inc"
#include "backend/cpu/simd_panels.inc"
// clang-format on

template <class T>
constexpr SimdKernels kKernels = {dot<T>,       rotate<T>,         multiply_column<T>, solve_column<T>,
                                  multiply<T>,  solve<T>,          invert<T>,          factorise<T>,
                                  fill_pass<T>, parameter_pass<T>, point_pass<T>};

const SimdKernels* kernels_for(Real real) { return real == Real::f64 ? &kKernels<double> : &kKernels<float>; }
const char* target_name() {
  return HWY_TARGET == HWY_AVX3                  ? "AVX-512"
         : (HWY_TARGET & HWY_BASELINE_NEON) != 0 ? "NEON"
                                                 : hwy::TargetName(HWY_TARGET);
}

}  // namespace
}  // namespace krig::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace krig::detail::cpu {

HWY_EXPORT(kernels_for);
HWY_EXPORT(sets_pass);
HWY_EXPORT(target_name);

const SimdKernels& simd_kernels(Real real) { return *HWY_DYNAMIC_DISPATCH(kernels_for)(real); }
void simd_condition_sets(const Program& kernel, const ConditioningSets& sets, double* sums) {
  HWY_DYNAMIC_DISPATCH(sets_pass)(kernel, sets, sums);
}
std::string simd_name() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace krig::detail::cpu
#endif
