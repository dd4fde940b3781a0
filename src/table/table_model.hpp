#pragma once

#include <string>
#include <vector>

#include "krig/posterior.hpp"
#include "table/dataset.hpp"

namespace krig::detail {

// What is predicted of one target.
struct TargetPrediction {
  Prediction latent;
  Prediction observed;
  Interval interval;  // 95%, of a new observation
};

enum class PredictionParts { all, mean_only };

// Predictions as a table: the inputs, and then the results of each target.
struct PredictionTable {
  std::vector<std::string> header;  // Of the inputs too
  Matrix results;
  std::vector<std::string> labels{};  // With several classes, what the first result is a place in
};

// A posterior seen as tables see it. Several targets are stacked under an index column, which it hides.
class KRIG_API TableModel {
 public:
  explicit TableModel(Posterior posterior);
  // Gives a posterior the names of the table that it has just learned from.
  static TableModel named(const Posterior& posterior, Columns columns);

  const Posterior& posterior() const { return posterior_; }
  const Columns& columns() const { return columns_; }
  Index inputs() const { return std::ssize(columns_.inputs); }
  Index targets() const { return std::ssize(columns_.targets); }
  // Whether observations are on another scale than the latent function: labels and counts.
  bool has_link() const;
  bool is_longitude(Index input) const;
  bool is_latitude(Index input) const;
  // Whether the kernel measures one distance across its inputs, by an angle or a radius.
  bool has_geometry() const;
  // The names of several classes, or none.
  std::vector<std::string> classes() const;

  // Places in lists of names, or of places from 1. No names choose all targets, and no inputs.
  std::vector<std::size_t> find_targets(const std::vector<std::string>& names) const;
  std::vector<std::size_t> find_inputs(const std::vector<std::string>& names) const;

  // A later table, with its targets checked. Of the selection, a noise column takes the place of the model's,
  // codes for missing values are added to its own, and drop_missing counts.
  Dataset match(const Cells& table, TableUse use, const Selection& selection) const;
  // The posterior's own points for rows of inputs.
  Matrix points(const Matrix& x, Index target) const;
  // The training rows that observe a target.
  std::vector<Index> rows_of(Index target) const;

  // With several classes, `target` is one of them, and the observed mean is its probability.
  TargetPrediction predict(const Matrix& x, Index target) const;
  // The expected observation alone, which under Gaussian noise needs no solve.
  Vector expected(const Matrix& x, Index target) const;
  // The central 95% of the latent function, on the scale of observations: of a probability, or of a rate.
  Interval interval_of_mean(const Prediction& latent) const;
  // The names of `kept` columns start the header. Joint draws, on the scale of the mean, end it.
  PredictionTable prediction_table(const Matrix& x, PredictionParts parts, std::vector<std::string> kept = {},
                                   Index samples = 0, std::uint64_t seed = 0) const;

 private:
  Posterior posterior_;
  Columns columns_;
};

}  // namespace krig::detail
