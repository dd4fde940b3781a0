#include <cmath>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/report.hpp"
#include "krig/diagnostics.hpp"

namespace krig::cli {
namespace {

Report score_report(const Score& score, Index rows) {
  Report report;
  report["rows"] = rows;
  report["rmse"] = score.rmse;
  report["nlpd"] = score.nlpd;
  if (score.accuracy) report["accuracy"] = *score.accuracy;
  if (score.calibration_error) report["calibration_error"] = *score.calibration_error;
  report["coverage95"] = score.coverage95;
  for (const Coverage& coverage : score.calibration) {
    Report& entry = report["calibration"].emplace_back();
    entry["level"] = coverage.level;
    entry["observed"] = coverage.observed;
  }
  return report;
}

Report score_table(const TableModel& model, const detail::Dataset& data) {
  const Posterior& posterior = model.posterior();
  const auto [x, y] = detail::stacked_rows(data);
  Report report = score_report(
      data.noise.size() > 0 ? score(posterior, x, y, data.noise) : score(posterior, x, y), y.size());
  for (Index target = 0; target < model.targets() && model.targets() > 1; ++target) {
    std::vector<Index> rows;
    for (Index i = 0; i < x.rows(); ++i) {
      if (x(i, model.inputs()) == static_cast<double>(target)) rows.push_back(i);
    }
    if (rows.empty()) continue;
    Report own = score_report(score(posterior, x(rows, Eigen::all), y(rows)), std::ssize(rows));
    own.erase("calibration");
    report["targets"][model.columns().targets[target]] = own;
  }
  return report;
}

CrossValidation validate(const Posterior& posterior, const Arguments& arguments, Index targets) {
  if (!arguments.leave_one_out)
    return cross_validate(posterior, {arguments.folds, arguments.blocks, arguments.options.seed});
  CrossValidation result{arguments.residuals ? Score() : score_leave_one_out(posterior)};
  if (!arguments.residuals && targets == 1) return result;
  const auto [mean, variance] = posterior.leave_one_out();
  return {result.score, {}, mean, variance, posterior.y() - mean};
}

Report score_training_rows(const TableModel& model, const CrossValidation& validation,
                           const Arguments& arguments) {
  Report report = score_report(validation.score, model.posterior().y().size());
  for (Index target = 0; target < model.targets() && model.targets() > 1; ++target) {
    const Vector own = validation.residual(model.rows_of(target));
    Report& entry = report["targets"][model.columns().targets[target]];
    entry["rows"] = own.size();
    entry["rmse"] = own.stableNorm() / std::sqrt(own.size());
  }
  if (arguments.leave_one_out) {
    report["relevance"] = relevance_report(model);
  } else {
    report["folds"] = arguments.folds;
    report["blocks"] = arguments.blocks;
  }
  return report;
}

void print_residuals(const TableModel& model, const CrossValidation& validation) {
  const Posterior& posterior = model.posterior();
  const Index n = posterior.y().size();
  std::vector<Column> inputs = model.columns().inputs;
  if (model.targets() > 1) inputs.push_back({"target", "category", model.columns().targets});
  detail::PredictionTable table{{}, Matrix(n, 6), model.classes()};
  const std::vector<std::string> results{"observed", "mean", "variance", "residual", "standardised_residual",
                                         "fold"};
  for (const Column& input : inputs)
    table.header.push_back((std::ranges::count(results, input.name) > 0 ? "input_" : "") + input.name);
  table.header.insert(table.header.end(), results.begin(), results.end());
  for (Index i = 0; i < n; ++i) {
    const double residual = validation.residual(i);
    table.results.row(i) << posterior.y()(i), validation.mean(i), validation.variance(i), residual,
        residual == 0 ? 0 : residual / std::sqrt(validation.variance(i)),
        static_cast<double>(1 + (validation.fold.empty() ? i : validation.fold[i]));
  }
  print_warnings(posterior.summary().warnings);
  print_predictions(table, [&](detail::CsvWriter& csv, Index i) {
    for (Index k = 0; k < std::ssize(inputs); ++k) csv.value(posterior.x()(i, k), inputs[k]);
  });
}

}  // namespace

void run_score(const Arguments& arguments) {
  const TableModel model = load_model(arguments);
  std::vector<std::string> warnings = model.posterior().summary().warnings;
  Report report;
  if (arguments.table.empty()) {
    const CrossValidation validation = validate(model.posterior(), arguments, model.targets());
    if (arguments.residuals) return print_residuals(model, validation);
    report = score_training_rows(model, validation, arguments);
  } else {
    const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
    const detail::Dataset data = match_table(model, table, detail::TableUse::score, arguments);
    report = score_table(model, data);
    if (arguments.drop_missing) report["dropped_rows"] = table.rows() - data.rows.size();
    warnings.insert(warnings.begin(), data.warnings.begin(), data.warnings.end());
  }
  report["warnings"] = warnings;
  print_report(report, arguments.json);
}

}  // namespace krig::cli
