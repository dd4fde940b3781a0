#include "cli/table_model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "io/files.hpp"
#include "io/table/column_names.hpp"
#include "io/table/encoding.hpp"
#include "io/table/text.hpp"
#include "krig/model_file.hpp"

namespace krig::cli {

TableModel::TableModel(Posterior posterior) : posterior_(std::move(posterior)) {
  const Index targets = std::max<Index>(std::ssize(posterior_.columns().targets), 1);
  columns_ = detail::with_default_names(posterior_.columns(), posterior_.x().cols() - (targets > 1), targets);
}

TableModel TableModel::load(const Arguments& arguments) {
  const Posterior posterior = krig::load(arguments.model, arguments.options);
  if (!arguments.variance_cache) return TableModel(posterior);
  return TableModel(posterior.with_variance_cache(*arguments.variance_cache, arguments.options.progress));
}

TableModel TableModel::named(const Posterior& posterior, Columns columns) {
  if (columns.targets.size() > 1)
    columns.inputs.push_back({"output", std::string(detail::category_encoding), columns.targets});
  return TableModel(posterior.with_columns(std::move(columns)));
}

bool TableModel::has_link() const {
  const Likelihood::Kind kind = posterior_.likelihood().kind();
  return kind == Likelihood::Kind::bernoulli || kind == Likelihood::Kind::poisson;
}

std::vector<std::size_t> TableModel::chosen_targets(const Arguments& arguments) const {
  std::vector<std::size_t> all(columns_.targets.size());
  std::iota(all.begin(), all.end(), 0);
  return arguments.targets.empty()
             ? all
             : detail::ColumnNames(columns_.targets, "the list of targets").choose(arguments.targets);
}

detail::Dataset TableModel::match(const detail::Table& table, detail::Purpose purpose,
                                  const Arguments& arguments) const {
  Columns columns = posterior_.columns();
  if (!arguments.noise_column.empty()) columns.noise = arguments.noise_column;
  if (purpose == detail::Purpose::update && columns.noise.empty() &&
      posterior_.likelihood().needs_row_noise()) {
    throw UsageError("the model has a noise variance for each row; name the new rows' with --noise-column");
  }
  if (!arguments.noise_column.empty() && targets() > 1)
    throw UsageError("--noise-column needs a single target");
  detail::Dataset data =
      detail::matching_data(table, columns, inputs(), targets(), purpose, arguments.drop_missing);
  check_targets(table, data, posterior_.likelihood().kind());
  return data;
}

Matrix TableModel::points(const Matrix& x, Index target) const {
  return targets() > 1 ? at_output(x, static_cast<int>(target)) : x;
}

std::vector<Index> TableModel::rows_of(Index target) const {
  const Matrix& x = posterior_.x();
  std::vector<Index> rows;
  for (Index i = 0; i < x.rows(); ++i) {
    if (targets() == 1 || x(i, inputs()) == static_cast<double>(target)) rows.push_back(i);
  }
  return rows;
}

Forecast TableModel::forecast(const Matrix& x, Index target) const {
  const Matrix at = points(x, target);
  Forecast result{posterior_.predict(at), {}, {}};
  result.observed = has_link() ? posterior_.predict_noisy(at) : Prediction{result.latent.mean, {}};
  const std::vector<double>& noise = posterior_.likelihood().noise().numbers();
  if (posterior_.likelihood().kind() == Likelihood::Kind::gaussian && noise.size() == 1) {
    // The common case needs no second solve for the variances.
    result.interval = normal_interval(result.latent, noise.front());
  } else {
    result.interval = posterior_.predict_interval(at);
  }
  return result;
}

Forecast TableModel::mean_forecast(const Matrix& x, Index target) const {
  const Matrix at = points(x, target);
  return {{}, {has_link() ? posterior_.predict_noisy(at).mean : posterior_.predict_mean(at), {}}, {}};
}

void TableModel::write_header(detail::CsvWriter& csv, bool mean_only) const {
  std::vector<std::string> results;
  for (const std::string& target : columns_.targets) {
    const std::string prefix = targets() > 1 ? target + "_" : "";
    results.push_back(prefix + "mean");
    if (mean_only) continue;
    for (const char* name : {"variance", "lower", "upper"}) results.push_back(prefix + name);
    if (has_link()) results.insert(results.end(), {prefix + "latent_mean", prefix + "observation_variance"});
  }
  for (const Column& input : columns_.inputs) {
    csv.text(std::ranges::count(results, input.name) > 0 ? "input_" + input.name : input.name);
  }
  for (const std::string& name : results) csv.text(name);
  csv.end_row();
}

void TableModel::write_forecasts(detail::CsvWriter& csv, const std::vector<Forecast>& by_target,
                                 Index row) const {
  for (const auto& [latent, observed, interval] : by_target) {
    csv.number(observed.mean[row]);
    if (latent.variance.size() == 0) continue;
    for (const Vector* values : {&latent.variance, &interval.lower, &interval.upper})
      csv.number((*values)[row]);
    if (!has_link()) continue;
    csv.number(latent.mean[row]);
    csv.number(observed.variance[row]);
  }
  csv.end_row();
}

Interval normal_interval(const Prediction& latent, double noise) {
  constexpr double normal_quantile = 1.959963984540054;
  const Vector reach = normal_quantile * (latent.variance.array() + noise).sqrt();
  return {latent.mean - reach, latent.mean + reach};
}

StackedOutputs stack(const detail::Dataset& data) {
  return data.y.cols() > 1 ? stack_outputs(data.x, data.y) : StackedOutputs{data.x, data.y.col(0)};
}

void check_targets(const detail::Table& table, const detail::Dataset& data, Likelihood::Kind kind) {
  const bool holds_labels = kind == Likelihood::Kind::bernoulli;
  if (!holds_labels && kind != Likelihood::Kind::poisson) return;
  for (Index i = 0; i < data.y.rows(); ++i) {
    for (Index k = 0; k < data.y.cols(); ++k) {
      const double y = data.y(i, k);
      if (std::isnan(y) || (y >= 0 && y == std::floor(y) && (y <= 1 || !holds_labels))) continue;
      const std::size_t row = data.rows[i];
      throw FileError(fmt::format("{}: {} is not {}", table.place(row, data.target_places[k]),
                                  detail::quote(table.cell(row, data.target_places[k])),
                                  holds_labels
                                      ? "a label; the bernoulli likelihood needs 0 or 1"
                                      : "a count; the poisson likelihood needs whole numbers from 0"));
    }
  }
}

void check_output(const std::string& output, const std::string& input) {
  if (std::error_code absent; std::filesystem::equivalent(output, input, absent)) {
    throw FileError("the output would replace " + detail::quote(input) + "; give -o another name");
  }
  detail::check_writable(output);
}

}  // namespace krig::cli
