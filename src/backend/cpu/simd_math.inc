// Vectors of T for one instruction set: the number type that profiles.inc asks for, and a few helpers.

template <class T>
struct Simd {
  using Scalar = T;
  using Tag = hn::ScalableTag<T>;
  using Number = hn::Vec<Tag>;
  static constexpr Size kLanes = hn::MaxLanes(Tag());
  static constexpr bool kDouble = sizeof(T) == 8;

  static HWY_INLINE Number zero() { return hn::Zero(Tag()); }
  static HWY_INLINE Number splat(T c) { return hn::Set(Tag(), c); }
  static HWY_INLINE Number load(const T* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void store(Number a, T* to) { hn::StoreU(a, Tag(), to); }
  static HWY_INLINE T sum(Number a) { return hn::GetLane(hn::SumOfLanes(Tag(), a)); }

  // The first `count` lanes, at most all of them; no memory beyond is touched, and other lanes load as 0.
  static HWY_INLINE Number load(const T* from, Size count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), from);
#else
    T lanes[kLanes] = {};
    for (Size i = 0; i < kLanes && i < count; ++i) lanes[i] = from[i];
    return load(lanes);
#endif
  }
  static HWY_INLINE void store(Number a, T* to, Size count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    hn::BlendedStore(a, hn::FirstN(Tag(), count), Tag(), to);
#else
    T lanes[kLanes];
    store(a, lanes);
    for (Size i = 0; i < kLanes && i < count; ++i) to[i] = lanes[i];
#endif
  }

  // In this order x86 passes on a NaN in a.
  static HWY_INLINE Number min(Number a, Number b) { return hn::Min(b, a); }
  static HWY_INLINE Number sqrt(Number a) { return hn::Sqrt(a); }
  static HWY_INLINE Number log1p(Number a) { return hn::Log1p(Tag(), a); }
  static HWY_INLINE Number if_zero(Number s, Number a, Number b) { return hn::IfThenElse(s == zero(), a, b); }

  // exp(−a) = 2ᵏ exp(r) with |r| ≤ ½ log 2. It is 0 where it would be denormal, and NaN for NaN.
  static HWY_INLINE Number decay(Number a) {
    constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
    constexpr int kDegree = kDouble ? 13 : 7;
    // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
    const Number shifter = splat(kDouble ? T(0x1.8p52 + 1023) : T(0x1.8p23 + 127));
    const Number shifted = hn::NegMulAdd(a, splat(T(1.4426950408889634)), shifter);
    const Number minus_k = shifter - shifted;
    Number r = hn::MulSub(minus_k, splat(kDouble ? T(0x1.62e42feep-1) : T(0x1.63p-1)), a);
    r = hn::MulAdd(minus_k, splat(kDouble ? T(0x1.a39ef35793c76p-33) : T(-2.1219444005469057e-4)), r);
    double factorial = 1;
    KRIG_UNROLL
    for (int k = 2; k <= kDegree; ++k) factorial *= k;
    Number series = splat(T(1 / factorial));
    KRIG_UNROLL
    for (int k = kDegree; k > 0; --k) {
      factorial /= k;
      series = hn::MulAdd(series, r, splat(T(1 / factorial)));
    }
    const auto bits = hn::ShiftLeft<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted));
    return hn::IfThenZeroElse(a > splat(kDouble ? 708 : 87), series * hn::BitCast(Tag(), bits));
  }
};

using Wide = Simd<double>;

HWY_INLINE Wide::Number load_wide(const double* from) { return Wide::load(from); }
HWY_INLINE Wide::Number load_wide(const float* from) {
  return hn::PromoteTo(Wide::Tag(), hn::LoadU(hn::Rebind<float, Wide::Tag>(), from));
}

// Adds scale × a to a running sum of Wide::kLanes doubles.
template <class T>
HWY_INLINE void accumulate(typename Simd<T>::Number a, double scale, double* sum) {
  T lanes[Simd<T>::kLanes];
  Simd<T>::store(a, lanes);
  Wide::Number wide = load_wide(lanes);
  if constexpr (Simd<T>::kLanes > Wide::kLanes) wide = wide + load_wide(lanes + Wide::kLanes);
  Wide::store(hn::MulAdd(wide, Wide::splat(scale), Wide::load(sum)), sum);
}
