#pragma once

// The machine's floor under each workload: the bare float64 BLAS and LAPACK calls that hold its arithmetic.

#include "harness.hpp"

namespace krig::bench {

// Gives OpenBLAS as many threads as krig has, for a scope.
class FloorThreads {
 public:
  explicit FloorThreads(int threads);
  FloorThreads(const FloorThreads&) = delete;
  FloorThreads& operator=(const FloorThreads&) = delete;
  ~FloorThreads();

 private:
  int before_;
};

// dpotrf, then dpotri.
Timed inverse_floor(Index n);
// dtrsm with an n × m right-hand side, or dtrsv for one column.
Timed solve_floor(Index n, Index m);
// For each order from n to n + steps − 1, `solves` calls of dtrsv.
Timed stream_floor(Index n, Index steps, int solves);
// dgemm of two n × n matrices.
Timed gemm_floor(Index n);

}  // namespace krig::bench
