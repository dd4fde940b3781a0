#include "backend/cpu/elementwise.hpp"

#include <cmath>
#include <cstring>

#include "backend/cpu/memory_pool.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace krig::detail::cpu {
namespace {

// An operand's steps along the rows, columns and items of the result; 0 where it is broadcast.
struct Strided {
  void* data;
  Real real;
  Size step[3];
};

Strided strided(const View& a) {
  static double one = 1;
  if (a.data == nullptr) return {&one, Real::f64, {0, 0, 0}};
  const Size down = a.rows == 1 ? 0 : 1;
  const Size across = a.cols == 1 ? 0 : a.ld;
  return {a.data,
          a.real,
          {a.transposed ? across : down, a.transposed ? down : across, a.batch == 1 ? 0 : a.stride}};
}

struct Combination {
  Size extent[3];
  Strided operand[3];  // a, b, out

  // Makes the inner loop long: an axis of one entry is dropped, and one that continues another joins it.
  void merge_axes() {
    for (const int axis : {1, 0, 0}) {
      bool continues = true;
      for (const Strided& x : operand) continues &= x.step[axis + 1] == x.step[axis] * extent[axis];
      if (extent[axis] != 1 && !continues) continue;
      for (Strided& x : operand) {
        if (extent[axis] == 1) x.step[axis] = x.step[axis + 1];
        if (axis == 0) x.step[1] = x.step[2];
      }
      extent[axis] *= extent[axis + 1];
      if (axis == 0) extent[1] = extent[2];
      extent[2] = 1;
    }
  }
};

// Steps known at compile time, and loads ahead of stores, let the compiler use vectors.
template <int StepA, int StepB, class A, class B, class Out>
Size combine_groups(Size count, double alpha, const A* a, const B* b, double beta, Out* out) {
  constexpr Size kGroup = 4;
  Size i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    double x[kGroup];
#pragma GCC unroll 4
    for (Size k = 0; k < kGroup; ++k) x[k] = alpha * a[(i + k) * StepA] * b[(i + k) * StepB];
    if (beta != 0) {
#pragma GCC unroll 4
      for (Size k = 0; k < kGroup; ++k) x[k] += beta * out[i + k];
    }
#pragma GCC unroll 4
    for (Size k = 0; k < kGroup; ++k) out[i + k] = static_cast<Out>(x[k]);
  }
  return i;
}

template <class A, class B, class Out>
void combine_line(Size count, double alpha, const A* a, Size step_a, const B* b, Size step_b, double beta,
                  Out* out, Size step_out) {
  Size i = 0;
  if (step_out == 1 && step_a == 1 && step_b == 0) {
    if (std::is_same_v<A, Out> && alpha == 1 && *b == 1 && beta == 0 && count > 8) {
      std::memmove(out, a, count * sizeof(Out));
      return;
    }
    i = combine_groups<1, 0>(count, alpha, a, b, beta, out);
  } else if (step_out == 1 && step_a == 1 && step_b == 1) {
    i = combine_groups<1, 1>(count, alpha, a, b, beta, out);
  } else if (step_out == 1 && step_a == 0 && step_b == 0) {
    i = combine_groups<0, 0>(count, alpha, a, b, beta, out);
  }
  for (; i < count; ++i) {
    const double x = alpha * a[i * step_a] * b[i * step_b];
    out[i * step_out] = static_cast<Out>(beta == 0 ? x : x + beta * out[i * step_out]);
  }
}

template <class A, class B, class Out>
void combine_typed(int threads, double alpha, const Combination& all, double beta) {
  const Strided& a = all.operand[0];
  const Strided& b = all.operand[1];
  const Strided& out = all.operand[2];
  const auto run = [&](Size row, Size first_line, Size height, Size lines) {
    Size col = first_line == 0 ? 0 : first_line % all.extent[1];
    Size item = first_line == 0 ? 0 : first_line / all.extent[1];
    for (Size line = 0; line < lines; ++line) {
      const auto at = [&](const Strided& x) { return row * x.step[0] + col * x.step[1] + item * x.step[2]; };
      combine_line(height, alpha, static_cast<const A*>(a.data) + at(a), a.step[0],
                   static_cast<const B*>(b.data) + at(b), b.step[0], beta,
                   static_cast<Out*>(out.data) + at(out), out.step[0]);
      if (++col == all.extent[1]) {
        col = 0;
        ++item;
      }
    }
  };
  constexpr Size kEntriesPerJob = 1 << 16;
  const Size lines = all.extent[1] * all.extent[2];
  if (all.extent[0] * lines <= 1024) return run(0, 0, all.extent[0], lines);
  // A transposed operand is read in tiles whose cache lines stay in the first level.
  const Size height = std::min(all.extent[0], a.step[0] > 1 || b.step[0] > 1 ? 128 : kEntriesPerJob);
  parallel_tiles(threads_for(static_cast<double>(all.extent[0] * lines), threads), all.extent[0], lines,
                 height, kEntriesPerJob / height, run);
}

}  // namespace

void combine(int threads, double alpha, const View& a, const View& b, double beta, const View& out) {
  if (out.empty()) return;
  Combination all{{out.rows, out.cols, out.batch}, {strided(a), strided(b), strided(out)}};
  all.merge_axes();
  if (all.operand[0].step[0] == 0 && all.operand[1].step[0] == 1) std::swap(all.operand[0], all.operand[1]);
  with_type(all.operand[0].real, [&]<class A>(A) {
    with_type(all.operand[1].real, [&]<class B>(B) {
      with_type(out.real, [&]<class Out>(Out) { combine_typed<A, B, Out>(threads, alpha, all, beta); });
    });
  });
}

void column_dots(int threads, double alpha, const View& a, const View& b, double beta, const View& out) {
  const SimdKernels& kernels = simd_kernels(a.real);
  const Size step = items_per_job(static_cast<double>(a.rows + 16));
  parallel_ranges(threads, out.rows, step, [&](Size first, Size count) {
    with_type(out.real, [&]<class Out>(Out) {
      for (Size j = first; j < first + count; ++j) {
        const double x = alpha * kernels.dot(a.col_range(j, 1).data, b.col_range(j, 1).data, a.rows);
        out.as<Out>()[j] = static_cast<Out>(beta == 0 ? x : x + beta * out.as<Out>()[j]);
      }
    });
  });
}

// The rotations are known in advance, so rows are independent.
void rank_one_update(int threads, const View& l, const View& v, const View& p, const View& out) {
  const Size n = l.rows;
  const SimdKernels& kernels = simd_kernels(l.real);
  with_type(l.real, [&]<class T>(T) {
    const Scratch<T> scratch(3 * n);
    T* const cosines = scratch.get();
    T* const sines = cosines + n;
    T* const rest = sines + n;  // v, as rotated so far
    double t = 1;
    double root = 1;
    for (Size j = 0; j < n; ++j) {
      const double entry = p.as<T>()[j];
      const double previous = root;
      t += entry * entry;
      root = std::sqrt(t);
      cosines[j] = static_cast<T>(previous / root);
      sines[j] = static_cast<T>(entry / root);
      rest[j] = v.as<T>()[j];
      out.as<T>()[j + j * out.ld] = static_cast<T>(l.as<T>()[j + j * l.ld] * (root / previous));
    }
    constexpr Size kBand = 512;
    const Size bands = ceil_div(n, kBand);
    parallel_for(threads, bands, [&](Size index) {
      const Size first = (bands - 1 - index) * kBand;
      const Size end = std::min(first + kBand, n);
      for (Size j = 0; j + 1 < end; ++j) {
        const Size i = std::max(first, j + 1);
        kernels.rotate(cosines[j], sines[j], l.as<T>() + i + j * l.ld, rest + i, out.as<T>() + i + j * out.ld,
                       end - i);
      }
    });
  });
}

}  // namespace krig::detail::cpu
