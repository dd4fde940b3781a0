#pragma once

#include "posterior/fantasy/fantasy_state.hpp"

namespace krig::detail {

// How test points and results divide. A group is a set, or one sample of a set; each has m results.
struct TestShape {
  TestShape(const CandidateTable& table, Index rows, TestPoints layout);

  Size groups;
  Size point_groups;  // 1 if the groups share their points, and otherwise `groups`
  Size points;        // m
  Size columns;       // Of the means
};

// A fantasy at the test points [first, first + count) of every group. With c = C(Z, T) and D = R⁻¹c,
//   mean = μ_T + Dᵀu   and   covariance = C(T, T) − DᵀD.
class TestBlock {
 public:
  TestBlock(const FantasyState& state, const TestShape& shape, const MatrixRef& x_test, Size first,
            Size count);

  // One of these comes first.
  void queue_prediction();
  void queue_gradient(const FantasyWeights& weights, FantasyAdjoint& adjoint);
  // The block must hold all m points.
  void queue_covariance();
  // This comes last. It adds the block's own transfers to those given, and downloads them all.
  void download(std::vector<Transfer> transfers = {});

  // After that, these write the block's rows of whole results.
  void collect(FantasyPrediction& prediction) const;
  void collect_gradient(Matrix& by_x_test) const;
  Matrix covariance() const;

 private:
  // The block's rows of each group of a whole matrix, and the reverse.
  Matrix gathered(const MatrixRef& whole, Size groups) const;
  void scatter(const MatrixRef& block, Eigen::Ref<Matrix> whole) const;
  // The sum over the groups that share their points.
  Matrix by_point(const Matrix& by_group) const;
  DeviceMatrix upload(const Matrix& host) const { return uploaded(backend_, real_, view_of(host)); }
  void queue_means() const;
  void queue_test_gradient(const Matrix& mean, const Matrix& variance, const Matrix& covariance,
                           const View& by_cross);

  const FantasyState& state_;
  TestShape shape_;
  Backend& backend_;
  Real real_;
  const LatentPosterior& latent_;
  Size first_;
  Size count_;
  Size pairings_;  // How many separate products of candidates and points there are: 1 or b
  Matrix x_;
  ProbePtr probe_;
  DeviceMatrix cross_;   // c: (b·Q) × the points of one set
  DeviceMatrix solved_;  // D: Q × (groups·count)
  DeviceMatrix means_;
  DeviceMatrix variances_;
  DeviceMatrix covariance_;
  AdjointPtr by_points_;
  DeviceMatrix by_means_;
  Matrix host_means_;
  Vector host_variances_;
  Matrix host_covariance_;
  Vector by_known_mean_;
};

}  // namespace krig::detail
