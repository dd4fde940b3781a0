#pragma once

// Conditioning sets, as Backend::condition_sets defines them, for any kernel and any size.

#include "methods/vecchia/kd_tree.hpp"
#include "model/problem.hpp"

namespace krig::detail {

// The rows of a pool, or its points: [features, noise, targets].
Matrix set_rows(const LoweredKernel& kernel, const MatrixRef& x, const MatrixRef& noise,
                const MatrixRef& targets);

// For each of some points, `size` places in a pool. A short set ends in −1s.
class NeighbourSets {
 public:
  // search(i, nearest) offers the neighbours of point i. It runs on `threads` threads.
  NeighbourSets(Size size, Size count, int threads, const std::function<void(Size, Nearest&)>& search);

  Size size() const { return size_; }
  // Without the −1s.
  std::span<const RowNumber> of(Size point) const;
  // All the sets, where a back end can read them. They are uploaded once, by one thread.
  const RowNumber* on(Backend& backend) const;

 private:
  Size size_;
  std::vector<RowNumber> members_;  // An even number, since they travel as doubles
  mutable DeviceMatrix uploaded_;
};

// Some rows of a pool, on the host, with the Cholesky factor of the first `members`' K + noise.
class DenseSet {
 public:
  DenseSet(const DeviceKernel& host, Matrix rows, Size members);

  View features() const { return view_of(rows_).col_range(0, host_.feature_count()); }
  const Matrix& rows() const { return rows_; }
  // K + noise; the members' own block has given way to its factor.
  const Matrix& matrix() const { return matrix_; }
  bool failed() const { return failed_; }
  // v ← L⁻¹v, and v ← L⁻ᵀv.
  void whiten(Matrix& v) const { host_.backend().solve_triangular(factor(), view_of(v)); }
  void unwhiten(Matrix& v) const { host_.backend().solve_triangular(factor().t(), view_of(v)); }

 private:
  View factor() const { return view_of(matrix_).block(0, 0, members_, members_); }

  const DeviceKernel& host_;
  Matrix rows_;
  Size members_;
  Matrix matrix_;
  bool failed_ = false;
};

// Solves sets in one fused pass on the problem's device where it can, and otherwise one by one on the CPU.
class SetSolver {
 public:
  enum class Wanted { moments, weights, gradient, row_gradients };
  // As in ConditioningSets, but with LoweredKernel::sum_count() + 2 sums. What is not wanted is empty.
  struct Solution {
    Matrix results;
    Matrix weights;
    Matrix adjoints;
    Vector sums;
  };

  // At the problem's present parameters.
  SetSolver(const Problem& problem, Matrix pool);

  static bool is_fused(const LoweredKernel& kernel, Size neighbours, Size targets);

  const Matrix& pool() const { return pool_; }
  Size targets() const { return pool_.cols() - host_.feature_count() - 1; }
  // The kernel on one thread of the CPU.
  const DeviceKernel& host() const { return host_; }

  // Row i of `points` has set first + i.
  Solution solve(const MatrixRef& points, const NeighbourSets& sets, Size first, Wanted wanted) const;
  // How many points to solve at a time.
  Size chunk_size(Size neighbours) const;

 private:
  void solve_fused(const MatrixRef& points, const NeighbourSets& sets, Size first, Solution& out) const;
  void solve_one(const MatrixRef& points, Size point, std::span<const RowNumber> members, Solution& out,
                 const View& sums) const;

  const Problem& problem_;
  DeviceKernel host_;
  Matrix pool_;
  DeviceMatrix uploaded_pool_;  // Empty on the CPU
};

// rows(places, all), with room for more below.
Matrix gathered_rows(const Matrix& rows, std::span<const RowNumber> places, Size more = 0);

}  // namespace krig::detail
