#include "table/table_model.hpp"

#include <algorithm>
#include <numeric>

#include "model/likelihoods/family.hpp"
#include "posterior/observed.hpp"
#include "table/column_names.hpp"

namespace krig::detail {
namespace {

// The central 95% of the latent function plus Gaussian noise.
Interval normal_interval_95(const Prediction& latent, const Vector& noise) {
  constexpr double normal_quantile = 1.959963984540054;
  const Vector reach = normal_quantile * (latent.variance + noise).cwiseSqrt();
  return {latent.mean - reach, latent.mean + reach};
}

using ResultColumns = std::vector<std::pair<std::string, Vector>>;

ResultColumns result_columns(const TableModel& model, const Matrix& x, Index target, PredictionParts parts) {
  if (const std::vector<std::string> classes = model.classes(); !classes.empty()) {
    const Matrix probabilities = model.posterior().predict_probabilities(x);
    ResultColumns results{{"label", Vector(x.rows())}};
    for (Index i = 0, likeliest = 0; i < x.rows(); ++i) {
      probabilities.row(i).maxCoeff(&likeliest);
      results.front().second(i) = static_cast<double>(likeliest);
    }
    for (Index c = 0; c < probabilities.cols(); ++c)
      results.emplace_back("probability_" + classes[c], probabilities.col(c));
    return results;
  }
  if (parts == PredictionParts::mean_only)
    return {{"mean", x.rows() > 0 ? model.expected(x, target) : Vector()}};
  const auto [latent, observed, interval] = x.rows() > 0 ? model.predict(x, target) : TargetPrediction();
  ResultColumns results{{"mean", observed.mean},
                        {"variance", latent.variance},
                        {"lower", interval.lower},
                        {"upper", interval.upper}};
  if (model.has_link()) {
    results.emplace_back("latent_mean", latent.mean);
    results.emplace_back("observation_variance", observed.variance);
  }
  if (state_of(model.posterior()).untransformed_y)
    results.emplace_back("median", model.posterior().predict_median(model.points(x, target)));
  return results;
}

// Target after target.
Matrix joint_draws(const TableModel& model, const Matrix& x, Index samples, std::uint64_t seed) {
  constexpr Index kMostSamples = 100000;
  if (samples > kMostSamples)
    throw InvalidArgument("--samples must be at most " + std::to_string(kMostSamples));
  Matrix all = model.points(x, 0);
  for (Index target = 1; target < model.targets(); ++target) all = stacked(all, model.points(x, target));
  const LikelihoodFamily& family = family_of(model.posterior().likelihood().kind());
  return model.posterior().sample(all, samples, seed).unaryExpr([&](double draw) {
    return family.inverse_link(draw);
  });
}

}  // namespace

TableModel::TableModel(Posterior posterior) : posterior_(std::move(posterior)) {
  const Index targets = std::max<Index>(std::ssize(posterior_.columns().targets), 1);
  columns_ = with_default_names(posterior_.columns(), posterior_.x().cols() - (targets > 1), targets);
}

TableModel TableModel::named(const Posterior& posterior, Columns columns) {
  if (columns.targets.size() > 1) columns = with_index_column(std::move(columns));
  return TableModel(posterior.with_columns(std::move(columns)));
}

bool TableModel::has_link() const { return family_of(posterior_.likelihood().kind()).is_discrete(); }

bool TableModel::is_longitude(Index input) const {
  return state_of(posterior_).problem->model.layout().is_longitude(input);
}

bool TableModel::is_latitude(Index input) const {
  return state_of(posterior_).problem->model.layout().is_latitude(input);
}

bool TableModel::has_geometry() const {
  return std::ranges::any_of(leaves_of(posterior_.kernel()), detail::has_geometry);
}

std::vector<std::string> TableModel::classes() const {
  if (!posterior_.likelihood().is_multiclass()) return {};
  std::vector<std::string> names = columns_.classes;
  while (std::ssize(names) < posterior_.likelihood().classes()) names.push_back(std::to_string(names.size()));
  return names;
}

std::vector<std::size_t> TableModel::find_targets(const std::vector<std::string>& names) const {
  std::vector<std::size_t> all(columns_.targets.size());
  std::iota(all.begin(), all.end(), 0);
  return names.empty() ? all : ColumnNames(columns_.targets, "the list of targets").choose(names);
}

std::vector<std::size_t> TableModel::find_inputs(const std::vector<std::string>& names) const {
  std::vector<std::string> known(columns_.inputs.size());
  std::ranges::transform(columns_.inputs, known.begin(), &Column::name);
  return ColumnNames(known, "the model's list of inputs").choose(names);
}

Dataset TableModel::match(const Cells& table, TableUse use, const Selection& selection) const {
  Columns columns = posterior_.columns();
  if (columns.classes.empty()) columns.classes = classes();
  if (targets() > 1 && !columns.inputs.empty()) columns.inputs.pop_back();
  if (!selection.noise.empty()) {
    columns.noise = selection.noise;
    columns.noise_is_deviation = selection.noise_is_deviation;
  }
  for (const std::string& code : selection.missing) {
    if (std::ranges::count(columns.missing, code) == 0) columns.missing.push_back(code);
  }
  Dataset data = matching_data(table, columns, inputs(), targets(), use, selection.drop_missing, &posterior_);
  check_table_targets(table, data, posterior_.likelihood().kind());
  check_table_exposure(table, data, posterior_.mean());
  if (state_of(posterior_).untransformed_y) check_positive_targets(table, data);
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

TargetPrediction TableModel::predict(const Matrix& x, Index target) const {
  if (posterior_.likelihood().is_multiclass()) {
    const Vector probability = posterior_.predict_probabilities(x).col(target);
    return {{}, {probability, {}}, {probability, probability}};
  }
  const Matrix at = points(x, target);
  const PosteriorState& state = state_of(posterior_);
  TargetPrediction result{posterior_.predict(at), {}, {}};
  // Plain Gaussian noise needs no second solve for the variances.
  if (posterior_.likelihood().is_gaussian() && !state.is_composite()) {
    result.observed.mean = result.latent.mean;
    result.interval = normal_interval_95(result.latent, state.problem->model.observations.noise(at));
    return result;
  }
  const Observed observed(posterior_, at, nullptr);
  result.observed = observed.moments();
  result.interval = observed.interval(0.95);
  return result;
}

Vector TableModel::expected(const Matrix& x, Index target) const {
  const Matrix at = points(x, target);
  return has_link() || state_of(posterior_).untransformed_y ? posterior_.predict_noisy(at).mean
                                                            : posterior_.predict_mean(at);
}

Interval TableModel::interval_of_mean(const Prediction& latent) const {
  const LikelihoodFamily& family = family_of(posterior_.likelihood().kind());
  Interval interval = normal_interval_95(latent, Vector::Zero(latent.mean.size()));
  for (Vector* ends : {&interval.lower, &interval.upper}) {
    for (double& end : *ends) end = family.inverse_link(end);
  }
  return interval;
}

PredictionTable TableModel::prediction_table(const Matrix& x, PredictionParts parts,
                                             std::vector<std::string> kept, Index samples,
                                             std::uint64_t seed) const {
  std::vector<std::string> names;
  PredictionTable table;
  const Matrix draws = samples > 0 ? joint_draws(*this, x, samples, seed) : Matrix(targets() * x.rows(), 0);
  for (Index target = 0; target < targets(); ++target) {
    ResultColumns results = result_columns(*this, x, target, parts);
    for (Index j = 0; j < samples; ++j)
      results.emplace_back("sample_" + std::to_string(j + 1),
                           draws.col(j).segment(target * x.rows(), x.rows()));
    if (target == 0) table.results.resize(x.rows(), targets() * std::ssize(results));
    for (const auto& [name, values] : results) {
      table.results.col(std::ssize(names)) = values;
      names.push_back(targets() > 1 ? columns_.targets[target] + "_" + name : name);
    }
  }
  table.labels = classes();
  table.header = std::move(kept);
  for (const Column& input : columns_.inputs) table.header.push_back(input.name);
  for (std::string& name : table.header) {
    if (std::ranges::count(names, name) > 0) name.insert(0, "input_");
  }
  table.header.insert(table.header.end(), names.begin(), names.end());
  return table;
}

}  // namespace krig::detail
