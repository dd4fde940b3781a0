#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace krig::detail {

using Size = std::int64_t;

enum class Real : std::uint8_t { f64, f32 };

constexpr Size size_of(Real real) { return real == Real::f64 ? 8 : 4; }
constexpr double epsilon_of(Real real) {
  return real == Real::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
}
constexpr Size ceil_div(Size a, Size b) { return (a + b - 1) / b; }
constexpr Size round_up(Size a, Size b) { return ceil_div(a, b) * b; }

// Calls f(double{}) or f(float{}): the one switch from a run-time precision to a type.
template <class F>
decltype(auto) with_type(Real real, F&& f) {
  return real == Real::f64 ? f(double{}) : f(float{});
}

// A batch of column-major matrices that someone else owns. Entry (i, j) of item b is at
// data[i + j ld + b stride]. A vector is one column, and ld is always at least max(1, rows).
struct View {
  void* data = nullptr;
  Real real = Real::f64;
  Size rows = 0;
  Size cols = 0;
  Size ld = 1;
  Size batch = 1;
  Size stride = 0;
  bool transposed = false;  // The other members describe the storage, before transposing

  bool empty() const { return rows == 0 || cols == 0 || batch == 0; }
  Size logical_rows() const { return transposed ? cols : rows; }
  Size logical_cols() const { return transposed ? rows : cols; }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  View t() const {
    View v = *this;
    v.transposed = !transposed;
    return v;
  }
  View block(Size row, Size col, Size height, Size width) const {
    View v = shifted(row + col * ld);
    v.rows = height;
    v.cols = width;
    return v;
  }
  View row_range(Size first, Size count) const { return block(first, 0, count, cols); }
  View col_range(Size first, Size count) const { return block(0, first, rows, count); }
  View item(Size index) const { return shifted(index * stride).batched(1, 0); }
  // The diagonal as a 1 × n matrix.
  View diagonal() const {
    View v = block(0, 0, 1, std::min(rows, cols));
    v.ld = ld + 1;
    return v;
  }
  // One matrix as a batch: its groups of columns, its groups of rows, or itself again and again.
  View split_cols(Size count) const { return col_range(0, cols / count).batched(count, cols / count * ld); }
  View split_rows(Size count) const { return row_range(0, rows / count).batched(count, rows / count); }
  View repeated(Size count) const { return batched(count, 0); }
  View batched(Size count, Size step) const {
    View v = *this;
    v.batch = count;
    v.stride = step;
    return v;
  }

 private:
  View shifted(Size entries) const {
    View v = *this;
    if (data != nullptr) v.data = static_cast<std::byte*>(data) + entries * size_of(real);
    return v;
  }
};

// A view of doubles in host memory.
inline View host_view(const double* data, Size rows, Size cols = 1, Size ld = 0) {
  return {const_cast<double*>(data), Real::f64, rows, cols, std::max({ld, rows, Size{1}})};
}

}  // namespace krig::detail
