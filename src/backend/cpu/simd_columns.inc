// Loops that read each entry of a matrix once.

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

// Columns are taken in groups, so that a vector is loaded once for several.
constexpr Size kGroupCols = 8;

// y += a x over `rows` rows.
template <int Cols, class T>
HWY_INLINE void add_columns(const T* a, Size ld, Size rows, const T* x, T* y) {
  using M = Simd<T>;
  typename M::Number factors[Cols];
  KRIG_UNROLL
  for (int j = 0; j < Cols; ++j) factors[j] = M::splat(x[j]);
  Size i = 0;
  for (; i + M::kLanes <= rows; i += M::kLanes) {
    auto sum = M::load(y + i);
    KRIG_UNROLL
    for (int j = 0; j < Cols; ++j) sum = hn::MulAdd(M::load(a + i + j * ld), factors[j], sum);
    M::store(sum, y + i);
  }
  if (i == rows) return;
  auto sum = M::load(y + i, rows - i);
  KRIG_UNROLL
  for (int j = 0; j < Cols; ++j) sum = hn::MulAdd(M::load(a + i + j * ld, rows - i), factors[j], sum);
  M::store(sum, y + i, rows - i);
}

// y = aᵀ x over `rows` rows.
template <int Cols, class T>
HWY_INLINE void dot_columns(const T* a, Size ld, Size rows, const T* x, T* y) {
  using M = Simd<T>;
  typename M::Number sums[Cols];
  const Size whole = rows / M::kLanes * M::kLanes;
  const auto last = M::load(x + whole, rows - whole);
  KRIG_UNROLL
  for (int j = 0; j < Cols; ++j) sums[j] = M::load(a + whole + j * ld, rows - whole) * last;
  for (Size i = 0; i < whole; i += M::kLanes) {
    const auto factor = M::load(x + i);
    KRIG_UNROLL
    for (int j = 0; j < Cols; ++j) sums[j] = hn::MulAdd(M::load(a + i + j * ld), factor, sums[j]);
  }
  KRIG_UNROLL
  for (int j = 0; j < Cols; ++j) y[j] = M::sum(sums[j]);
}

template <class T>
HWY_NOINLINE void add_group(const T* a, Size ld, Size rows, Size cols, const T* x, T* y) {
  if (cols == kGroupCols) return add_columns<kGroupCols>(a, ld, rows, x, y);
  for (Size j = 0; j < cols; ++j) add_columns<1>(a + j * ld, ld, rows, x + j, y);
}

template <class T>
HWY_NOINLINE void dot_group(const T* a, Size ld, Size rows, Size cols, const T* x, T* y) {
  if (cols == kGroupCols) return dot_columns<kGroupCols>(a, ld, rows, x, y);
  for (Size j = 0; j < cols; ++j) dot_columns<1>(a + j * ld, ld, rows, x, y + j);
}

template <class T>
void multiply_column(double alpha, const View& a, const View& column, double beta, const View& result,
                     Part part) {
  const T* x = column.as<T>();
  T* y = result.as<T>();
  if (beta == 0) std::fill_n(y, result.rows, T(0));
  for (Size i = 0; beta != 0 && beta != 1 && i < result.rows; ++i) y[i] *= static_cast<T>(beta);
  for (Size col = 0; col < a.cols; col += kGroupCols) {
    const Size cols = std::min(kGroupCols, a.cols - col);
    const Size row = part == Part::all ? 0 : col / Simd<T>::kLanes * Simd<T>::kLanes;
    const T* block = a.as<T>() + row + col * a.ld;
    T group[kGroupCols];
    if (a.transposed) {
      dot_group(block, a.ld, a.rows - row, cols, x + row, group);
      for (Size j = 0; j < cols; ++j) y[col + j] += static_cast<T>(alpha) * group[j];
    } else {
      for (Size j = 0; j < cols; ++j) group[j] = static_cast<T>(alpha) * x[col + j];
      add_group(block, a.ld, a.rows - row, cols, group, y + row);
    }
  }
}

// x ← m⁻¹ x for a small lower triangle with m_jk = m[j down + k across], and x_j = x[j step].
// Reciprocals keep the divisions off the chain of dependent steps.
template <class T>
HWY_INLINE void substitute_group(const T* m, Size down, Size across, Size order, T* x, Size step) {
  T solved[kGroupCols];
  KRIG_UNROLL
  for (Size j = 0; j < kGroupCols; ++j) {
    if (j == order) break;
    T entry = x[j * step];
    KRIG_UNROLL
    for (Size k = 0; k < j; ++k) entry -= m[j * down + k * across] * solved[k];
    x[j * step] = solved[j] = entry * (1 / m[j * (down + across)]);
  }
}

template <class T>
void solve_column(const View& l, const View& column) {
  const Size n = l.rows;
  const Size ld = l.ld;
  T* x = column.as<T>();
  for (Size done = 0; done < n; done += kGroupCols) {
    const Size col = l.transposed ? (n - 1) / kGroupCols * kGroupCols - done : done;
    const Size cols = std::min(kGroupCols, n - col);
    const Size end = col + cols;
    const T* below = l.as<T>() + end + col * ld;
    T group[kGroupCols];
    if (l.transposed) {
      dot_group(below, ld, n - end, cols, x + end, group);
      for (Size j = 0; j < cols; ++j) x[col + j] -= group[j];
      substitute_group(l.as<T>() + (end - 1) * (ld + 1), -ld, -1, cols, x + end - 1, -1);
    } else {
      substitute_group(below - cols, 1, ld, cols, x + col, 1);
      for (Size j = 0; j < cols; ++j) group[j] = -x[col + j];
      if (end < n) add_group(below, ld, n - end, cols, group, x + end);
    }
  }
}
