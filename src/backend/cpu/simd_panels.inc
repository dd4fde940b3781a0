// Products, solves and factorisations of blocks that fit in cache, where BLAS spends most of its time on
// setting up, or runs scalar code. A panel of rows is packed, and one register tile does the arithmetic.

constexpr int kPanelVectors = 3;
constexpr Size kStepCols = kHas32Registers ? 8 : 4;
constexpr Size kPanelDepth = 256;
static_assert(kPanelDepth >= kLeafOrder);

template <class T>
constexpr Size kPanelRows = kPanelVectors* Simd<T>::kLanes;

// Entry (i, j) is at data[i down + j across]; a step may be negative.
template <class T>
struct Steps {
  T* data;
  Size down;
  Size across;

  static Steps of(const View& a) { return {a.as<T>(), a.transposed ? a.ld : 1, a.transposed ? 1 : a.ld}; }
  T& operator()(Size i, Size j) const { return data[i * down + j * across]; }
  Steps from(Size i, Size j) const { return {&(*this)(i, j), down, across}; }
  Steps t() const { return {data, across, down}; }
};

// to = fromᵀ for up to a square of vectors, writing `length` entries down each column of `to`.
template <bool Whole, class T>
HWY_INLINE void transpose_square(Steps<T> from, Size rows, Size cols, Steps<T> to, Size length) {
  using M = Simd<T>;
  constexpr Size kLanes = M::kLanes;
  typename M::Number x[kLanes];
  KRIG_UNROLL
  for (Size j = 0; j < kLanes; ++j) {
    x[j] = Whole ? M::load(&from(0, j)) : j < cols ? M::load(&from(0, j), rows) : M::zero();
  }
#if HWY_TARGET != HWY_SCALAR
  constexpr Size kRounds = std::countr_zero(std::size_t{kLanes});
  KRIG_UNROLL
  for (Size round = 0; round < kRounds; ++round) {
    typename M::Number next[kLanes];
    KRIG_UNROLL
    for (Size j = 0; j < kLanes / 2; ++j) {
      next[j] = hn::ConcatEven(typename M::Tag(), x[2 * j + 1], x[2 * j]);
      next[j + kLanes / 2] = hn::ConcatOdd(typename M::Tag(), x[2 * j + 1], x[2 * j]);
    }
    KRIG_UNROLL
    for (Size j = 0; j < kLanes; ++j) x[j] = next[j];
  }
#endif
  KRIG_UNROLL
  for (Size j = 0; j < kLanes; ++j) {
    if (Whole) M::store(x[j], &to(0, j));
    if (!Whole && j < rows) M::store(x[j], &to(0, j), length);
  }
}

// Copies a rows × cols matrix to one whose columns are contiguous, padding them with zeros to `length`.
template <class T>
HWY_NOINLINE void copy_block(Steps<T> from, Size rows, Size cols, Steps<T> to, Size length) {
  using M = Simd<T>;
  constexpr Size kLanes = M::kLanes;
  if (from.down == 1 && rows == kPanelRows<T>) {
    for (Size j = 0; j < cols; ++j) {
      KRIG_UNROLL
      for (Size i = 0; i < kPanelRows<T>; i += kLanes) {
        __builtin_prefetch(&from(i, j + 16));
        M::store(M::load(&from(i, j)), &to(i, j));
      }
    }
    return;
  }
  if (from.down == 1) {
    for (Size j = 0; j < cols; ++j) {
      const T* source = &from(0, j);
      T* target = &to(0, j);
      Size i = 0;
      for (; i + kLanes <= rows; i += kLanes) M::store(M::load(source + i), target + i);
      if (i < rows) M::store(M::load(source + i, rows - i), target + i, length - i);
    }
    return;
  }
  for (Size i = 0; i < rows; i += kLanes) {
    for (Size j = 0; j < cols; j += kLanes) {
      if (i + kLanes <= rows && j + kLanes <= cols) {
        KRIG_UNROLL
        for (Size next = kLanes; next < 2 * kLanes; ++next) __builtin_prefetch(&from(i + next, j));
        transpose_square<true>(from.from(i, j).t(), kLanes, kLanes, to.from(i, j), kLanes);
      } else {
        transpose_square<false>(from.from(i, j).t(), std::min(kLanes, cols - j), rows - i, to.from(i, j),
                                std::min(kLanes, length - i));
      }
    }
  }
}

// Up to kPanelRows rows, in contiguous columns of whole vectors.
template <class T>
struct Panel : Steps<T> {
  Size rows;

  Panel(T* buffer, Size count) : Steps<T>{buffer, 1, round_up(count, Simd<T>::kLanes)}, rows(count) {}
  Size height() const { return round_up(rows, Simd<T>::kLanes); }
  void pack(Steps<T> from, Size cols) const { copy_block(from, rows, cols, *this, height()); }
  void unpack(Steps<T> to, Size cols) const {
    if (to.down == 1) return copy_block(*this, rows, cols, to, rows);
    copy_block(this->t(), cols, rows, to.t(), cols);
  }
};

// Memory that a tile brings towards the cache for a later one, an address for each step of its depth.
template <class T>
struct Ahead {
  const T* data;
  Size step;
};

template <int Vectors, class T>
HWY_NOINLINE void multiply_vectors(T alpha, const Steps<T>& a, const Steps<T>& b, Size depth, T beta,
                                   const Steps<T>& c, Size rows, Size cols, Ahead<T> ahead) {
  using M = Simd<T>;
  typename M::Number sums[kStepCols][Vectors];
  const T* columns[kStepCols];
  KRIG_UNROLL
  for (Size j = 0; j < kStepCols; ++j) {
    columns[j] = b.data + std::min(j, cols - 1) * b.across;
    KRIG_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      sums[j][i] = M::zero();
      __builtin_prefetch(c.data + i * M::kLanes + j * c.across, 1);
    }
  }
  const Size a_step = a.across;
  const Size b_step = b.down;
  const T* left = a.data;
  for (Size at = 0; at != depth * b_step; at += b_step, left += a_step, ahead.data += ahead.step) {
    __builtin_prefetch(ahead.data, 0, 2);
    typename M::Number x[Vectors];
    KRIG_UNROLL
    for (int i = 0; i < Vectors; ++i) x[i] = M::load(left + i * M::kLanes);
    KRIG_UNROLL
    for (Size j = 0; j < kStepCols; ++j) {
      const auto y = M::splat(columns[j][at]);
      KRIG_UNROLL
      for (int i = 0; i < Vectors; ++i) sums[j][i] = hn::MulAdd(x[i], y, sums[j][i]);
    }
  }
  const Size last = rows - (Vectors - 1) * M::kLanes;
  T* const result = c.data;
  const Size ld = c.across;
  KRIG_UNROLL
  for (Size j = 0; j < kStepCols; ++j) {
    if (j == cols) break;
    KRIG_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      T* target = result + i * M::kLanes + j * ld;
      const auto product = M::splat(alpha) * sums[j][i];
      if (i + 1 < Vectors || last == M::kLanes) {
        M::store(beta == 0 ? product : hn::MulAdd(M::splat(beta), M::load(target), product), target);
      } else {
        M::store(beta == 0 ? product : hn::MulAdd(M::splat(beta), M::load(target, last), product), target,
                 last);
      }
    }
  }
}

// c = alpha a b + beta c, where a is part of a panel and c has at most kStepCols contiguous columns.
template <class T>
HWY_INLINE void multiply_tile(T alpha, const Steps<T>& a, const Steps<T>& b, Size depth, T beta,
                              const Steps<T>& c, Size rows, Size cols, Ahead<T> ahead = {}) {
  if (ahead.data == nullptr) ahead.data = b.data;
  constexpr Size kLanes = Simd<T>::kLanes;
  if (rows > 2 * kLanes) return multiply_vectors<3>(alpha, a, b, depth, beta, c, rows, cols, ahead);
  if (rows > kLanes) return multiply_vectors<2>(alpha, a, b, depth, beta, c, rows, cols, ahead);
  multiply_vectors<1>(alpha, a, b, depth, beta, c, rows, cols, ahead);
}

// Rows go from the bottom up, which lets a lower triangle multiply in place.
template <class T>
void multiply_packed(double alpha, const View& a, const View& b, double beta, const View& c, Part part) {
  constexpr Size kRows = kPanelRows<T>;
  const Size total = a.logical_cols();
  const Size band =
      c.cols <= kStepCols ? kRows : std::min(round_up(c.rows, kRows), kRows * (kHas32Registers ? 8 : 6));
  // A thin band leaves room in the cache for longer runs down the columns of b.
  const Size most =
      ceil_div(total, ceil_div(total, kPanelDepth * (c.cols > kStepCols && band <= 2 * kRows ? 4 : 1)));
  const Scratch<T> packed(band * most);
  const Steps<T> left = Steps<T>::of(a);
  const Steps<T> right = Steps<T>::of(b);
  for (Size k = 0; k < total; k += most) {
    // The part of this block of columns of a that is not zero in the panel from `row`.
    const auto first_of = [&](Size row) {
      return part == Part::upper ? std::min(std::max(row, k), total - 1) : k;
    };
    const auto depth_of = [&](Size row) {
      const Size end = std::min({k + most, total, part == Part::lower ? row + kRows : total});
      return std::max<Size>(end - first_of(row), 0);
    };
    for (Size top = (c.rows - 1) / band * band; top >= 0; top -= band) {
      const Size bottom = (std::min(top + band, c.rows) - 1) / kRows * kRows;
      const auto panel_of = [&](Size row) {
        return Panel<T>(&packed[(row - top) * most], std::min(kRows, c.rows - row));
      };
      for (Size row = top; row <= bottom; row += kRows)
        panel_of(row).pack(left.from(row, first_of(row)), depth_of(row));
      for (Size col = 0; col < c.cols; col += kStepCols) {
        for (Size row = bottom; row >= top && (part != Part::lower_result || row + kRows > col);
             row -= kRows) {
          const Panel<T> panel = panel_of(row);
          // The panels share out the next columns of b; if b is transposed, one cache line holds them all.
          const Size turn = (bottom - row) / kRows;
          const bool fetches = col + kStepCols < c.cols && turn < (b.transposed ? 1 : kStepCols);
          multiply_tile(T(alpha), panel, right.from(first_of(row), col), depth_of(row),
                        k == 0 ? T(beta) : T(1), Steps<T>::of(c).from(row, col), panel.rows,
                        std::min(kStepCols, c.cols - col),
                        fetches ? Ahead<T>{&right(k, col + kStepCols + turn), right.down} : Ahead<T>{});
        }
      }
    }
  }
}

// Only the left operand is packed, so where the right one is much the smaller, cᵀ = bᵀ aᵀ moves less.
template <class T>
void multiply(double alpha, const View& a, const View& b, double beta, const View& c, Part part) {
  const Size depth = a.logical_cols();
  const Size moved = c.cols * (depth + (beta == 0 ? 1 : 2) * c.rows);
  if (part != Part::all || c.cols < Simd<T>::kLanes / 2 || 3 * moved > 2 * c.rows * depth) {
    return multiply_packed<T>(alpha, a, b, beta, c, part);
  }
  const Size ld = round_up(c.cols, Simd<T>::kLanes);
  const Scratch<T> scratch(ld * c.rows);
  const View flipped = scratch.matrix(ld, c.rows).row_range(0, c.cols);
  if (beta != 0) copy_block(Steps<T>::of(c).t(), c.cols, c.rows, Steps<T>::of(flipped), ld);
  multiply_packed<T>(alpha, b.t(), a.t(), beta, flipped, Part::all);
  copy_block(Steps<T>::of(flipped).t(), c.rows, c.cols, Steps<T>::of(c), c.rows);
}

// x ← x m⁻ᵀ for the first n columns of a panel and a lower triangular m, given its diagonal's reciprocals.
template <class T>
HWY_NOINLINE void solve_panel(const Steps<T> x, Size height, Size n, const Steps<T> m, const T* reciprocals) {
  using M = Simd<T>;
  for (Size col = 0; col < n; col += kStepCols) {
    const Size cols = std::min(kStepCols, n - col);
    if (col > 0) multiply_tile(T(-1), x, m.from(col, 0).t(), col, T(1), x.from(0, col), height, cols);
    const Steps<T> triangle = m.from(col, col);
    for (Size i = 0; i < height; i += M::kLanes) {
      typename M::Number solved[kStepCols];
      KRIG_UNROLL
      for (Size j = 0; j < kStepCols; ++j) {
        if (j == cols) break;
        T* target = x.data + i + (col + j) * x.across;
        auto entry = M::load(target);
        KRIG_UNROLL
        for (Size k = 0; k < j; ++k) entry = hn::NegMulAdd(solved[k], M::splat(triangle(j, k)), entry);
        solved[j] = entry * M::splat(reciprocals[col + j]);
        M::store(solved[j], target);
      }
    }
  }
}

// x ← x l⁻ᵀ or x l⁻¹ for the leading n × n part of l. The second is the first with the order reversed.
template <class T>
class PanelSolver {
 public:
  explicit PanelSolver(const View& l) : l_(l), scratch_((kPanelRows<T> + 1) * l.rows) {
    for (Size j = 0; j < l.rows; ++j)
      reciprocals()[l.transposed ? l.rows - 1 - j : j] = 1 / l.as<T>()[j * (l.ld + 1)];
  }
  Panel<T> panel(Size rows) const { return {scratch_.get(), std::min(rows, kPanelRows<T>)}; }
  void solve(const Panel<T>& x, Size n) const {
    if (!l_.transposed) return solve_panel(x, x.height(), n, Steps<T>::of(l_), reciprocals());
    solve_panel<T>({&x(0, n - 1), 1, -x.across}, x.height(), n,
                   {l_.as<T>() + (n - 1) * (l_.ld + 1), -l_.ld, -1}, reciprocals() + l_.rows - n);
  }

 private:
  T* reciprocals() const { return scratch_.get() + kPanelRows<T> * l_.rows; }
  View l_;
  Scratch<T> scratch_;
};

template <class T>
void solve(const View& l, const View& b) {
  const PanelSolver<T> solver(l);
  const Steps<T> rows = Steps<T>::of(b).t();
  for (Size row = 0; row < b.logical_cols(); row += kPanelRows<T>) {
    const Panel<T> panel = solver.panel(b.logical_cols() - row);
    panel.pack(rows.from(row, 0), l.rows);
    solver.solve(panel, l.rows);
    panel.unpack(rows.from(row, 0), l.rows);
  }
}

// Each panel of the inverse solves W L = I with the rows of L down to its own, so they go from the bottom up.
template <class T>
void invert(const View& l) {
  const PanelSolver<T> solver(l.t());
  for (Size end = l.rows; end > 0;) {
    const Size row = std::max<Size>(round_up(end, Simd<T>::kLanes) - kPanelRows<T>, 0);
    const Panel<T> panel = solver.panel(end - row);
    set_all(T(0), panel.height() * end, panel.data);
    for (Size i = row; i < end; ++i) panel(i - row, i) = 1;
    solver.solve(panel, end);
    panel.unpack(Steps<T>::of(l).from(row, 0), end);
    end = row;
  }
}

// Factorises the square that ends a panel, whose `before` earlier columns are done.
template <class T>
HWY_NOINLINE void factorise_square(const Panel<T> panel, Size before, T* reciprocals) {
  using M = Simd<T>;
  const Steps<T> square = panel.from(0, before);
  const Size height = panel.height();
  for (Size col = 0; col < panel.rows; col += kStepCols) {
    const Size end = std::min(col + kStepCols, panel.rows);
    const Size top = col / M::kLanes * M::kLanes;
    multiply_tile(T(-1), panel.from(top, 0), panel.from(col, 0).t(), before + col, T(1),
                  square.from(top, col), height - top, end - col);
    for (Size j = col; j < end; ++j) {
      const T root = std::sqrt(square(j, j));
      reciprocals[j] = 1 / root;
      const auto scale = M::splat(reciprocals[j]);
      T* column = &square(0, j);
      for (Size i = top; i < height; i += M::kLanes) M::store(M::load(column + i) * scale, column + i);
      for (Size k = j + 1; k < end; ++k) {
        const auto factor = M::splat(column[k]);
        T* later = &square(0, k);
        for (Size i = top; i < height; i += M::kLanes) {
          M::store(hn::NegMulAdd(M::load(column + i), factor, M::load(later + i)), later + i);
        }
      }
      column[j] = root;
    }
  }
}

template <class T>
void factorise(const View& a) {
  const Scratch<T> scratch((kPanelRows<T> + 1) * a.rows);
  T* const reciprocals = scratch.get() + kPanelRows<T> * a.rows;
  const Steps<T> l = Steps<T>::of(a);
  for (Size row = 0; row < a.rows; row += kPanelRows<T>) {
    const Panel<T> panel(scratch.get(), std::min(kPanelRows<T>, a.rows - row));
    panel.pack(l.from(row, 0), row + panel.rows);
    solve_panel(panel, panel.height(), row, l, reciprocals);
    factorise_square(panel, row, reciprocals + row);
    panel.unpack(l.from(row, 0), row + panel.rows);
  }
}
