#pragma once

#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "io/table/csv_writer.hpp"
#include "io/table/dataset.hpp"
#include "krig/outputs.hpp"
#include "krig/posterior.hpp"

namespace krig::cli {

// What predict prints for one target.
struct Forecast {
  Prediction latent;
  Prediction observed;
  Interval interval;  // 95%, of a new observation
};

// A posterior seen as tables see it. Several targets are stacked under an index column, which it hides.
class TableModel {
 public:
  explicit TableModel(Posterior posterior);
  static TableModel load(const Arguments& arguments);
  // Gives a posterior the names of the table that it has just learned from.
  static TableModel named(const Posterior& posterior, Columns columns);

  const Posterior& posterior() const { return posterior_; }
  const Columns& columns() const { return columns_; }
  Index inputs() const { return std::ssize(columns_.inputs); }
  Index targets() const { return std::ssize(columns_.targets); }
  // Whether observations are on another scale than the latent function: labels and counts.
  bool has_link() const;
  // The targets that --target names, or all.
  std::vector<std::size_t> chosen_targets(const Arguments& arguments) const;

  detail::Dataset match(const detail::Table& table, detail::Purpose purpose,
                        const Arguments& arguments) const;
  // The posterior's own points for rows of inputs.
  Matrix points(const Matrix& x, Index target) const;
  // The training rows that observe a target.
  std::vector<Index> rows_of(Index target) const;

  Forecast forecast(const Matrix& x, Index target) const;
  // Only observed.mean, which under Gaussian noise needs no solve.
  Forecast mean_forecast(const Matrix& x, Index target) const;
  // The names, and one row, of the columns that follow the inputs in what predict prints.
  void write_header(detail::CsvWriter& csv, bool mean_only = false) const;
  void write_forecasts(detail::CsvWriter& csv, const std::vector<Forecast>& by_target, Index row) const;

 private:
  Posterior posterior_;
  Columns columns_;
};

// The central 95% of the latent function plus Gaussian noise.
Interval normal_interval(const Prediction& latent, double noise);
// The rows of a table as a posterior takes them.
StackedOutputs stack(const detail::Dataset& data);
// Throws FileError, with the row, for a label or a count out of range.
void check_targets(const detail::Table& table, const detail::Dataset& data, Likelihood::Kind kind);
// Throws FileError if the output cannot be written, or would replace what must be kept.
void check_output(const std::string& output, const std::string& input);

}  // namespace krig::cli
