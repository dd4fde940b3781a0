// K(a, b) V on tensor cores, 16 columns at a time.

#include "backend/cuda/product/mirror.cuh"
#include "backend/cuda/product/pairs.cuh"

namespace krig::detail::cuda {
namespace {

// Smaller products take microseconds either way, so they keep the last bits.
constexpr Size kLeastTensorPoints = 256;
constexpr int kMostExpandedFeatures = 3 * kMmaSide;

// A stage of V, in the order that lanes read it. The points of a group are taken in the order
// 0 2 4 6 1 3 5 7, so that a lane's entries of K, which are laid out as results, are its left operand.
template <class T>
struct StagedWeights {
  // Other loads go in meanwhile(), so that all wait for memory together.
  template <class Meanwhile>
  KRIG_DEVICE void load(const Operand& v, Size first_column, int columns, Size first, int points,
                        Meanwhile meanwhile) {
    constexpr int kRounds = kStageGroups / kPassWarps;
    const int warp = threadIdx.x / kWarp;
    const int lane = threadIdx.x % kWarp;
    const int j = warp * kMmaSide + lane % 4 * 2;
    with_entries<T>(v, [&]<class Stored>(const Stored* values) {
      Stored loaded[2][2 * kRounds];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        // A column beyond the last repeats it, and its sums are dropped.
        const int column = min(half * kMmaSide + lane / 4, columns - 1);
        const Stored* const own =
            opaque(values + first_column * v.col_step + first + (column * v.col_step + j));
#pragma unroll
        for (int k = 0; k < 2 * kRounds; ++k) {
          const int offset = k / 2 * kPassWarps * kMmaSide + k % 2;
          loaded[half][k] = offset < points - j ? __ldg(own + offset) : 0;
        }
      }
      meanwhile();
#pragma unroll
      for (int k = 0; k < 2 * kRounds; ++k) {
        const Stored* const pair = loaded[k % 2] + k / 2 * 2;
        groups[warp + k / 2 * kPassWarps][k % 2][lane] = right_fragment<T>(pair[0], pair[1]);
      }
    });
  }
  RightFragment<T> groups[kStageGroups][2][kWarp];
};

// A warp's rows of the product.
template <class Entries>
class StripProduct {
  using T = typename Entries::Number;
  static constexpr int kSums = 8 * Entries::kStrips;

 public:
  // Whole stages are summed first, so a run can be longer than with direct differences.
  static constexpr int kLongestRun = 2 * kRun;

  static KRIG_DEVICE Size warp_top(Size block_top) {
    return block_top + threadIdx.x / kWarp * Entries::kStrips * kMmaRows;
  }
  KRIG_DEVICE StripProduct(const Program& kernel, const Array<const T>& a, Size block_top, Size first_column,
                           int columns)
      : row_(warp_top(block_top) + threadIdx.x % kWarp / 4),
        first_column_(first_column),
        columns_(columns),
        entries_(kernel, a, row_) {}

  // Adds the stage of b's points from `first`, and shows each group's entries to also(group, entries). The
  // whole block must call it, with a barrier between two calls.
  template <class Also>
  KRIG_DEVICE void add_stage(const Program& kernel, const Array<const T>& a, const Array<const T>& b,
                             const Operand& v, Size first, Size end, Also also) {
    const int points = min(end - first, Size{kStage});
    weights().load(v, first_column_, columns_, first, points,
                   [&] { entries_.stage(kernel, b, first, points); });
    __syncthreads();
    if constexpr (std::is_same_v<T, double>) {
      add_groups(kernel, a, b, first, end, totals_, also);
    } else {
      // Tensor cores truncate their float32 sums, so those are kept to one stage.
      T sums[kSums] = {};
      add_groups(kernel, a, b, first, end, sums, also);
#pragma unroll
      for (int k = 0; k < kSums; ++k) totals_[k] += sums[k];
    }
  }

  // Adds the sums to a matrix, or writes them there, and starts them again.
  KRIG_DEVICE void deliver(const Program& kernel, Size end, double* target, Size ld, bool adds) {
    constexpr int kRows = 2 * Entries::kStrips;
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      const int column = c / 2 * kMmaSide + threadIdx.x % 4 * 2 + c % 2;
      const int rows = column < columns_ ? min(end - row_, Size{kRows * kMmaSide}) : 0;
      double* const entries = opaque(target + row_ + (first_column_ + column) * ld);
      double before[kRows];
#pragma unroll
      for (int r = 0; r < kRows; ++r) before[r] = adds && r * kMmaSide < rows ? entries[r * kMmaSide] : 0;
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        T& total = totals_[r / 2 * 8 + c / 2 * 4 + r % 2 * 2 + c % 2];
        if (r * kMmaSide < rows) entries[r * kMmaSide] = before[r] + Entries::scale(kernel) * total;
        total = 0;
      }
    }
  }

 private:
  static KRIG_DEVICE StagedWeights<T>& weights() {
    __shared__ StagedWeights<T> staged;
    return staged;
  }

  template <class Also>
  KRIG_DEVICE void add_groups(const Program& kernel, const Array<const T>& a, const Array<const T>& b,
                              Size first, Size end, T (&sums)[kSums], Also also) {
    const int points = min(end - first, Size{kStage});
    typename Entries::Values values;
    if constexpr (Entries::kHasQuickPath) {
      if (entries_.look_over() && points == kStage) {
#pragma unroll 4
        for (int group = 0; group < kStageGroups; ++group) {
          entries_.quick(group, values);
          add_group(group, values, sums);
          also(group, values);
        }
        return;
      }
    }
#pragma unroll 1
    for (int group = 0; group * kMmaSide < points; ++group) {
      const typename Entries::Pairs tile(row_, first + group * kMmaSide + threadIdx.x % 4 * 2, a.rows, end);
      entries_.compute(kernel, a, b, tile, group, values);
      add_group(group, values, sums);
      also(group, values);
    }
  }

  static KRIG_DEVICE void add_group(int group, const typename Entries::Values& values, T (&sums)[kSums]) {
    const int lane = threadIdx.x % kWarp;
    const RightFragment<T> v[2] = {weights().groups[group][0][lane], weights().groups[group][1][lane]};
#pragma unroll
    for (int strip = 0; strip < Entries::kStrips; ++strip) {
      LeftFragment<T> left;
#pragma unroll
      for (int e = 0; e < 4; ++e) left.set_quickly(e % 2 * 2 + e / 2, values[4 * strip + e]);
      multiply_add(sums + 8 * strip, left, v[0]);
      multiply_add(sums + 8 * strip + 4, left, v[1]);
    }
  }

  Size row_;
  Size first_column_;
  int columns_;
  Entries entries_;
  T totals_[kSums] = {};
};

template <class Entries>
__global__ void __launch_bounds__(kPassThreads, 3)
    multiply_on_tensor_cores(Program kernel, Array<const float> a, Array<const float> b, ProductJob job) {
  using Product = StripProduct<Entries>;
  const Size first_column = Size{blockIdx.z} * kProductWidth;
  Product product(kernel, a, Size{blockIdx.x} * Entries::kBlockRows, first_column,
                  min(job.columns - first_column, Size{kProductWidth}));
  const Size end = job.end(b.rows);
  for (Size run = job.begin(); run < end; run += Product::kLongestRun) {
#pragma unroll 1
    for (Size first = run; first < min(run + Product::kLongestRun, end); first += kStage) {
      product.add_stage(kernel, a, b, job.v, first, end, [](int, const auto&) {});
      __syncthreads();
    }
    product.deliver(kernel, a.rows, &job.target(blockIdx.y, 0, 0, 0), job.target.ld, run != job.begin());
  }
}

template <class Entries, class T = typename Entries::Number>
__global__ void __launch_bounds__(kPassThreads, 2)
    mirror_on_tensor_cores(Program kernel, Array<const T> a, PairJob job) {
  using Product = StripProduct<Entries>;
  static_assert(kMostGroupEntries / kProductWidth <= Product::kLongestRun, "a group must be one run");
  const GroupPair pair(job, a.rows);
  for (Size top = pair.top; top < pair.bottom; top += Entries::kBlockRows) {
    Product product(kernel, a, top, 0, job.columns);
    const Mirror<T, Entries::kStrips> mirror(job.v, job.columns, Product::warp_top(top), a.rows);
#pragma unroll 1
    for (Size first = pair.begin; first < pair.end; first += kStage) {
      product.add_stage(kernel, a, a, job.v, first, pair.end,
                        [&](int group, const auto& entries) { mirror.add(group, entries); });
      __syncthreads();
      if (pair.is_diagonal()) continue;
      mirror.deliver(Entries::scale(kernel), min(pair.end - first, Size{kStage}), job.columns,
                     pair.mirror_sums(job) + first, job.target.ld);
    }
    product.deliver(kernel, a.rows, pair.sums, job.target.ld, true);
  }
}

// Calls f(std::type_identity<Entries>{}) if the kernel's distances can be expanded, and says whether they
// can.
template <class F>
bool with_expanded_strips(Real real, const Program& kernel, F&& f) {
  if (real != Real::f32 || !kernel.is_single || kernel.single_factor.count > kMostExpandedFeatures)
    return false;
  return with_single_factor(kernel, [&]<class Form>(Form) {
    if (kernel.single_factor.count <= kMmaSide) {
      f(std::type_identity<ExpandedStrips<Form::kProfile, 4, 1>>{});
    } else {
      f(std::type_identity<ExpandedStrips<Form::kProfile, 2, kMostExpandedFeatures / kMmaSide>>{});
    }
  });
}

}  // namespace

bool tensor_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out) {
  if (!context.has_tensor_cores() || std::min(a.rows, b.rows) < kLeastTensorPoints) return false;
  return with_expanded_strips(a.real, kernel, [&]<class Entries>(std::type_identity<Entries>) {
    run_product<float>(context, multiply_on_tensor_cores<Entries>, Entries::kBlockRows, kProductWidth, kernel,
                       a, b, v, out);
  });
}

bool symmetric_tensor_product(Context& context, const Program& kernel, const View& a, const View& v,
                              const View& out) {
  if (!context.has_tensor_cores()) return false;
  bool is_done = false;
  const auto run = [&]<class Entries>(std::type_identity<Entries>) {
    is_done = run_pairs(context, mirror_on_tensor_cores<Entries>, Entries::kBlockRows, kProductWidth, kernel,
                        a, v, out);
  };
  if (with_expanded_strips(a.real, kernel, run)) return is_done;
  const auto resident = [&]<class Form>(Form) { run(std::type_identity<ResidentStrips<Form::kProfile>>{}); };
  if (a.real == Real::f64 && has_resident_features(kernel) && with_single_factor(kernel, resident))
    return is_done;
  with_type(a.real, [&]<class T>(T) { run(std::type_identity<StreamedStrips<T>>{}); });
  return is_done;
}

}  // namespace krig::detail::cuda
