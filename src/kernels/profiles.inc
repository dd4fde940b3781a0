// The closed-form profiles, written once for a scalar on the GPU and a SIMD vector on the CPU.
// Unguarded: it is included inside each instruction set's namespace. The includer defines
// KRIG_FORMULA, and passes as M a type with Scalar, Number and these static functions:
//   splat(c), min(a, b), sqrt(a), log1p(a), decay(a) = exp(−a) for a ≥ 0, if_zero(s, a, b) = s == 0 ? a : b.

template <class M>
struct ProfileValue {
  typename M::Number value;
  typename M::Number slope;     // d value / ds
  typename M::Number by_shape;  // d value / d shape
};

// (1 − r)₊^e (1 + c₁r + c₂r² + c₃r³) with r = √s, which is 2q times differentiable.
template <class M>
KRIG_FORMULA ProfileValue<M> wendland_profile(typename M::Number s, int q, int exponent) {
  using T = typename M::Scalar;
  const auto one = M::splat(T(1));
  const auto zero = M::splat(T(0));
  const auto r = M::sqrt(M::min(s, one));
  const auto t = one - r;
  auto lower = M::if_zero(t, zero, one);
  for (int k = 1; k < exponent; ++k) lower = lower * t;
  const T e = T(exponent);
  if (q == 0) return {lower * t, M::if_zero(s, zero, M::splat(T(-0.5) * e) * lower / r), zero};
  const T c2 = q == 1 ? T(0) : q == 2 ? (e * e - 1) * T(1.0 / 3) : (2 * e * e - 3) * T(0.2);
  const T c3 = q == 3 ? e * (e * e - 4) * T(1.0 / 15) : T(0);
  const auto factor = one + r * (M::splat(e) + r * (M::splat(c2) + r * M::splat(c3)));
  const auto slope =
      M::splat(2 * c2 - (1 + e) * e) + r * (M::splat(3 * c3 - (2 + e) * c2) - r * M::splat((3 + e) * c3));
  return {lower * t * factor, M::splat(T(0.5)) * lower * slope, zero};
}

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
  } else if constexpr (P == Profile::cosine) {
    return {one - s, zero - one, zero};  // The features lie on a circle of radius √½
  } else if constexpr (P == Profile::overlap) {
    return {M::if_zero(s, one, M::splat(shape)), zero, M::if_zero(s, zero, one)};
  } else if constexpr (P == Profile::wendland) {
    return wendland_profile<M>(s, static_cast<int>(shape), degree);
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
        return {e, M::if_zero(s, zero, M::splat(T(-0.5)) * e / z), zero};
      } else if constexpr (P == Profile::matern32) {
        return {(one + z) * e, M::splat(T(-0.5)) * e, zero};
      } else {
        static_assert(P == Profile::matern52);
        return {(one + z + s * M::splat(T(1.0 / 3))) * e, M::splat(T(-1.0 / 6)) * (one + z) * e, zero};
      }
    }
  }
}
