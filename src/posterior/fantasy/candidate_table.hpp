#pragma once

#include <vector>

#include "model/problem.hpp"

namespace krig::detail {

// All the steps of a fantasy as one: b sets of Q points with s samples, on the host. A later step repeats
// the earlier ones' points and targets for each of its sets and samples.
class CandidateTable {
 public:
  // Checks the candidates. `earlier` is null for a first step.
  CandidateTable(const BoundModel& model, const CandidateTable* earlier, const Candidates& candidates);

  Index sets() const { return sets_; }
  Index points() const { return is_given.size(); }
  Index samples() const { return targets.cols() / sets_; }
  Index latest_points() const { return steps_.back().points; }
  bool draws_targets() const { return is_given.minCoeff() == 0; }
  bool has_own_noise() const { return has_model_noise.minCoeff() == 0; }

  // Between the latest step's (b·q) × s and the layout of `targets`; the other steps' rows are zero.
  Matrix latest_of(const Matrix& all) const;
  Matrix from_latest(const Matrix& latest) const;
  // Sums gradients by `x` and by `targets` into each step's.
  void distribute(const Matrix& by_x, const Matrix& by_targets, FantasyGradient& gradient) const;

  Matrix x;                // (b·Q) × d
  Vector noise;            // b·Q
  Matrix targets;          // Q × (b·s), set after set: the targets where given, and otherwise base samples
  Vector is_given;         // Q: 1 or 0
  Vector has_model_noise;  // Q: 1 or 0

 private:
  struct Step {
    Index first_point;
    Index points;
    Index sets;
    Index samples;
  };
  void follow(const CandidateTable& earlier);

  Index sets_;
  std::vector<Step> steps_;
};

}  // namespace krig::detail
