#pragma once

// The ways that a product gets a tile of K from direct differences.

#include "backend/cuda/product/job.cuh"

namespace krig::detail::cuda {

inline constexpr int kResidentFeatures = 8;
// With fewer features, padding to kResidentFeatures costs more than streaming them.
inline constexpr int kLeastResidentFeatures = 4;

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

inline bool has_resident_features(const Program& kernel) {
  return kernel.is_single && kernel.single_factor.count >= kLeastResidentFeatures &&
         kernel.single_factor.count <= kResidentFeatures;
}

// Calls f(T{}, std::type_identity<Entries>{}) with the quickest way that serves the kernel.
template <class F>
void with_type_and_entries(Real real, const Program& kernel, F&& f) {
  with_type(real, [&]<class T>(T number) {
    const auto resident = [&]<class Form>(Form) {
      f(number, std::type_identity<ResidentEntries<T, Form>>{});
    };
    if (has_resident_features(kernel) && with_single_factor(kernel, resident)) return;
    f(number, std::type_identity<StreamedEntries<T>>{});
  });
}

}  // namespace krig::detail::cuda
