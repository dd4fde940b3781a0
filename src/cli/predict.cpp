#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model_io.hpp"
#include "table/column_names.hpp"

namespace krig::cli {
namespace {

// All is computed before any is printed, so that a failure leaves no partial table.
detail::PredictionTable predictions_at(const TableModel& model, const Matrix& x, const Arguments& arguments,
                                       const std::vector<std::string>& kept = {}) {
  using detail::PredictionParts;
  return model.prediction_table(x, arguments.mean_only ? PredictionParts::mean_only : PredictionParts::all,
                                kept, arguments.samples, arguments.options.seed);
}

void predict_grid(const Arguments& arguments) {
  const TableModel model = load_model(arguments);
  const Matrix x = grid_points(model, arguments);
  const detail::PredictionTable predictions = predictions_at(model, x, arguments);
  print_warnings(model.posterior().summary().warnings);
  print_predictions(predictions, [&](detail::CsvWriter& csv, Index i) {
    for (Index k = 0; k < model.inputs(); ++k) csv.value(x(i, k), model.columns().inputs[k]);
  });
}

}  // namespace

void run_predict(const Arguments& arguments) {
  if (!arguments.grid.empty()) return predict_grid(arguments);
  // Loading may take long, so a table that cannot be read is found first.
  const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
  const TableModel model = load_model(arguments);
  const detail::Dataset data = match_table(model, table, detail::TableUse::predict, arguments);

  std::vector<std::size_t> kept;
  std::vector<std::string> kept_names;
  for (const std::size_t j : detail::ColumnNames(table.names(), table.source()).choose(arguments.keep)) {
    if (std::ranges::count(data.input_places, j) + std::ranges::count(kept, j) > 0) continue;
    kept.push_back(j);
    kept_names.push_back(table.names()[j]);
  }

  const detail::PredictionTable predictions = predictions_at(model, data.x, arguments, kept_names);
  print_warnings(data.warnings);
  print_warnings(model.posterior().summary().warnings);

  print_predictions(predictions, [&](detail::CsvWriter& csv, Index i) {
    for (const std::size_t j : kept) csv.text(table.text(data.rows[i], j));
    for (Index k = 0; k < model.inputs(); ++k) {
      if (data.columns.inputs[k].encoding.empty()) {
        csv.number(data.x(i, k));
      } else {
        csv.text(table.text(data.rows[i], data.input_places[k]));
      }
    }
  });
}

}  // namespace krig::cli
