#include "backend/cuda/dense/substitution.cuh"

// It keeps an argument whose address is taken from being copied for each thread.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define KRIG_GRID_CONSTANT __grid_constant__
#else
#define KRIG_GRID_CONSTANT
#endif

namespace krig::detail::cuda {
namespace {

constexpr int kEntriesPerThread = Chore::kMostEntries / Chore::kThreads;

struct ChoreEntry {
  KRIG_DEVICE ChoreEntry(const Chore& chore, unsigned entry)
      : i(entry % chore.rows),
        j(entry / chore.rows % chore.cols),
        item(entry / chore.rows / chore.cols + blockIdx.x) {}
  KRIG_DEVICE Size in(const Operand& operand) const { return operand.offset(i, j, item); }
  unsigned i;
  unsigned j;
  unsigned item;
};

// All loads come before the first store, so a thread waits for the host's memory once.
KRIG_DEVICE void multiply_entries(const Chore& chore) {
  double values[kEntriesPerThread];
#pragma unroll
  for (int r = 0; r < kEntriesPerThread; ++r) {
    if (threadIdx.x + r * blockDim.x >= chore.entries()) break;
    const ChoreEntry entry(chore, threadIdx.x + r * blockDim.x);
    values[r] = chore.a.load(entry.in(chore.a));
    if (chore.alpha != 1) values[r] *= chore.alpha;
    if (chore.b.data != nullptr) values[r] *= chore.b.load(entry.in(chore.b));
  }
#pragma unroll
  for (int r = 0; r < kEntriesPerThread; ++r) {
    if (threadIdx.x + r * blockDim.x >= chore.entries()) break;
    chore.out.update(ChoreEntry(chore, threadIdx.x + r * blockDim.x).in(chore.out), values[r], chore.beta);
  }
}

template <class T>
KRIG_DEVICE double share_of_sum(const Chore& chore, const ChoreEntry& entry, int place) {
  const T* const a = static_cast<const T*>(chore.a.data) + entry.in(chore.a);
  const T* const b = static_cast<const T*>(chore.b.data);
  const Size b_first = entry.in(chore.b);
  double sum = 0;
#pragma unroll 4
  for (int k = place; k < chore.depth; k += chore.sharers) {
    sum += double{a[k * chore.a_step]} * (b == nullptr ? T(1) : b[b_first + k * chore.b_step]);
  }
  return sum;
}

// Neighbouring threads share a sum. Its order depends on the chore alone, not on the size of the block.
KRIG_DEVICE void sum_products(const Chore& chore) {
  __shared__ double of_warp[Chore::kThreads / kWarp];
  const int place = threadIdx.x % chore.sharers;
  for (int first = 0; first < chore.entries(); first += blockDim.x / chore.sharers) {
    const unsigned number = first + threadIdx.x / chore.sharers;
    const bool exists = number < chore.entries();
    const ChoreEntry entry(chore, number);
    double sum = 0;
    if (exists) {
      sum = chore.a.is_float ? share_of_sum<float>(chore, entry, place)
                             : share_of_sum<double>(chore, entry, place);
    }
    for (int distance = min(chore.sharers, kWarp) / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(kAllLanes, sum, distance);
    }
    if (chore.sharers > kWarp) {  // Then there is only one round
      if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = sum;
      __syncthreads();
      const int lane = threadIdx.x % kWarp;
      sum = warp_sum(place < chore.sharers / kWarp ? of_warp[threadIdx.x / kWarp + lane] : 0);
    }
    if (exists && place == 0) chore.out.update(entry.in(chore.out), chore.alpha * sum, chore.beta);
  }
}

template <class T>
KRIG_DEVICE void solve_systems(const Chore& chore) {
  const unsigned systems = chore.cols * chore.items;
  substitute<T, unsigned>(chore.a, chore.kind == Chore::Kind::upper_solve, chore.out, chore.rows,
                          chore.sharers, chore.cols, blockIdx.x * systems + threadIdx.x / chore.sharers,
                          (blockIdx.x + 1) * systems);
}

__global__ void __launch_bounds__(Chore::kThreads) do_chores(const KRIG_GRID_CONSTANT ChoreList list) {
#pragma unroll 1
  for (int index = 0; index < list.count; ++index) {
    const Chore& chore = list.chores[index];
    if (chore.kind != Chore::Kind::product) {
      chore.out.is_float ? solve_systems<float>(chore) : solve_systems<double>(chore);
    } else if (chore.depth == 1) {
      multiply_entries(chore);
    } else {
      sum_products(chore);
    }
    __syncthreads();
  }
}

}  // namespace

cudaError_t run_chores(ChoreList& list, cudaStream_t stream) {
  int threads = kWarp;
  for (Chore& chore : std::span(list.chores, list.count)) {
    const bool solves = chore.kind != Chore::Kind::product;
    const int groups = covering_power(solves ? chore.cols * chore.items : chore.entries(), Chore::kThreads);
    chore.sharers = covering_power(solves ? chore.rows : ceil_div(chore.depth, 4), Chore::kThreads / groups);
    threads = std::max(threads, groups * chore.sharers);
  }
  void* argument = &list;
  return cudaLaunchKernel(reinterpret_cast<const void*>(do_chores), list.blocks, threads, &argument, 0,
                          stream);
}

}  // namespace krig::detail::cuda
