#include <cmath>

#include "cli/commands.hpp"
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

Report score_training_rows(const TableModel& model) {
  const Posterior& posterior = model.posterior();
  Report report = score_report(score_leave_one_out(posterior), posterior.y().size());
  if (model.targets() > 1) {
    const Vector errors = posterior.leave_one_out().mean - posterior.y();
    for (Index target = 0; target < model.targets(); ++target) {
      const Vector own = errors(model.rows_of(target));
      Report& entry = report["targets"][model.columns().targets[target]];
      entry["rows"] = own.size();
      entry["rmse"] = own.stableNorm() / std::sqrt(own.size());
    }
  }
  report["relevance"] = relevance_report(model);
  return report;
}

}  // namespace

void run_score(const Arguments& arguments) {
  const TableModel model = load_model(arguments);
  std::vector<std::string> warnings = model.posterior().summary().warnings;
  Report report;
  if (arguments.leave_one_out) {
    report = score_training_rows(model);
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
