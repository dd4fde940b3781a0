#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/table_model.hpp"

namespace krig::cli {

void run_predict(const Arguments& arguments) {
  // Loading may take long, so a table that cannot be read is found first.
  const detail::Table table = detail::Table::read(arguments.table, arguments.table_options);
  const TableModel model = TableModel::load(arguments);
  const detail::Dataset data = model.match(table, detail::Purpose::predict, arguments);

  // All is computed before any is printed, so that a failure leaves no partial table.
  std::vector<Forecast> forecasts;
  for (Index target = 0; target < model.targets() && data.x.rows() > 0; ++target) {
    forecasts.push_back(arguments.mean_only ? model.mean_forecast(data.x, target)
                                            : model.forecast(data.x, target));
  }
  print_warnings(data.warnings);
  print_warnings(model.posterior().summary().warnings);

  detail::CsvWriter csv;
  model.write_header(csv, arguments.mean_only);
  for (Index i = 0; i < data.x.rows(); ++i) {
    for (Index k = 0; k < model.inputs(); ++k) {
      if (data.columns.inputs[k].encoding.empty()) {
        csv.number(data.x(i, k));
      } else {
        csv.text(table.text(data.rows[i], data.input_places[k]));
      }
    }
    model.write_forecasts(csv, forecasts, i);
    if (i % 1024 == 1023) print(csv.take());
  }
  print(csv.take());
}

}  // namespace krig::cli
