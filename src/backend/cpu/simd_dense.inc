// Dense loops that BLAS lacks.

template <class T>
double dot(const void* left, const void* right, Size count) {
  const T* a = static_cast<const T*>(left);
  const T* b = static_cast<const T*>(right);
  constexpr Size kLanes = Wide::kLanes;
  Size i = 0;
  double total = 0;
  if (count >= kLanes) {
    Wide::Number sums[4] = {Wide::zero(), Wide::zero(), Wide::zero(), Wide::zero()};
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      KRIG_UNROLL
      for (Size k = 0; k < 4; ++k) {
        sums[k] = hn::MulAdd(load_wide(a + i + k * kLanes), load_wide(b + i + k * kLanes), sums[k]);
      }
    }
    for (; i + kLanes <= count; i += kLanes)
      sums[0] = hn::MulAdd(load_wide(a + i), load_wide(b + i), sums[0]);
    total = Wide::sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (; i < count; ++i) total += static_cast<double>(a[i]) * b[i];
  return total;
}

template <class T>
void rotate(double cosine, double sine, const void* column, void* rest, void* result, Size count) {
  using M = Simd<T>;
  const T* l = static_cast<const T*>(column);
  T* w = static_cast<T*>(rest);
  T* out = static_cast<T*>(result);
  const auto c = M::splat(static_cast<T>(cosine));
  const auto s = M::splat(static_cast<T>(sine));
  // The odd rows go first, so that each column stores and loads w at the same places.
  Size i = count % M::kLanes;
  if (i > 0) {
    const auto x = M::load(l, i);
    const auto y = M::load(w, i);
    M::store(hn::MulAdd(c, x, s * y), out, i);
    M::store(hn::NegMulAdd(s, x, c * y), w, i);
  }
  for (; i < count; i += M::kLanes) {
    const auto x = M::load(l + i);
    const auto y = M::load(w + i);
    M::store(hn::MulAdd(c, x, s * y), out + i);
    M::store(hn::NegMulAdd(s, x, c * y), w + i);
  }
}
