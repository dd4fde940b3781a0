#pragma once

#include "study/outcomes.hpp"
#include "study/space.hpp"

namespace krig::detail {

// Trials as matrices. x has the places of labels, and y a column for each StudyOutcome.
struct TrialRows {
  std::vector<Index> ids;  // Of the complete ones
  Matrix x;
  Matrix y;
  Matrix failed;
  Matrix pending;
};

// What does not change in a study. Throws InvalidArgument.
struct Campaign {
  Campaign(Space given_space, StudyOptions given_options, const Options& given_computing);

  // Throws InvalidArgument for an input that is missing, unknown or has no place on its scale.
  Vector point_of(const Trial& trial) const;
  Trial trial_at(const Vector& point) const;
  TrialRows rows_of(const std::vector<Trial>& trials) const;

  Space space;
  StudyOptions options;
  Options computing;
  Domain domain;
  std::vector<StudyOutcome> outcomes;
  Index objectives;
};

}  // namespace krig::detail
