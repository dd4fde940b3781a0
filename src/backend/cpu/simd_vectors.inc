// Vectors of T for one instruction set.

[[maybe_unused]] constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON;

template <class T>
struct Simd {
  using Scalar = T;
  using Tag = hn::ScalableTag<T>;
  using Number = hn::Vec<Tag>;
  static constexpr Size kLanes = hn::MaxLanes(Tag());

  static HWY_INLINE Number zero() { return hn::Zero(Tag()); }
  static HWY_INLINE Number splat(T c) { return hn::Set(Tag(), c); }
  static HWY_INLINE Number load(const T* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void store(Number a, T* to) { hn::StoreU(a, Tag(), to); }
  static HWY_INLINE T sum(Number a) { return hn::GetLane(hn::SumOfLanes(Tag(), a)); }

  static HWY_INLINE hn::Mask<Tag> first(Size count) { return hn::FirstN(Tag(), count); }

  // The first `count` lanes, at most all of them; no memory beyond is touched, and other lanes load as 0.
  static HWY_INLINE Number load(const T* from, Size count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    return hn::MaskedLoad(first(count), Tag(), from);
#else
    T lanes[kLanes] = {};
    for (Size i = 0; i < kLanes && i < count; ++i) lanes[i] = from[i];
    return load(lanes);
#endif
  }
  static HWY_INLINE void store(Number a, T* to, Size count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    hn::BlendedStore(a, first(count), Tag(), to);
#else
    T lanes[kLanes];
    store(a, lanes);
    for (Size i = 0; i < kLanes && i < count; ++i) to[i] = lanes[i];
#endif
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
