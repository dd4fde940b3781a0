// The number type that profiles.inc asks for. It is several vectors, because a profile is one long chain of
// dependent steps, and only interleaved chains keep the arithmetic units busy.

constexpr int kChains = kHas32Registers ? 4 : 2;
#define KRIG_EACH_CHAIN KRIG_UNROLL for (int c = 0; c < kChains; ++c)

template <class T>
struct Chains {
  typename Simd<T>::Number v[kChains];
};

#define KRIG_CHAIN_OPERATOR(op)                                \
  template <class T>                                           \
  HWY_INLINE Chains<T> operator op(Chains<T> a, Chains<T> b) { \
    KRIG_EACH_CHAIN a.v[c] = a.v[c] op b.v[c];                 \
    return a;                                                  \
  }
KRIG_CHAIN_OPERATOR(+)
KRIG_CHAIN_OPERATOR(-)
KRIG_CHAIN_OPERATOR(*)
KRIG_CHAIN_OPERATOR(/)
#undef KRIG_CHAIN_OPERATOR

// The coefficient of rᵏ in exp(r).
constexpr double taylor(int k) { return k == 0 ? 1 : taylor(k - 1) / k; }

template <class T>
struct Math {
  using Scalar = T;
  using Number = Chains<T>;
  using V = Simd<T>;
  static constexpr Size kLanes = kChains * V::kLanes;
  static constexpr bool kDouble = sizeof(T) == 8;
  static constexpr T kLog2High = kDouble ? T(0x1.62e42feep-1) : T(0x1.63p-1);  // Exact times an exponent
  static constexpr T kLog2Low = kDouble ? T(0x1.a39ef35793c76p-33) : T(-2.1219444005469057e-4);
  static constexpr T kInverseLog2 = T(1.4426950408889634);
  static constexpr T kLargestDecay = kDouble ? 708 : 87;  // Beyond it exp(−a) is nearly denormal

  static HWY_INLINE Number splat(T value) {
    Number a;
    KRIG_EACH_CHAIN a.v[c] = V::splat(value);
    return a;
  }
  static HWY_INLINE Number load(const T* from) {
    Number a;
    KRIG_EACH_CHAIN a.v[c] = V::load(from + c * V::kLanes);
    return a;
  }
  static HWY_INLINE void store(Number a, T* to) { KRIG_EACH_CHAIN V::store(a.v[c], to + c * V::kLanes); }
  static HWY_INLINE Number multiply_add(Number a, Number b, Number sum) {
    KRIG_EACH_CHAIN a.v[c] = hn::MulAdd(a.v[c], b.v[c], sum.v[c]);
    return a;
  }
  static HWY_INLINE Number min(Number a, Number b) {
    KRIG_EACH_CHAIN a.v[c] = hn::Min(b.v[c], a.v[c]);  // In this order x86 passes on a NaN in a
    return a;
  }
  static HWY_INLINE Number log1p(Number a) {
    KRIG_EACH_CHAIN a.v[c] = hn::Log1p(typename V::Tag(), a.v[c]);
    return a;
  }
  static HWY_INLINE Number if_zero(Number s, Number a, Number b) {
    KRIG_EACH_CHAIN a.v[c] = hn::IfThenElse(s.v[c] == V::zero(), a.v[c], b.v[c]);
    return a;
  }

#if HWY_TARGET == HWY_AVX3
  // For finite a: a 14-bit estimate and Newton steps, at four times the divider's rate.
  static HWY_INLINE Number sqrt(Number a) {
    Number inverse;
    KRIG_EACH_CHAIN {
      const auto nonzero = hn::Not(a.v[c] == V::zero()).raw;
      if constexpr (kDouble) {
        inverse.v[c].raw = _mm512_maskz_rsqrt14_pd(nonzero, a.v[c].raw);
      } else {
        inverse.v[c].raw = _mm512_maskz_rsqrt14_ps(nonzero, a.v[c].raw);
      }
    }
    Number root = a * inverse;
    Number half_inverse = splat(T(0.5)) * inverse;
    Number error;
    if constexpr (kDouble) {
      KRIG_EACH_CHAIN error.v[c] = hn::NegMulAdd(root.v[c], half_inverse.v[c], V::splat(0.5));
      root = multiply_add(root, error, root);
      half_inverse = multiply_add(half_inverse, error, half_inverse);
    }
    KRIG_EACH_CHAIN error.v[c] = hn::NegMulAdd(root.v[c], root.v[c], a.v[c]);
    return multiply_add(error, half_inverse, root);
  }

  // exp(−a) = 2^(k/16) exp(r) with |r| ≤ h = log 2 / 32, and a table of 2^(j/16) in registers.
  static HWY_INLINE Number decay(Number a) {
    alignas(64) static constexpr T kPowers[16] = {1.0,
                                                  1.0442737824274138,
                                                  1.0905077326652577,
                                                  1.1387886347566916,
                                                  1.189207115002721,
                                                  1.241857812073484,
                                                  1.2968395546510096,
                                                  1.3542555469368927,
                                                  1.4142135623730951,
                                                  1.4768261459394993,
                                                  1.5422108254079407,
                                                  1.6104903319492543,
                                                  1.681792830507429,
                                                  1.7562521603732995,
                                                  1.8340080864093424,
                                                  1.9152065613971474};
    const Number shifter = splat(kDouble ? T(0x1.8p48) : T(0x1.8p19));  // Leaves k in the low bits
    const Number shifted = multiply_add(a, splat(-kInverseLog2), shifter);
    const Number exponent = shifted - shifter;
    const Number r = reduce(a, exponent);
    // (exp(r) − 1)/r; in double the r⁶ term is folded into the others by Chebyshev's polynomial.
    constexpr double h2 = 0.0216608 * 0.0216608;
    constexpr double kSeries[] = {1 + taylor(7) * h2 * h2 * h2 * 7 / 64,   taylor(2),
                                  taylor(3) - taylor(7) * h2 * h2 * 7 / 8, taylor(4),
                                  taylor(5) + taylor(7) * h2 * 7 / 4,      taylor(6)};
    constexpr int kTerms = kDouble ? 6 : 3;
    Number series = splat(T(kSeries[kTerms - 1]));
    KRIG_UNROLL
    for (int k = kTerms - 2; k >= 0; --k) series = multiply_add(series, r, splat(T(kSeries[k])));
    series = series * r;
    KRIG_EACH_CHAIN {
      const auto index = hn::BitCast(hn::RebindToSigned<typename V::Tag>(), shifted.v[c]).raw;
      auto power = V::load(kPowers);
      if constexpr (kDouble) {
        power.raw = _mm512_permutex2var_pd(power.raw, index, V::load(kPowers + 8).raw);
        const auto near = _mm512_cmp_pd_mask(a.v[c].raw, V::splat(kLargestDecay).raw, _CMP_NGT_UQ);
        a.v[c].raw =
            _mm512_maskz_scalef_pd(near, hn::MulAdd(power, series.v[c], power).raw, exponent.v[c].raw);
      } else {
        power.raw = _mm512_permutex2var_ps(power.raw, index, power.raw);
        const auto near = _mm512_cmp_ps_mask(a.v[c].raw, V::splat(kLargestDecay).raw, _CMP_NGT_UQ);
        a.v[c].raw =
            _mm512_maskz_scalef_ps(near, hn::MulAdd(power, series.v[c], power).raw, exponent.v[c].raw);
      }
    }
    return a;
  }
#else
  static HWY_INLINE Number sqrt(Number a) {
    KRIG_EACH_CHAIN a.v[c] = hn::Sqrt(a.v[c]);
    return a;
  }

  // exp(−a) = 2ᵏ exp(r) with |r| ≤ log 2 / 2.
  static HWY_INLINE Number decay(Number a) {
    // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
    const Number shifter = splat(kDouble ? T(0x1.8p52 + 1023) : T(0x1.8p23 + 127));
    const Number shifted = multiply_add(a, splat(-kInverseLog2), shifter);
    const Number r = reduce(a, shifted - shifter);
    // 1 + r + r² (even + r odd), where both parts are polynomials in r².
    constexpr double kSeries[] = {taylor(2), taylor(3), taylor(4),  taylor(5),  taylor(6),  taylor(7),
                                  taylor(8), taylor(9), taylor(10), taylor(11), taylor(12), taylor(13)};
    constexpr int kTerms = kDouble ? 12 : 6;
    const Number square = r * r;
    Number even = splat(T(kSeries[kTerms - 2]));
    Number odd = splat(T(kSeries[kTerms - 1]));
    KRIG_UNROLL
    for (int k = kTerms - 4; k >= 0; k -= 2) {
      even = multiply_add(even, square, splat(T(kSeries[k])));
      odd = multiply_add(odd, square, splat(T(kSeries[k + 1])));
    }
    const Number series = multiply_add(multiply_add(odd, r, even), square, r) + splat(1);
    KRIG_EACH_CHAIN {
      const auto bits = hn::BitCast(hn::RebindToUnsigned<typename V::Tag>(), shifted.v[c]);
      const auto power =
          hn::BitCast(typename V::Tag(), hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(bits));
      a.v[c] = hn::IfThenZeroElse(a.v[c] > V::splat(kLargestDecay), series.v[c] * power);
    }
    return a;
  }
#endif

  // −a − exponent × log 2.
  static HWY_INLINE Number reduce(Number a, Number exponent) {
    KRIG_EACH_CHAIN a.v[c] = hn::MulSub(exponent.v[c], V::splat(-kLog2High), a.v[c]);
    return multiply_add(exponent, splat(-kLog2Low), a);
  }
};
