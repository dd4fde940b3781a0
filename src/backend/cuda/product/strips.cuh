#pragma once

// The ways that a warp gets entries of K for the tensor cores: kStrips × 16 rows of a against a group of 8
// points of a stage, laid out as results. Each way has
//   stage():      brings b's points to shared memory; the whole block calls it
//   look_over():  follows the barrier after that, and says whether quick() serves every group
//   compute():    serves any group.

#include "backend/cuda/fragments.cuh"
#include "backend/cuda/product/entries.cuh"

namespace krig::detail::cuda {

inline constexpr int kStageGroups = kStage / kMmaSide;

// Hides how a global address was made. Otherwise the compiler makes it again for each guarded load, or keeps
// its terms in registers that the products need.
template <class T>
KRIG_DEVICE T* opaque(T* address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

template <class T, int Strips>
struct StripShape {
  using Number = T;
  using Pairs = Tile<T, 2 * Strips, 2, kMmaSide>;
  using Values = typename Pairs::Values;
  static constexpr int kStrips = Strips;
  static constexpr int kBlockRows = kPassWarps * Strips * kMmaRows;
  static constexpr bool kHasQuickPath = false;
};

// Entries of any kernel.
template <class T>
struct StreamedStrips : StripShape<T, kTileRows<T>> {
  using Pairs = typename StreamedStrips::Pairs;
  KRIG_DEVICE StreamedStrips(const Program&, const Array<const T>&, Size) {}
  static KRIG_DEVICE double scale(const Program&) { return 1; }
  KRIG_DEVICE void stage(const Program&, const Array<const T>&, Size, int) {}
  KRIG_DEVICE void compute(const Program& kernel, const Array<const T>& a, const Array<const T>& b,
                           const Pairs& tile, int, typename Pairs::Values& values) const {
    tile.template kernel_values<AnyExpression>(kernel, a, b, values);
    __syncwarp();
  }
};

// One factor with few features in float64, from differences, which keep every digit.
template <Profile P>
class ResidentStrips : public StripShape<double, 2> {
 public:
  KRIG_DEVICE ResidentStrips(const Program& kernel, const Array<const double>& a, Size row) {
    const int rows = min(a.rows - row, Size{Pairs::kHeight});
    const double* entry = opaque(&a(row, kernel.single_factor.first));
#pragma unroll
    for (int f = 0; f < kResidentFeatures; ++f, entry += a.ld) {
#pragma unroll
      for (int r = 0; r < Pairs::kRows; ++r) {
        const bool exists = r * kMmaSide < rows && f < kernel.single_factor.count;
        own_[f * Pairs::kRows + r] = exists ? __ldg(entry + r * kMmaSide) : 0;
      }
    }
  }
  static KRIG_DEVICE double scale(const Program& kernel) { return kernel.single_coefficient; }
  KRIG_DEVICE void stage(const Program& kernel, const Array<const double>& b, Size first, int points) {
    constexpr int kStep = kPassThreads / kStage;
    const int j = threadIdx.x % kStage;
    const int f = threadIdx.x / kStage;
    const int count = j < points ? kernel.single_factor.count - f : 0;
    const double* entry = opaque(&b(j, kernel.single_factor.first + f) + first);
#pragma unroll
    for (int e = 0; e < kResidentFeatures; e += kStep, entry += kStep * b.ld) {
      others()[f + e][j] = e < count ? __ldg(entry) : 0;
    }
  }
  KRIG_DEVICE void compute(const Program&, const Array<const double>&, const Array<const double>&,
                           const Pairs&, int group, Values& values) const {
    Values s = {};
#pragma unroll
    for (int f = 0; f < kResidentFeatures; ++f) {
      const auto other = reinterpret_cast<const double2*>(others()[f])[4 * group + threadIdx.x % 4];
#pragma unroll
      for (int k = 0; k < Pairs::kPairs; ++k) {
        const double difference = own_[f * Pairs::kRows + k / 2] - (k % 2 == 0 ? other.x : other.y);
        s[k] += difference * difference;
      }
    }
    visit_profile<P>(s, [&](int k, const ProfileAt<double>& at) { values[k] = at.value; });
  }

 private:
  using Others = double[kResidentFeatures][kStage];
  static KRIG_DEVICE Others& others() {
    __shared__ alignas(16) Others staged;
    return staged;
  }
  double own_[kResidentFeatures * Pairs::kRows];
};

// One factor with up to Depth × 8 features in float32. Distances come from the tensor cores too, as
// ‖x‖² + ‖y‖² − 2 x·y, where that is accurate. Its error is a few roundings of (‖x‖ + ‖y‖)² ≤ (2‖x‖ + √s)²,
// and an entry's is that times the profile's slope, which decays faster than s grows. So a bound on ‖x‖² ×
// |slope at 0| bounds the error for every y, and one on ‖y‖² for every x. Only where a far row meets a far
// point does a warp take differences, for that group of points.
template <Profile P, int Strips, int Depth>
class ExpandedStrips : public StripShape<float, Strips> {
 public:
  using Pairs = typename ExpandedStrips::Pairs;
  using Values = typename Pairs::Values;
  static constexpr bool kHasQuickPath = true;

  KRIG_DEVICE ExpandedStrips(const Program& kernel, const Array<const float>& a, Size row) {
    const int t = threadIdx.x % 4;
    const float* const own = opaque(&a(row, kernel.single_factor.first + t));
    const int rows = min(a.rows - row, Size{Strips * kMmaRows});
    bool is_far = false;
#pragma unroll
    for (int r = 0; r < 2 * Strips; ++r) {
      const Point x(own + r * kMmaSide, a.ld, r * kMmaSide < rows ? kernel.single_factor.count - t : 0);
#pragma unroll
      for (int e = 0; e < 2 * Depth; ++e) doubled_[r / 2][e / 2].set(e % 2 * 2 + r % 2, -2 * x.features[e]);
      norms_[r] = x.norm;
      is_far = is_far || x.norm > kLargestNearNorm;
    }
    has_far_row_ = __any_sync(kAllLanes, is_far);
  }

  static KRIG_DEVICE double scale(const Program& kernel) { return kernel.single_coefficient; }

  KRIG_DEVICE void stage(const Program& kernel, const Array<const float>& b, Size first, int points) {
    const int t = threadIdx.x % 4;
    const float* const own = opaque(&b(threadIdx.x / 4, kernel.single_factor.first + t) + first);
#pragma unroll
    for (int round = 0; round < kStageGroups / kPassWarps; ++round) {
      const int group = round * kPassWarps + threadIdx.x / kWarp;
      const int j = round * kPassWarps * kMmaSide + threadIdx.x / 4;
      const Point y(own + round * kPassWarps * kMmaSide, b.ld,
                    j < points ? kernel.single_factor.count - t : 0);
#pragma unroll
      for (int d = 0; d < Depth; ++d) {
        others().features[group][d][lane()] = right_fragment(y.features[2 * d], y.features[2 * d + 1]);
      }
      if (t == 0) others().norms[j] = y.norm;
    }
  }

  KRIG_DEVICE bool look_over() {
    if (!has_far_row_) return true;
    const float2 norms = norm_pair(lane());
    far_pairs_ = __ballot_sync(kAllLanes, fmaxf(norms.x, norms.y) > kLargestNearNorm);
    return far_pairs_ == 0;
  }

  // The distances are finite, so the profile needs no clamp.
  KRIG_DEVICE void quick(int group, Values& values) const {
    using Math = QuickMath<float>;
    expand(group, values);
#pragma unroll
    for (float& value : values) {
      const float s = fabsf(value);
      if constexpr (P == Profile::rbf) {
        value = Math::decay(s);
      } else {
        const float z = Math::sqrt(s);
        const float e = Math::decay(z);
        value = fmaf(P == Profile::matern32 ? z : fmaf(s, 1.0F / 3, z), e, e);
      }
    }
  }

  KRIG_DEVICE void compute(const Program& kernel, const Array<const float>& a, const Array<const float>& b,
                           const Pairs& tile, int group, Values& values) const {
    if ((far_pairs_ >> 4 * group & 0xf) == 0) return quick(group, values);
    const Factor& factor = kernel.single_factor;
    auto cursor = tile.cursor(a, factor.first, b, factor.first);
    Values s = {};
#pragma unroll 1
    for (int f = 0; f < factor.count; ++f)
      tile.next(cursor, [&](int k, float x, float y) { s[k] += (x - y) * (x - y); });
    visit_profile<P>(s, [&](int k, const ProfileAt<float>& at) { values[k] = at.value; });
    __syncwarp();
  }

 private:
  // Entries within this bound err by about 1e-5 of the kernel's scale at worst, and typically by 1e-6.
  static constexpr float kExpansionBound = 6;
  static constexpr float kLargestNearNorm = kExpansionBound * (P == Profile::rbf        ? 1
                                                               : P == Profile::matern32 ? 2
                                                                                        : 6);
  // A point beyond this has entries of zero with every near point, and may as well lie here.
  static constexpr float kLargestNorm = 1e30F;

  // Four lanes hold a point, each every fourth feature.
  struct Point {
    // `entry` is this lane's first feature, and `count` those from it on.
    KRIG_DEVICE Point(const float* entry, Size ld, int count) {
#pragma unroll
      for (int e = 0; e < 2 * Depth; ++e, entry += 4 * ld) {
        features[e] = 4 * e < count ? __ldg(entry) : 0;
        norm += features[e] * features[e];
      }
      norm += __shfl_xor_sync(kAllLanes, norm, 1);
      norm += __shfl_xor_sync(kAllLanes, norm, 2);
#pragma unroll
      for (float& value : features) value = norm <= kLargestNorm ? value : 0;
      norm = fminf(norm, kLargestNorm);
    }
    float features[2 * Depth];
    float norm = 0;
  };

  struct Others {
    RightFragment<float> features[kStageGroups][Depth][kWarp];
    alignas(8) float norms[kStage];
  };
  static KRIG_DEVICE Others& others() {
    __shared__ Others staged;
    return staged;
  }
  static KRIG_DEVICE float2 norm_pair(int pair) {
    return reinterpret_cast<const float2*>(others().norms)[pair];
  }
  static KRIG_DEVICE int lane() { return threadIdx.x % kWarp; }

  KRIG_DEVICE void expand(int group, Values& s) const {
    const float2 norms = norm_pair(4 * group + threadIdx.x % 4);
#pragma unroll
    for (int k = 0; k < Pairs::kPairs; ++k) s[k] = norms_[k / 2] + (k % 2 == 0 ? norms.x : norms.y);
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      const RightFragment<float> right = others().features[group][d][lane()];
#pragma unroll
      for (int strip = 0; strip < Strips; ++strip) multiply_add(s + 4 * strip, doubled_[strip][d], right);
    }
  }

  LeftFragment<float> doubled_[Strips][Depth];  // −2x
  float norms_[2 * Strips];
  bool has_far_row_;
  unsigned far_pairs_ = 0;  // A bit for each two points of the stage
};

}  // namespace krig::detail::cuda
