#pragma once

// profiles.inc for one number at a time.

#include "backend/cuda/math.cuh"

namespace krig::detail::cuda {

#define KRIG_FORMULA KRIG_DEVICE
#include "kernels/profiles.inc"
#undef KRIG_FORMULA

template <class T>
struct ProfileAt {
  T value;
  T slope;
  T by_shape;
};

template <Profile P, class Math, class T>
KRIG_DEVICE ProfileAt<T> profile_at(T s, T shape = 0, int degree = 0) {
  const auto at = evaluate_profile<P, Math>(s, shape, degree);
  return {at.value, at.slope, at.by_shape};
}

// These are long, so a call adds little to them, and a copy for each entry of a tile would add much code.
template <class T>
__device__ __noinline__ ProfileAt<T> long_profile_at(Profile profile, T s, T shape, int integer,
                                                     const double* tables) {
  if (profile == Profile::rq) return profile_at<Profile::rq, PlainMath<T>>(s, shape);
  if (profile == Profile::power) return profile_at<Profile::power, PlainMath<T>>(s, shape, integer);
  if (profile == Profile::wendland) return profile_at<Profile::wendland, PlainMath<T>>(s, shape, integer);
  if (profile == Profile::overlap) return profile_at<Profile::overlap, PlainMath<T>>(s, shape);
  const TableEntry entry = matern_from_table(tables + integer, s);
  // For ν < 1 the slope has no bound near 0, and must stay finite in float.
  return {T(entry.value), T(fmax(entry.slope, sizeof(T) == 4 ? -1e30 : -1e300)), 0};
}

template <Profile P, class T, int N, class Visit>
KRIG_DEVICE void visit_profile(const T (&s)[N], Visit visit, T shape = 0, int degree = 0) {
#pragma unroll
  for (int k = 0; k < N; ++k) visit(k, profile_at<P, QuickMath<T>>(s[k], shape, degree));
}

// The passes are templates over one of the two forms below. A form's profiles(…) calls visit(k, ProfileAt)
// for each s[k]. Every thread takes the same branches, and each branch serves a whole tile.
struct AnyExpression {
  // For __launch_bounds__: left to itself, the compiler spills registers to fit more blocks.
  static constexpr int kLeastBlocks = 2;
  static KRIG_DEVICE int term_count(const Program& kernel) { return kernel.term_count; }
  static KRIG_DEVICE Term term(const Program& kernel, int index) { return kernel.terms[index]; }
  static KRIG_DEVICE Factor factor(const Program& kernel, int index) { return kernel.factors[index]; }

  template <class T, int N, class Visit>
  static KRIG_DEVICE void profiles(const Program& kernel, const Factor& factor, const T (&s)[N],
                                   Visit visit) {
    const T shape = static_cast<T>(factor.shape);
    if (factor.profile == Profile::rbf) return visit_profile<Profile::rbf>(s, visit);
    if (factor.profile == Profile::matern52) return visit_profile<Profile::matern52>(s, visit);
    if (factor.profile == Profile::matern32) return visit_profile<Profile::matern32>(s, visit);
    if (factor.profile == Profile::matern12) return visit_profile<Profile::matern12>(s, visit);
    if (factor.profile == Profile::cosine) return visit_profile<Profile::cosine>(s, visit);
    if (factor.profile == Profile::power && factor.integer == 1) {
      return visit_profile<Profile::power>(s, visit, shape, 1);
    }
#pragma unroll
    for (int k = 0; k < N; ++k)
      visit(k, long_profile_at(factor.profile, s[k], shape, factor.integer, kernel.tables));
  }
};

// Needs no loop, no branch and no load of the program.
template <Profile P>
struct SingleFactor {
  static constexpr Profile kProfile = P;
  static constexpr int kLeastBlocks = 3;
  static KRIG_DEVICE int term_count(const Program&) { return 1; }
  static KRIG_DEVICE Term term(const Program& kernel, int) { return {kernel.single_coefficient, 0, 1}; }
  static KRIG_DEVICE Factor factor(const Program& kernel, int) {
    Factor result = kernel.single_factor;
    result.profile = P;
    return result;
  }
  template <class T, int N, class Visit>
  static KRIG_DEVICE void profiles(const Program&, const Factor&, const T (&s)[N], Visit visit) {
    visit_profile<P>(s, visit);
  }
};

// Calls f(T{}, Form{}) for a pass that a factorisation follows or precedes. There only the two most used
// kernels repay the compile time of a form of their own.
template <class F>
void with_type_and_form(Real real, const Program& kernel, F&& f) {
  with_type(real, [&](auto number) {
    const auto is = [&](Profile profile) {
      return kernel.is_single && kernel.single_factor.profile == profile;
    };
    if (is(Profile::rbf)) return f(number, SingleFactor<Profile::rbf>{});
    if (is(Profile::matern52)) return f(number, SingleFactor<Profile::matern52>{});
    f(number, AnyExpression{});
  });
}

}  // namespace krig::detail::cuda
