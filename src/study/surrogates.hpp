#pragma once

// The models of a study: one for each outcome, and one of success.

#include "krig/gp.hpp"
#include "study/campaign.hpp"

namespace krig::detail {

// The coordinates that the models see: each range runs from 0 to 1 on its own scale, and labels keep their
// places. So priors are set by the space, and not by the spread of a few rows.
class UnitCoordinates {
 public:
  // A held input takes its scale from the rows of x.
  UnitCoordinates(const Campaign& campaign, const Matrix& x);

  Matrix operator()(const MatrixRef& x) const;
  // For coordinates within the ranges.
  Matrix inverse(Matrix places) const;
  // Turns a gradient by the coordinates into one by x.
  void pull_back(const MatrixRef& x, Matrix& gradient) const;
  // The squared distance between rows of coordinates, where labels that differ are 1 apart.
  double distance(const Matrix& a, Index row, const Matrix& b, Index other) const;

  std::vector<int> quantities;
  std::vector<int> categories;

 private:
  std::vector<Dimension> scales_;
};

class Surrogates {
 public:
  // There are at least two complete rows.
  Surrogates(const Campaign& campaign, const TrialRows& rows);

  const UnitCoordinates& coordinates() const { return coordinates_; }
  // For one point.
  std::map<std::string, Estimate> estimates(const Vector& x) const;
  // The complete rows' objectives, times their signs: as observed, or their models' means where they are
  // noisy.
  const Matrix& judged() const { return judged_; }
  // Over the coordinates.
  Acquisition acquisition(const Matrix& pending, Index samples, std::uint64_t seed) const;

 private:
  Posterior fit(const Matrix& x, const Vector& y, bool is_exact) const;
  // The best of the plain model and those of a logarithmic warp.
  std::optional<Posterior> warped(const Posterior& plain, double sign) const;
  Posterior with_failures(const Posterior& objective, double sign) const;

  const Campaign& campaign_;
  UnitCoordinates coordinates_;
  Matrix failed_;
  std::vector<Posterior> plain_;
  Matrix judged_;
  std::vector<ObjectiveModel> objectives_;
  std::vector<Constraint> constraints_;
};

}  // namespace krig::detail
