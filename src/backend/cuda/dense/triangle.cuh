#pragma once

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {

// The largest matrix that one block holds in its registers.
inline constexpr int kBlockRows = 128;

// A lower triangle of up to Side × Tiles rows, dealt cyclically to the registers of Side × Side threads, so
// that all stay busy as the active part shrinks. Entry [p][q] is (row(p), col(q)), and only q ≤ p is used.
template <class T, int Side, int Tiles>
struct RegisterTriangle {
  static constexpr int kRows = Side * Tiles;

  KRIG_DEVICE static int row(int p) { return p * Side + threadIdx.x; }
  KRIG_DEVICE static int col(int q) { return q * Side + threadIdx.y; }

  // Entries above the diagonal or beyond n are zero.
  KRIG_DEVICE void load(const T* a, Size ld, int n) {
#pragma unroll
    for (int q = 0; q < Tiles; ++q) {
      const T* column = a + col(q) * ld;
#pragma unroll
      for (int p = q; p < Tiles; ++p) entries[p][q] = row(p) < n && col(q) <= row(p) ? column[row(p)] : T(0);
    }
  }

  // Writes zeros above the diagonal.
  KRIG_DEVICE void store(T* a, Size ld, int n) const {
#pragma unroll
    for (int q = 0; q < Tiles; ++q) {
      if (col(q) >= n) break;
      T* column = a + col(q) * ld;
#pragma unroll
      for (int p = 0; p < Tiles; ++p) {
        if (row(p) < n) column[row(p)] = p >= q && col(q) <= row(p) ? entries[p][q] : T(0);
      }
    }
  }

  T entries[Tiles][Tiles];
};

template <int SideValue, int TilesValue>
struct TriangleShape {
  static constexpr int kSide = SideValue;
  static constexpr int kTiles = TilesValue;
};

// Calls f with the smallest shape that holds n ≤ kBlockRows rows.
template <class F>
void with_triangle_shape(Size n, F&& f) {
  if (n <= 16) return f(TriangleShape<8, 2>{});
  if (n <= 64) return f(TriangleShape<16, 4>{});
  f(TriangleShape<16, kBlockRows / 16>{});
}

}  // namespace krig::detail::cuda
