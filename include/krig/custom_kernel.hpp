#pragma once

// A kernel of your own, as one functor templated on its number type (docs/custom-kernels.md):
//
//   struct Cauchy {
//     template <class T>
//     KRIG_ANY_DEVICE T operator()(krig::Numbers<T> a, krig::Numbers<T> b, krig::Numbers<T> parameters)
//     const;
//   };
//   krig::Kernel kernel = krig::custom_kernel<Cauchy>("cauchy", {{"lengthscale", 1.0}});
//
// krig differentiates it. To run it on a GPU too, use custom_kernel.cuh.

#include <cstdint>

#include <string>
#include <type_traits>
#include <vector>

#include "krig/dual.hpp"
#include "krig/export.hpp"
#include "krig/kernel.hpp"

namespace krig {

inline constexpr int kMaxCustomParameters = 32;

struct CustomParameter {
  std::string name{};
  Value value{};         ///< One number, which may be fixed(); left out, it starts at 1
  bool positive = true;  ///< False allows any finite number
};

/// A point's coordinates, or the parameters, as a functor sees them.
template <class T>
class Numbers {
 public:
  KRIG_ANY_DEVICE Numbers(const double* data, std::int64_t stride, int size, int seed)
      : data_(data), stride_(stride), size_(size), seed_(seed) {}
  KRIG_ANY_DEVICE int size() const { return size_; }
  KRIG_ANY_DEVICE T operator[](int i) const {
    if constexpr (std::is_same_v<T, Dual>) {
      return {data_[i * stride_], i == seed_ ? 1.0 : 0.0};
    } else {
      return data_[i * stride_];
    }
  }

 private:
  const double* data_;
  std::int64_t stride_;
  int size_;
  int seed_;
};

/// A batch of blocks of a kernel matrix, or of one of its derivatives, that krig asks for.
struct CustomTile {
  /// Entry (i, j) of item k is at data[i + j × column_step + k × item_step].
  struct Array {
    double* data;
    std::int64_t column_step;
    std::int64_t item_step;
  };
  Array a;    ///< rows × dimensions
  Array b;    ///< columns × dimensions
  Array out;  ///< rows × columns
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t items;
  int dimensions;
  int by_parameter;   ///< If at least 0, the derivative by this parameter is wanted
  int by_coordinate;  ///< If at least 0, the derivative by this coordinate of b
  int parameter_count;
  double parameters[kMaxCustomParameters];

  template <class Functor>
  KRIG_ANY_DEVICE void evaluate(std::int64_t row, std::int64_t column, std::int64_t item) const {
    const double* first = a.data + row + item * a.item_step;
    const double* second = b.data + column + item * b.item_step;
    const auto as = [&]<class T>(T) -> T {
      return Functor{}(Numbers<T>(first, a.column_step, dimensions, -1),
                       Numbers<T>(second, b.column_step, dimensions, by_coordinate),
                       Numbers<T>(parameters, 1, parameter_count, by_parameter));
    };
    out.data[row + column * out.column_step + item * out.item_step] =
        by_parameter < 0 && by_coordinate < 0 ? as(0.0) : as(Dual()).slope;
  }
};

/// What custom_kernel() and cuda_custom_kernel() make from a functor.
struct CustomFunctions {
  void (*on_cpu)(const CustomTile& tile) = nullptr;
  /// Queues the tile on a cudaStream_t, and returns the launch's cudaError_t.
  int (*on_gpu)(const CustomTile& tile, void* stream) = nullptr;

  template <class Functor>
  static void evaluate_on_cpu(const CustomTile& tile) {
    for (std::int64_t item = 0; item < tile.items; ++item) {
      for (std::int64_t column = 0; column < tile.columns; ++column) {
        for (std::int64_t row = 0; row < tile.rows; ++row) tile.evaluate<Functor>(row, column, item);
      }
    }
  }
};

/// Registers `name` for kernel text and model files, in place of any earlier kernel of that name, and
/// returns the kernel on the columns `dims`. Throws InvalidArgument for a bad or built-in name.
KRIG_API Kernel register_kernel(const std::string& name, const CustomFunctions& functions,
                                const std::vector<CustomParameter>& parameters,
                                const std::vector<int>& dims = {});

/// register_kernel() for a functor, on the CPU alone.
template <class Functor>
Kernel custom_kernel(const std::string& name, const std::vector<CustomParameter>& parameters,
                     const std::vector<int>& dims = {}) {
  return register_kernel(name, {&CustomFunctions::evaluate_on_cpu<Functor>}, parameters, dims);
}

}  // namespace krig
