// K(a, b) V in float32 on tensor cores, for one smooth factor. A number is split into two TF32 halves, and a
// product is high × high + high × low + low × high, which loses only the last bit or two.
//
// Distances come from the tensor cores too, as ‖x‖² + ‖y‖² − 2 x·y, where that is accurate. Its error is a
// few roundings of (‖x‖ + ‖y‖)² ≤ (2‖x‖ + √s)², and an entry's is that times the profile's slope, which
// decays faster than s grows. So a bound on ‖x‖² × |slope at 0| bounds the error for every y. A warp with a
// row beyond the bound takes differences instead.

#include "backend/cuda/product/job.cuh"

namespace krig::detail::cuda {
namespace {

// Entries within this bound err by about 1e-5 of the kernel's scale at worst, and typically by 1e-6.
constexpr float kExpansionBound = 6;
// Smaller products take microseconds either way, so they keep the last bits.
constexpr Size kLeastTensorPoints = 256;
// One instruction multiplies 16 × 8 by 8 × 8.
constexpr int kMmaRows = 16;
constexpr int kMmaSide = 8;

KRIG_DEVICE float nearest_tf32(float value) {
  return __uint_as_float((__float_as_uint(value) + 0x1000U) & ~0x1fffU);
}

// A lane's part of a left operand: rows g and g + 8 of column t, then of column t + 4, where g = lane / 4 and
// t = lane % 4. Its part of a result is columns 2t and 2t + 1 of row g, then of row g + 8.
struct LeftFragment {
  KRIG_DEVICE void set(int index, float value) {
    high[index] = nearest_tf32(value);
    low[index] = value - high[index];
  }
  float high[4];
  float low[4];
};

// Rows t and t + 4 of column g.
struct alignas(16) RightFragment {
  KRIG_DEVICE static RightFragment of(float first, float second) {
    return {{nearest_tf32(first), nearest_tf32(second)},
            {first - nearest_tf32(first), second - nearest_tf32(second)}};
  }
  float high[2];
  float low[2];
};

KRIG_DEVICE void multiply_tf32(float* sums, const float (&left)[4], const float (&right)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(left[0])), "r"(__float_as_uint(left[1])), "r"(__float_as_uint(left[2])),
        "r"(__float_as_uint(left[3])), "r"(__float_as_uint(right[0])), "r"(__float_as_uint(right[1])));
#else
  __trap();  // Context::has_tf32() keeps such code from running
#endif
}

KRIG_DEVICE void multiply_split(float* sums, const LeftFragment& left, const RightFragment& right) {
  multiply_tf32(sums, left.low, right.high);
  multiply_tf32(sums, left.high, right.low);
  multiply_tf32(sums, left.high, right.high);
}

// Sums over the four lanes that share a row or a column of a fragment.
KRIG_DEVICE float quad_sum(float value) {
  value += __shfl_xor_sync(kAllLanes, value, 1);
  return value + __shfl_xor_sync(kAllLanes, value, 2);
}

// A stage of b's features and of V, for each group of 8 points, in the order that lanes read them.
template <int Depth>
struct TensorStage {
  static constexpr int kGroups = kStage / kMmaSide;

  KRIG_DEVICE void load(const Program& kernel, const Array<const float>& b, const ProductJob& job, Size first,
                        Size end) {
    constexpr int kRounds = kGroups / kPassWarps;
    constexpr int kRoundPoints = kPassWarps * kMmaSide;
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp;
    const int g = lane / 4;
    const int t = lane % 4;
    const Size j = first + warp * kMmaSide;
    const int points = min(end - j, Size{kStage});

    const float* const x = &b(j + g, kernel.single_factor.first + t);
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const auto feature_at = [&](int f) {
        const bool exists = g + round * kRoundPoints < points && t + f < kernel.single_factor.count;
        return exists ? __ldg(x + round * kRoundPoints + f * b.ld) : 0.0F;
      };
      float norm = 0;
#pragma unroll
      for (int d = 0; d < Depth; ++d) {
        const float pair[] = {feature_at(d * kMmaSide), feature_at(d * kMmaSide + 4)};
        features[warp + round * kPassWarps][d][lane] = RightFragment::of(pair[0], pair[1]);
        norm += pair[0] * pair[0] + pair[1] * pair[1];
      }
      norm = quad_sum(norm);
      if (t == 0) norms[warp * kMmaSide + round * kRoundPoints + g] = norm;
    }

    // Points are taken in the order 0 2 4 6 1 3 5 7, so that a lane's results are its next left operand.
    const auto load_v = [&](const auto* values) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Size column = Size{blockIdx.z} * kProductWidth + half * kMmaSide + g;
        const auto* const own = values + j + 2 * t + column * job.v.col_step;
        const int left = column < job.columns ? points - 2 * t : 0;
        const auto at = [&](int k) { return k < left ? static_cast<float>(__ldg(own + k)) : 0.0F; };
#pragma unroll
        for (int round = 0; round < kRounds; ++round) {
          v[warp + round * kPassWarps][half][lane] =
              RightFragment::of(at(round * kRoundPoints), at(round * kRoundPoints + 1));
        }
      }
    };
    if (job.v.is_float) {
      load_v(static_cast<const float*>(job.v.data));
    } else {
      load_v(static_cast<const double*>(job.v.data));
    }
  }

  RightFragment features[kGroups][Depth][kWarp];
  RightFragment v[kGroups][2][kWarp];
  float norms[kStage];
};

// A warp's Strips × 16 rows of a, for up to Depth × 8 features.
template <int Strips, int Depth>
struct TensorRows {
  KRIG_DEVICE TensorRows(const Program& kernel, const Array<const float>& a, Size row, int t) {
#pragma unroll
    for (int r = 0; r < 2 * Strips; ++r) {
      const Size i = row + r * kMmaSide;
      float norm = 0;
#pragma unroll
      for (int e = 0; e < 2 * Depth; ++e) {
        const float x = feature(kernel, a, i, a.rows, 4 * e + t);
        doubled[r / 2][e / 2].set(e % 2 * 2 + r % 2, -2 * x);
        norm += x * x;
      }
      norms[r] = quad_sum(norm);
    }
  }

  KRIG_DEVICE bool all_within(float bound) const {
    bool within = true;
#pragma unroll
    for (const float norm : norms) within = within && norm <= bound;
    return __all_sync(kAllLanes, within);
  }

  // A huge y may give NaN, which the profile's fmin turns into a huge distance, as it should be.
  KRIG_DEVICE void expand(const TensorStage<Depth>& stage, int group, int lane,
                          float (&s)[4 * Strips]) const {
#pragma unroll
    for (int k = 0; k < 4 * Strips; ++k)
      s[k] = norms[k / 2] + stage.norms[group * kMmaSide + lane % 4 * 2 + k % 2];
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const RightFragment right = stage.features[group][d][lane];
#pragma unroll
      for (int strip = 0; strip < Strips; ++strip) multiply_split(s + 4 * strip, doubled[strip][d], right);
    }
  }

  LeftFragment doubled[Strips][Depth];  // −2x
  float norms[2 * Strips];
};

template <Profile P, int Strips, int Depth>
__global__ void __launch_bounds__(kPassThreads, 3)
    multiply_on_tensor_cores(Program kernel, Array<const float> a, Array<const float> b, ProductJob job) {
  using Math = QuickMath<float>;
  __shared__ TensorStage<Depth> stage;
  const int lane = threadIdx.x % kWarp;
  const int t = lane % 4;
  const Size row = (Size{blockIdx.x} * kPassWarps + threadIdx.x / kWarp) * Strips * kMmaRows + lane / 4;
  const Size end = job.end(b.rows);
  const TensorRows<Strips, Depth> rows(kernel, a, row, t);
  const bool expands = rows.all_within(kExpansionBound / -profile_at<P, PlainMath<float>>(0.0F).slope);

  for (Size run = job.begin(); run < end; run += 2 * kRun) {
    float totals[Strips * 8] = {};
    for (Size first = run; first < min(run + 2 * kRun, end); first += kStage) {
      __syncthreads();
      stage.load(kernel, b, job, first, end);
      __syncthreads();
      // Tensor cores truncate their sums, so those are kept to one stage.
      float sums[Strips * 8] = {};
      const int points = min(end - first, Size{kStage});
#pragma unroll 1
      for (int group = 0; group * kMmaSide < points; ++group) {
        float s[4 * Strips];
        if (expands) {
          rows.expand(stage, group, lane, s);
        } else {
          const Tile<float, 2 * Strips, 2, kMmaSide> tile(row, first + group * kMmaSide + 2 * t, a.rows, end);
          const Factor& factor = kernel.single_factor;
          tile.squared_distances(tile.cursor(a, factor.first, b, factor.first), factor.count, s);
          __syncwarp();
        }
        const RightFragment v[2] = {stage.v[group][0][lane], stage.v[group][1][lane]};
#pragma unroll
        for (int strip = 0; strip < Strips; ++strip) {
          LeftFragment entries;
#pragma unroll
          for (int e = 0; e < 4; ++e)
            entries.set(e % 2 * 2 + e / 2, profile_at<P, Math>(fabsf(s[4 * strip + e])).value);
          multiply_split(sums + 8 * strip, entries, v[0]);
          multiply_split(sums + 8 * strip + 4, entries, v[1]);
        }
      }
#pragma unroll
      for (int k = 0; k < Strips * 8; ++k) totals[k] += sums[k];
    }
#pragma unroll
    for (int k = 0; k < Strips * 8; ++k) {
      const Size i = row + k / 8 * kMmaRows + k / 2 % 2 * kMmaSide;
      const Size column = Size{blockIdx.z} * kProductWidth + k / 4 % 2 * kMmaSide + 2 * t + k % 2;
      if (i < a.rows && column < job.columns) {
        job.add(i, column, kernel.single_coefficient * totals[k], run == job.begin());
      }
    }
  }
}

}  // namespace

bool tensor_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out) {
  if (!context.has_tf32() || a.real != Real::f32 || std::min(a.rows, b.rows) < kLeastTensorPoints ||
      !kernel.is_single || kernel.single_factor.count > 3 * kMmaSide) {
    return false;
  }
  return with_single_factor(kernel, [&]<class Form>(Form) {
    const auto run = [&](auto pass, int strips) {
      run_product<float>(context, pass, kPassWarps * strips * kMmaRows, kProductWidth, kernel, a, b, v, out);
    };
    if (kernel.single_factor.count <= kMmaSide) return run(multiply_on_tensor_cores<Form::kProfile, 4, 1>, 4);
    run(multiply_on_tensor_cores<Form::kProfile, 2, 3>, 2);
  });
}

}  // namespace krig::detail::cuda
