#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/forecast_plot.hpp"
#include "cli/output_file.hpp"
#include "cli/report.hpp"

namespace krig::cli {
namespace {

using detail::SeriesTable;

Report backtest_report(const Backtest& test) {
  return {{"origins", test.origins},
          {"rows", test.rows},
          {"mae", test.mae},
          {"rmse", test.rmse},
          {"coverage", test.coverage},
          {"naive_mae", test.naive_mae},
          {"naive_rmse", test.naive_rmse},
          {"naive_period", test.naive_period}};
}

void run_backtest(const SeriesTable& table, const ForecastOptions& settings, const Arguments& arguments) {
  Report report;
  if (table.by.empty()) {
    report = backtest_report(
        backtest(table.series[0].times, table.series[0].y, arguments.horizon, settings, arguments.options));
  } else {
    const std::vector<Backtest> tests =
        backtest(table.series, arguments.horizon, settings, arguments.options);
    for (std::size_t k = 0; k < tests.size(); ++k)
      report["series"].emplace_back(Report{{"name", table.series[k].name}}).update(backtest_report(tests[k]));
    report["better_than_naive"] =
        std::ranges::count_if(tests, [](const Backtest& test) { return test.mae < test.naive_mae; });
  }
  report["warnings"] = table.warnings;
  print_report(report, arguments.json);
}

Report forecast_report(const SeriesTable& table, const Forecast& forecast) {
  Report report{
      {"spacing", forecast.spacing}, {"periods", forecast.periods}, {"log_weight", forecast.log_weight}};
  for (Index i = 0; i < forecast.times.size(); ++i) {
    const std::vector<std::string> cells = time_cells(table, forecast.times(i));
    report["time"].push_back(table.unit != TimeUnit::dates ? Report(forecast.times(i))
                             : cells.size() == 1           ? Report(cells[0])
                                                           : Report(cells));
    report["mean"].push_back(forecast.mean(i));
    report["lower"].push_back(forecast.lower(i));
    report["upper"].push_back(forecast.upper(i));
  }
  for (const ForecastComponent& component : forecast.components)
    report["components"][component.name] = std::vector(component.future.begin(), component.future.end());
  return report;
}

void print_as_json(const SeriesTable& table, const std::vector<Forecast>& forecasts,
                   const std::vector<std::string>& warnings) {
  Report report{{"target", table.target}};
  for (std::size_t k = 0; k < forecasts.size(); ++k) {
    Report& own =
        table.by.empty() ? report : report["series"].emplace_back(Report{{"name", table.series[k].name}});
    own.update(forecast_report(table, forecasts[k]));
  }
  report["warnings"] = warnings;
  print_report(report, true);
}

void print_as_csv(const SeriesTable& table, const std::vector<Forecast>& forecasts) {
  const std::vector<std::string> results{"mean", "lower", "upper"};
  detail::CsvWriter csv;
  std::vector<std::string> names = table.by;
  for (const detail::TimeColumn& time : table.time) names.push_back(time.column.name);
  for (const std::string& name : names)
    csv.text((std::ranges::count(results, name) > 0 ? "input_" : "") + name);
  for (const std::string& name : results) csv.text(name);
  csv.end_row();
  for (std::size_t k = 0; k < forecasts.size(); ++k) {
    const Forecast& forecast = forecasts[k];
    for (Index i = 0; i < forecast.times.size(); ++i) {
      for (const std::string& label : table.labels[k]) csv.text(label);
      for (const std::string& cell : time_cells(table, forecast.times(i))) csv.text(cell);
      for (const Vector* values : {&forecast.mean, &forecast.lower, &forecast.upper})
        csv.number((*values)(i));
      csv.end_row();
    }
    print(csv.take());
  }
}

}  // namespace

void run_forecast(const Arguments& arguments) {
  std::optional<OutputFile> picture;
  if (!arguments.output.empty()) picture.emplace(require_svg(arguments.output), arguments.table);
  const SeriesTable table =
      read_series(detail::Table::read(arguments.table, arguments.table_options),
                  {arguments.time, arguments.targets.empty() ? "" : arguments.targets[0], arguments.by,
                   arguments.missing},
                  arguments.backtest ? 4 : 2);
  ForecastOptions settings = arguments.forecast;
  settings.unit = table.unit;
  settings.components = table.by.empty() && (picture || arguments.json);
  if (arguments.backtest) return run_backtest(table, settings, arguments);

  const std::vector<Forecast> forecasts =
      table.by.empty() ? std::vector{forecast(table.series[0].times, table.series[0].y, arguments.horizon,
                                              settings, arguments.options)}
                       : forecast(table.series, arguments.horizon, settings, arguments.options);
  std::vector<std::string> warnings = table.warnings;
  for (std::size_t k = 0; k < forecasts.size(); ++k) {
    for (const std::string& warning : forecasts[k].warnings)
      warnings.push_back(table.by.empty()
                             ? warning
                             : fmt::format("series {}: {}", detail::quote(table.series[k].name), warning));
  }
  const auto print_all = [&] {
    if (arguments.json) return print_as_json(table, forecasts, warnings);
    print_warnings(warnings);
    print_as_csv(table, forecasts);
  };
  if (!picture) return print_all();
  picture->write([&] { return to_svg(forecast_figure(table, forecasts, settings.level)); }, print_all);
}

}  // namespace krig::cli
