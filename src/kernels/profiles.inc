// The closed-form profiles, written once for a scalar on the GPU and a SIMD vector on the CPU.
// Unguarded: it is included inside each instruction set's namespace. The includer defines
// KRIG_FORMULA, and passes as M a type with Scalar, Number and these static functions:
//   splat(c), min(a, b), sqrt(a), log1p(a), decay(a) = exp(−a) for a ≥ 0, zero_where_zero(s, a).

template <class M>
struct ProfileValue {
  typename M::Number value;
  typename M::Number slope;     // d value / ds
  typename M::Number by_shape;  // d value / d shape
};

// Features are scaled so that s is r²/2 for rbf, 2νr² for a Matérn, and r²/(2α) for rq.
template <Profile P, class M>
KRIG_FORMULA ProfileValue<M> evaluate_profile(typename M::Number s, typename M::Scalar shape, int degree) {
  using T = typename M::Scalar;
  const auto one = M::splat(T(1));
  const auto zero = M::splat(T(0));
  if constexpr (P == Profile::power) {
    const auto base = s + M::splat(shape);
    auto lower = one;
    for (int k = 1; k < degree; ++k) lower = lower * base;
    const auto slope = lower * M::splat(T(degree));
    return {lower * base, slope, slope};
  } else {
    // A distance that overflowed must give 0, not ∞ × 0.
    s = M::min(s, M::splat(T(sizeof(T) == 8 ? 1e300 : 1e37)));
    if constexpr (P == Profile::rbf) {
      const auto value = M::decay(s);
      return {value, zero - value, zero};
    } else if constexpr (P == Profile::rq) {
      const auto logarithm = M::log1p(s);
      const auto value = M::decay(M::splat(shape) * logarithm);
      const auto ratio = value / (one + s);
      return {value, M::splat(-shape) * ratio, s * ratio - value * logarithm};
    } else {
      const auto z = M::sqrt(s);
      const auto e = M::decay(z);
      if constexpr (P == Profile::matern12) {
        return {e, M::zero_where_zero(s, M::splat(T(-0.5)) * e / z), zero};
      } else if constexpr (P == Profile::matern32) {
        return {(one + z) * e, M::splat(T(-0.5)) * e, zero};
      } else {
        static_assert(P == Profile::matern52);
        return {(one + z + s * M::splat(T(1.0 / 3))) * e, M::splat(T(-1.0 / 6)) * (one + z) * e, zero};
      }
    }
  }
}
