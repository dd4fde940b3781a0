#pragma once

// custom_kernel.hpp for a file that nvcc compiles: the kernel then runs on the CPU and on a GPU.

#include "krig/custom_kernel.hpp"

namespace krig {
namespace detail {

template <class Functor>
__global__ void evaluate_custom_tile(const CustomTile tile) {
  const std::int64_t count = tile.rows * tile.columns * tile.items;
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
    const std::int64_t column = i / tile.rows;
    tile.evaluate<Functor>(i % tile.rows, column % tile.columns, column / tile.columns);
  }
}

template <class Functor>
int queue_custom_tile(const CustomTile& tile, void* stream) {
  const std::int64_t blocks = (tile.rows * tile.columns * tile.items + 127) / 128;
  void* arguments[] = {const_cast<CustomTile*>(&tile)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(&evaluate_custom_tile<Functor>),
                          static_cast<unsigned>(blocks < 65536 ? blocks : 65536), 128, arguments, 0,
                          static_cast<cudaStream_t>(stream));
}

}  // namespace detail

/// register_kernel() for a functor, on the CPU and on a GPU.
template <class Functor>
Kernel cuda_custom_kernel(const std::string& name, const std::vector<CustomParameter>& parameters,
                          const std::vector<int>& dims = {}) {
  return register_kernel(name,
                         {&CustomFunctions::evaluate_on_cpu<Functor>, &detail::queue_custom_tile<Functor>},
                         parameters, dims);
}

}  // namespace krig
