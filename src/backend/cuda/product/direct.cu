// K(a, b) V with entries from direct differences. Each thread keeps the sums of a few rows in registers.

#include "backend/cuda/product/job.cuh"

namespace krig::detail::cuda {
namespace {

constexpr int kResidentFeatures = 8;
// With fewer features, padding to kResidentFeatures costs more than streaming them.
constexpr int kLeastResidentFeatures = 4;
constexpr int kNarrowWidth = 4;

template <class T>
using ProductTile = Tile<T, kTileRows<T>, kTileCols, kPassThreads>;

// Height numbers for each point of a stage, in groups that a thread reads with vector loads.
template <class T, int Height>
struct Staged {
  struct alignas(16) Group {
    T of[kTileCols];
  };
  // Sets all to source(point, number). The whole block must call it.
  template <class Source>
  KRIG_DEVICE void load(Source source) {
#pragma unroll 2
    for (unsigned e = threadIdx.x; e < Height * kStage; e += kPassThreads) {
      const unsigned j = e % kStage;
      groups[e / kStage][j / kTileCols].of[j % kTileCols] = source(j, e / kStage);
    }
  }
  Group groups[Height][kStage / kTileCols];
};

// Entries of any kernel.
template <class T>
struct StreamedEntries {
  static constexpr int kLeastBlocks = AnyExpression::kLeastBlocks;
  KRIG_DEVICE StreamedEntries(const Program&, const Array<const T>&, Size) {}
  static KRIG_DEVICE double scale(const Program&) { return 1; }
  KRIG_DEVICE void stage(const Program&, const Array<const T>&, Size, Size) {}
  KRIG_DEVICE void compute(const Program& kernel, const Array<const T>& a, const Array<const T>& b,
                           const ProductTile<T>& tile, int, typename ProductTile<T>::Values& values) const {
    tile.template kernel_values<AnyExpression>(kernel, a, b, values);
  }
};

// Entries of one factor with few features: a's stay in registers, and b's pass through shared memory.
template <class T, class Form>
class ResidentEntries {
 public:
  static constexpr int kLeastBlocks = Form::kLeastBlocks;
  KRIG_DEVICE ResidentEntries(const Program& kernel, const Array<const T>& a, Size row) {
#pragma unroll
    for (int k = 0; k < kResidentFeatures * kTileRows<T>; ++k) {
      own_[k] = feature(kernel, a, row + k % kTileRows<T> * kPassThreads, a.rows, k / kTileRows<T>);
    }
  }
  static KRIG_DEVICE double scale(const Program& kernel) { return kernel.single_coefficient; }
  KRIG_DEVICE void stage(const Program& kernel, const Array<const T>& b, Size first, Size end) {
    others().load([&](int j, int f) { return feature(kernel, b, first + j, end, f); });
  }
  KRIG_DEVICE void compute(const Program&, const Array<const T>&, const Array<const T>&,
                           const ProductTile<T>&, int group, typename ProductTile<T>::Values& values) const {
    typename ProductTile<T>::Values s = {};
#pragma unroll
    for (int f = 0; f < kResidentFeatures; ++f) {
      const auto other = others().groups[f][group];
#pragma unroll
      for (int k = 0; k < ProductTile<T>::kPairs; ++k) {
        const T difference = own_[f * kTileRows<T> + k / kTileCols] - other.of[k % kTileCols];
        s[k] += difference * difference;
      }
    }
    visit_profile<Form::kProfile>(s, [&](int k, const ProfileAt<T>& at) { values[k] = at.value; });
  }

 private:
  static KRIG_DEVICE Staged<T, kResidentFeatures>& others() {
    __shared__ Staged<T, kResidentFeatures> staged;
    return staged;
  }
  T own_[kResidentFeatures * kTileRows<T>];
};

template <class T, int Width, class Entries>
__global__ void __launch_bounds__(kPassThreads, Width == kProductWidth ? 2 : Entries::kLeastBlocks)
    multiply_rows(Program kernel, Array<const T> a, Array<const T> b, ProductJob job) {
  using Pairs = ProductTile<T>;
  __shared__ Staged<T, Width> v;
  const Size row = Size{blockIdx.x} * Pairs::kHeight + threadIdx.x;
  const Size first_column = Size{blockIdx.z} * Width;
  const int columns = min(job.columns - first_column, Size{Width});
  const Size end = job.end(b.rows);
  Entries entries(kernel, a, row);
  for (Size run = job.begin(); run < end; run += kRun) {
    T sums[Pairs::kRows][Width] = {};
    for (Size first = run; first < min(run + kRun, end); first += kStage) {
      __syncthreads();
      v.load([&](int j, int c) {
        return first + j < end && c < columns ? job.v.load<T>(job.v.offset(first + j, first_column + c))
                                              : T(0);
      });
      entries.stage(kernel, b, first, end);
      __syncthreads();
      const int points = row < a.rows ? min(end - first, Size{kStage}) : 0;
#pragma unroll 1
      for (int group = 0; group * kTileCols < points; ++group) {
        typename Pairs::Values values;
        entries.compute(kernel, a, b, Pairs(row, first + group * kTileCols, a.rows, end), group, values);
#pragma unroll
        for (int c = 0; c < Width; ++c) {
          const auto weights = v.groups[c][group];
#pragma unroll
          for (int k = 0; k < Pairs::kPairs; ++k)
            sums[k / kTileCols][c] += values[k] * weights.of[k % kTileCols];
        }
      }
    }
#pragma unroll
    for (int c = 0; c < Width; ++c) {
      if (c >= columns) break;
#pragma unroll
      for (int r = 0; r < Pairs::kRows; ++r) {
        const Size i = row + r * kPassThreads;
        if (i < a.rows) job.add(i, first_column + c, Entries::scale(kernel) * sums[r][c], run == job.begin());
      }
    }
  }
}

template <class T, class Entries>
void multiply_with(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                   const View& out) {
  const auto run = [&](auto pass, int width) {
    run_product<T>(context, pass, ProductTile<T>::kHeight, width, kernel, a, b, v, out);
  };
  if (out.cols == 1) return run(multiply_rows<T, 1, Entries>, 1);
  if (out.cols <= kNarrowWidth) return run(multiply_rows<T, kNarrowWidth, Entries>, kNarrowWidth);
  run(multiply_rows<T, kProductWidth, Entries>, kProductWidth);
}

void multiply_columns(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                      const View& out) {
  if (out.cols > kNarrowWidth && tensor_product(context, kernel, a, b, v, out)) return;
  with_type(a.real, [&]<class T>(T) {
    const int features = kernel.is_single ? kernel.single_factor.count : 0;
    const auto resident = [&]<class Form>(Form) {
      multiply_with<T, ResidentEntries<T, Form>>(context, kernel, a, b, v, out);
    };
    if (features >= kLeastResidentFeatures && features <= kResidentFeatures &&
        with_single_factor(kernel, resident)) {
      return;
    }
    multiply_with<T, StreamedEntries<T>>(context, kernel, a, b, v, out);
  });
}

}  // namespace

void kernel_product(Context& context, const Program& kernel, const View& a, const View& b, const View& v,
                    const View& out) {
  if (out.empty()) return;
  if (b.rows == 0) return combine(context, 0, {}, {}, 0, out);
  for (Size first = 0; first < out.cols;) {
    Size count = std::min(out.cols - first, kGridLimit * kProductWidth);
    // A few columns over a multiple of the width get a narrow pass of their own.
    if (count > kProductWidth && count % kProductWidth <= kNarrowWidth) count -= count % kProductWidth;
    multiply_columns(context, kernel, a, b, v.col_range(first, count), out.col_range(first, count));
    first += count;
  }
}

}  // namespace krig::detail::cuda
