// Rows of a rank-one update are independent, but each is a chain of rotations. After j of them the rotated v
// is (v − Σ_{k≤j} p_k l_k) / √t_j, so a chain can start anywhere, and warps share each row's columns.

#include "backend/cuda/device.cuh"

namespace krig::detail::cuda {
namespace {

constexpr int kSegments = 16;

// The sum over this lane and those below it.
KRIG_DEVICE double running_sum(double value) {
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const double below = __shfl_up_sync(kAllLanes, value, distance);
    if (threadIdx.x >= distance) value += below;
  }
  return value;
}

// A block takes 32 rows, with a lane for each row and a warp for each segment of their columns.
template <class T>
__global__ void __launch_bounds__(kWarp* kSegments)
    rotate_rows(Array<const T> l, const T* v, const T* p, Array<T> out) {
  __shared__ double row_sums[kSegments][kWarp];
  __shared__ double squares[kSegments];
  const Size top = Size{gridDim.x - 1 - blockIdx.x} * kWarp;  // The longest rows start first
  const Size i = top + threadIdx.x;
  const Size cols = min(top + kWarp, l.rows);
  const Size share = (cols + kSegments - 1) / kSegments;
  const Size begin = min(threadIdx.y * share, cols);
  const Size end = min(begin + share, cols);
  const Size row_end = i < l.rows ? min(end, i + 1) : 0;

  double row_sum = 0;
#pragma unroll 8
  for (Size j = begin; j < row_end; ++j) row_sum += double{__ldg(p + j)} * __ldg(&l(i, j));
  double square = 0;
  for (Size j = begin + threadIdx.x; j < end; j += kWarp) square += double{p[j]} * p[j];
  square = warp_sum(square);
  row_sums[threadIdx.y][threadIdx.x] = row_sum;
  if (threadIdx.x == 0) squares[threadIdx.y] = square;
  __syncthreads();

  double t = 1;
  double rotated = i < l.rows ? v[i] : T(0);
  for (unsigned segment = 0; segment < threadIdx.y; ++segment) {
    t += squares[segment];
    rotated -= row_sums[segment][threadIdx.x];
  }
  rotated /= sqrt(t);

  for (Size first = begin; first < end; first += kWarp) {
    // Each lane works out one column's rotation for the warp.
    const double own = first + threadIdx.x < end ? p[first + threadIdx.x] : T(0);
    const double after = t + running_sum(own * own);
    const double below = __shfl_up_sync(kAllLanes, after, 1);
    const double own_cosine = sqrt((threadIdx.x == 0 ? t : below) / after);
    const double own_sine = own / sqrt(after);
    t = __shfl_sync(kAllLanes, after, kWarp - 1);

    constexpr int kAhead = 8;  // Loads in flight
#pragma unroll 1
    for (int group = 0; group < kWarp && first + group < end; group += kAhead) {
      T entries[kAhead];
#pragma unroll
      for (int k = 0; k < kAhead; ++k)
        entries[k] = first + group + k < row_end ? l(i, first + group + k) : T(0);
#pragma unroll
      for (int k = 0; k < kAhead; ++k) {
        const double cosine = __shfl_sync(kAllLanes, own_cosine, group + k);
        const double sine = __shfl_sync(kAllLanes, own_sine, group + k);
        if (first + group + k < row_end) out(i, first + group + k) = T(cosine * entries[k] + sine * rotated);
        rotated = cosine * rotated - sine * entries[k];
      }
    }
  }
}

}  // namespace

void rank_one_update(Context& context, const View& l, const View& v, const View& p, const View& out) {
  if (l.empty()) return;
  with_type(l.real, [&]<class T>(T) {
    launch(context, rotate_rows<T>, {dim3(ceil_div(l.rows, kWarp)), dim3(kWarp, kSegments)}, l, v.as<T>(),
           p.as<T>(), out);
  });
}

}  // namespace krig::detail::cuda
