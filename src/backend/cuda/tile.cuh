#pragma once

// The pairs of points that one thread holds in registers. Features stream past them from the L1 cache, as in
// a matrix product, so there may be any number of them, and no barrier is needed.

#include "backend/cuda/formulas.cuh"

namespace krig::detail::cuda {

inline constexpr int kPassWarps = 4;
inline constexpr int kPassThreads = kPassWarps * kWarp;
inline constexpr int kTileCols = 4;
template <class T>
inline constexpr int kTileRows = 16 / sizeof(T);

// Entry r × Cols + c is the pair (row + r × RowStep, col + c). Points beyond the ends have features of zero.
template <class T, int Rows, int Cols, int RowStep = kWarp>
class Tile {
 public:
  static constexpr int kRows = Rows;
  static constexpr int kCols = Cols;
  static constexpr int kPairs = Rows * Cols;
  static constexpr int kHeight = Rows * RowStep;
  using Values = T[kPairs];

  KRIG_DEVICE Tile(Size row, Size col, Size row_end, Size col_end)
      : row_(row),
        col_(col),
        rows_left_(max(min(row_end - row, Size{kHeight}), Size{0})),
        cols_left_(max(min(col_end - col, Size{Cols}), Size{0})) {}

  KRIG_DEVICE Size row(int k) const { return row_ + k / Cols * RowStep; }
  KRIG_DEVICE Size col(int k) const { return col_ + k % Cols; }
  KRIG_DEVICE bool holds(int k) const { return k / Cols * RowStep < rows_left_ && k % Cols < cols_left_; }

  // The tile's place in one column of a and one of b.
  struct Cursor {
    const T* x;
    const T* y;
    Size x_step;
    Size y_step;
  };
  KRIG_DEVICE Cursor cursor(const Array<const T>& a, int a_col, const Array<const T>& b, int b_col) const {
    return {a.data + row_ + a_col * a.ld, b.data + col_ + b_col * b.ld, a.ld, b.ld};
  }

  // Calls visit(k, x, y) with each pair's entries at the cursor, and moves it to the next columns.
  template <bool Whole = false, class Visit>
  KRIG_DEVICE void next(Cursor& at, Visit visit) const {
    T x[Rows];
    T y[Cols];
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      x[r] = Whole || r * RowStep < rows_left_ ? __ldg(at.x + r * RowStep) : T(0);
#pragma unroll
    for (int c = 0; c < Cols; ++c) y[c] = Whole || c < cols_left_ ? __ldg(at.y + c) : T(0);
    at.x += at.x_step;
    at.y += at.y_step;
#pragma unroll
    for (int k = 0; k < kPairs; ++k) visit(k, x[k / Cols], y[k % Cols]);
  }

  KRIG_DEVICE void dot_products(Cursor at, int count, Values& s) const {
    assign(s, 0);
#pragma unroll 1
    for (int f = 0; f < count; ++f) next(at, [&](int k, T x, T y) { s[k] += x * y; });
  }

  KRIG_DEVICE void squared_distances(Cursor at, int count, Values& s) const {
    const auto add = [&](int k, T x, T y) { s[k] += (x - y) * (x - y); };
    assign(s, 0);
    if (holds(kPairs - 1)) {
#pragma unroll 2
      for (int f = 0; f < count; ++f) next<true>(at, add);
    } else {
#pragma unroll 1
      for (int f = 0; f < count; ++f) next(at, add);
    }
  }

  // Calls visit(k, ProfileAt) with one factor's profile at each pair.
  template <class Form, class Visit>
  KRIG_DEVICE void visit_factor(const Program& kernel, const Factor& factor, const Array<const T>& a,
                                const Array<const T>& b, Visit visit) const {
    Values s;
    const Cursor at = cursor(a, factor.first, b, factor.partner);
    if (factor.profile == Profile::power) {
      dot_products(at, factor.count, s);
    } else {
      squared_distances(at, factor.count, s);
    }
    Form::profiles(kernel, factor, s, visit);
  }

  template <class Form>
  KRIG_DEVICE void kernel_values(const Program& kernel, const Array<const T>& a, const Array<const T>& b,
                                 Values& sums) const {
    assign(sums, 0);
#pragma unroll 1
    for (int t = 0; t < Form::term_count(kernel); ++t) {
      const Term term = Form::term(kernel, t);
      Values product;
      assign(product, static_cast<T>(term.coefficient));
#pragma unroll 1
      for (int f = 0; f < term.count; ++f) {
        visit_factor<Form>(kernel, Form::factor(kernel, term.first + f), a, b,
                           [&](int k, const ProfileAt<T>& at) { product[k] *= at.value; });
      }
#pragma unroll
      for (int k = 0; k < kPairs; ++k) sums[k] += product[k];
    }
  }

  static KRIG_DEVICE void assign(Values& values, T value) {
#pragma unroll
    for (int k = 0; k < kPairs; ++k) values[k] = value;
  }

 private:
  Size row_;
  Size col_;
  int rows_left_;
  int cols_left_;
};

template <class T>
using PassTile = Tile<T, kTileRows<T>, kTileCols>;

}  // namespace krig::detail::cuda
