// The stages of a fused pass. Each runs over a tile of pairs that stays in the first-level cache, so one
// tight loop for each profile serves every kernel expression. Vectors run down the tile's columns.

constexpr Size kTileRows = 64;
constexpr Size kTileCols = 8;
constexpr Size kTileSize = kTileRows * kTileCols;

// Some rows of a matrix with one row for each point.
template <class T>
struct Points {
  const T* data;
  Size ld;
  const T* column(Size index) const { return data + index * ld; }
  Points from_column(Size index) const { return {column(index), ld}; }
};

// Buffers hold entry (i, j) at i + j height. Lanes beyond `rows` repeat the last row.
template <class T>
struct Tile {
  Size row;
  Size col;
  Size rows;
  Size cols;
  Size height;  // Whole vectors; only a tile one vector high has rows < height

  // The next tile down from `row`, which ends by `end`.
  static Tile at(Size row, Size end, Size col, Size cols) {
    constexpr Size kLanes = Simd<T>::kLanes;
    const Size whole = std::min(kTileRows, (end - row) / kLanes * kLanes);
    return {row, col, whole > 0 ? whole : end - row, cols, std::max(whole, kLanes)};
  }
  Size size() const { return height * cols; }

  // `spare` has room for a vector for each column of a.
  Points<T> down(const View& a, T* spare) const {
    using M = Simd<T>;
    const T* first = a.as<T>() + row;
    if (rows == height) return {first, a.ld};
    const auto inside = M::first(rows);
    for (Size c = 0; c < a.cols; ++c, first += a.ld) {
      M::store(hn::IfThenElse(inside, M::load(first, rows), M::splat(first[rows - 1])), spare + c * height);
    }
    return {spare, height};
  }
  Points<T> across(const View& b) const { return {b.as<T>() + col, b.ld}; }
};

template <bool Dot, int Cols, class T>
HWY_INLINE void pair_columns(Points<T> a, Points<T> b, Size count, Size height, T* HWY_RESTRICT out) {
  using M = Simd<T>;
  for (Size i = 0; i < height; i += M::kLanes) {
    typename M::Number sums[Cols];
    KRIG_UNROLL
    for (int j = 0; j < Cols; ++j) sums[j] = M::zero();
    for (Size c = 0; c < count; ++c) {
      const auto x = M::load(a.column(c) + i);
      KRIG_UNROLL
      for (int j = 0; j < Cols; ++j) {
        const auto y = M::splat(b.column(c)[j]);
        sums[j] = Dot ? hn::MulAdd(x, y, sums[j]) : hn::MulAdd(x - y, x - y, sums[j]);
      }
    }
    KRIG_UNROLL
    for (int j = 0; j < Cols; ++j) M::store(sums[j], out + i + j * height);
  }
}

// The dot products, or squared distances, over `count` columns.
template <bool Dot, class T>
HWY_NOINLINE void pair_up(const Tile<T>& tile, Points<T> a, Points<T> b, Size count, T* out) {
  if (tile.cols == kTileCols) return pair_columns<Dot, kTileCols>(a, b, count, tile.height, out);
  for (Size j = 0; j < tile.cols; ++j) {
    pair_columns<Dot, 1>(a, Points<T>{b.data + j, b.ld}, count, tile.height, out + j * tile.height);
  }
}

template <class T>
void profile_arguments(const Tile<T>& tile, Points<T> a, Points<T> b, const Factor& factor, T* out) {
  (factor.profile == Profile::power ? pair_up<true, T> : pair_up<false, T>)(tile, a.from_column(factor.first),
                                                                            b.from_column(factor.partner),
                                                                            factor.count, out);
}

constexpr bool has_shape_gradient(Profile profile) {
  return profile == Profile::rq || profile == Profile::power || profile == Profile::overlap;
}

template <Profile P, class T>
HWY_INLINE ProfileValue<Math<T>> profile_at(const T* s, Size left, T shape, int integer,
                                            const double* tables) {
  using M = Math<T>;
  if constexpr (P == Profile::matern_table) {
    T values[M::kLanes] = {};
    T slopes[M::kLanes] = {};
    for (Size i = 0; i < M::kLanes && i < left; ++i) {
      const TableEntry entry = matern_from_table(tables + integer, s[i]);
      values[i] = static_cast<T>(entry.value);
      slopes[i] = static_cast<T>(entry.slope);
    }
    return {M::load(values), M::load(slopes), M::splat(0)};
  } else {
    return evaluate_profile<P, M>(M::load(s), shape, integer);
  }
}

// s ← scale × profile(s). Like SlopeStage, it runs on into the unused part of a small tile's buffers.
struct ValueStage {
  template <Profile P, class T>
  static HWY_NOINLINE void run(const Factor& factor, const double* tables, Size size, T scale, T* s) {
    using M = Math<T>;
    const T shape = static_cast<T>(factor.shape);
    const int integer = factor.integer;
    for (Size i = 0; i < size; i += M::kLanes) {
      M::store(M::splat(scale) * profile_at<P>(s + i, size - i, shape, integer, tables).value, s + i);
    }
  }
};

// A factor's three buffers.
template <class T>
struct FactorTiles {
  T* value;
  T* slope;
  T* by_shape;
};

// From s in `value`: value = profile, slope and by_shape = weight × its derivatives, product = weight ×
// value.
struct SlopeStage {
  template <Profile P, class T>
  static HWY_NOINLINE void run(const Factor& factor, const double* tables, Size size, const T* weights,
                               FactorTiles<T> out, T* product) {
    using M = Math<T>;
    const T shape = static_cast<T>(factor.shape);
    const int integer = factor.integer;
    for (Size i = 0; i < size; i += M::kLanes) {
      const auto profile = profile_at<P>(out.value + i, size - i, shape, integer, tables);
      const auto weight = M::load(weights + i);
      M::store(profile.value, out.value + i);
      M::store(weight * profile.slope, out.slope + i);
      if constexpr (has_shape_gradient(P)) M::store(weight * profile.by_shape, out.by_shape + i);
      M::store(weight * profile.value, product + i);
    }
  }
};

template <class Stage, class... Arguments>
HWY_INLINE void run_stage(const Factor& factor, Arguments... arguments) {
#define KRIG_PROFILE_CASE(name) \
  case Profile::name:           \
    return Stage::template run<Profile::name>(factor, arguments...)
  switch (factor.profile) {
    KRIG_PROFILE_CASE(rbf);
    KRIG_PROFILE_CASE(matern12);
    KRIG_PROFILE_CASE(matern32);
    KRIG_PROFILE_CASE(matern52);
    KRIG_PROFILE_CASE(matern_table);
    KRIG_PROFILE_CASE(rq);
    KRIG_PROFILE_CASE(power);
    KRIG_PROFILE_CASE(cosine);
    KRIG_PROFILE_CASE(wendland);
    KRIG_PROFILE_CASE(overlap);
  }
#undef KRIG_PROFILE_CASE
}

template <class T>
void multiply_by(const T* by, Size size, T* x) {
  using M = Simd<T>;
  for (Size i = 0; i < size; i += M::kLanes) M::store(M::load(x + i) * M::load(by + i), x + i);
}

template <class T>
void add_to(const T* from, Size size, T* x) {
  using M = Simd<T>;
  for (Size i = 0; i < size; i += M::kLanes) M::store(M::load(x + i) + M::load(from + i), x + i);
}

template <class T>
void set_all(T value, Size size, T* x) {
  for (Size i = 0; i < size; i += Simd<T>::kLanes) Simd<T>::store(Simd<T>::splat(value), x + i);
}

template <class T>
void add_total(const T* x, Size size, double scale, double* sum) {
  using M = Simd<T>;
  auto even = M::zero();
  auto odd = M::zero();
  Size i = 0;
  for (; i + M::kLanes < size; i += 2 * M::kLanes) {
    even = even + M::load(x + i);
    odd = odd + M::load(x + i + M::kLanes);
  }
  if (i < size) even = even + M::load(x + i);
  accumulate<T>(even + odd, scale, sum);
}

// Σ m (a − b)(u − v) over some columns of a tile, where a and u run down and b and v across.
// m comes first in the product, so that a slope of 0 hides a square that would overflow.
template <int Cols, bool Square, class T>
HWY_INLINE typename Simd<T>::Number moment(const T* m, Size height, const T* a, const T* b, const T* u,
                                           const T* v) {
  using M = Simd<T>;
  typename M::Number sums[Cols];
  KRIG_UNROLL
  for (int j = 0; j < Cols; ++j) sums[j] = M::zero();
  for (Size i = 0; i < height; i += M::kLanes) {
    KRIG_UNROLL
    for (int j = 0; j < Cols; ++j) {
      const auto difference = M::load(a + i) - M::splat(b[j]);
      const auto other = Square ? difference : M::load(u + i) - M::splat(v[j]);
      sums[j] = hn::MulAdd(M::load(m + i + j * height) * difference, other, sums[j]);
    }
  }
  KRIG_UNROLL
  for (int j = 1; j < Cols; ++j) sums[0] = sums[0] + sums[j];
  return sums[0];
}

// sums_c += scale Σ m (z_c − z′_c)(t_c − t′_c), where t's columns start at `other`.
template <bool Square, class T>
HWY_NOINLINE void add_moments(const Tile<T>& tile, Points<T> a, Points<T> b, const Factor& factor, Size other,
                              const T* m, double scale, double* sums) {
  for (Size c = 0; c < factor.count; ++c) {
    const T* x = a.column(factor.first + c);
    const T* y = b.column(factor.first + c);
    const T* u = a.column(other + c);
    const T* v = b.column(other + c);
    auto total = Simd<T>::zero();
    Size j = 0;
    for (; j + 4 <= tile.cols; j += 4) {
      total = total + moment<4, Square>(m + j * tile.height, tile.height, x, y + j, u, v + j);
    }
    for (; j < tile.cols; ++j) {
      total = total + moment<1, Square>(m + j * tile.height, tile.height, x, y + j, u, v + j);
    }
    accumulate<T>(total, scale, sums + c * Wide::kLanes);
  }
}

// sums_jc += scale Σ_i m_ij ∂s/∂b_jc, with kTileCols running sums for each feature.
template <class T>
HWY_NOINLINE void add_point_slopes(const Tile<T>& tile, Points<T> a, Points<T> b, const Factor& factor,
                                   const T* m, double scale, double* sums) {
  using M = Simd<T>;
  const bool dot = factor.profile == Profile::power;
  for (Size c = 0; c < factor.count; ++c) {
    const T* x = a.column(factor.first + c);
    const Size feature = factor.partner + c;
    for (Size j = 0; j < tile.cols; ++j) {
      const auto y = M::splat(dot ? T(0) : b.column(feature)[j]);
      auto total = M::zero();
      for (Size i = 0; i < tile.height; i += M::kLanes) {
        total = hn::MulAdd(M::load(m + i + j * tile.height), M::load(x + i) - y, total);
      }
      accumulate<T>(total, dot ? scale : -2 * scale, sums + (j + feature * kTileCols) * Wide::kLanes);
    }
  }
}
