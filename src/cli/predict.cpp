#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/model_io.hpp"

namespace krig::cli {

void run_predict(const Arguments& arguments) {
  // Loading may take long, so a table that cannot be read is found first.
  const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
  const TableModel model = load_model(arguments);
  const detail::Dataset data = match_table(model, table, detail::TableUse::predict, arguments);

  // All is computed before any is printed, so that a failure leaves no partial table.
  const detail::ForecastTable forecasts = model.forecast_table(
      data.x, arguments.mean_only ? detail::ForecastParts::mean_only : detail::ForecastParts::all);
  print_warnings(data.warnings);
  print_warnings(model.posterior().summary().warnings);

  print_forecasts(forecasts, [&](detail::CsvWriter& csv, Index i) {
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
