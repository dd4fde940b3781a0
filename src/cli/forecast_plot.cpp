#include "cli/forecast_plot.hpp"

#include <fmt/format.h>

#include "table/encoding.hpp"

namespace krig::cli {
namespace {

std::vector<double> list_of(const Vector& first, const Vector& second = {}) {
  std::vector list(first.begin(), first.end());
  list.insert(list.end(), second.begin(), second.end());
  return list;
}

// From four horizons back, or three of the shortest cycles if that is longer.
detail::PlotAxis time_axis(const detail::SeriesTable& table, const Series& series, const Forecast& forecast) {
  constexpr double least_steps = 60;
  const double last = series.times.maxCoeff();
  const double end = forecast.times.maxCoeff();
  const double cycle = forecast.periods.empty() ? 0 : std::ranges::min(forecast.periods);
  const double first = (forecast.past_times.size() > 0 ? forecast.past_times : series.times).minCoeff();
  Column column = table.time.front().column;
  if (table.unit == TimeUnit::dates && (table.time.size() > 1 || !detail::is_date(column)))
    column = {"date", "date:%Y-%m-%d %H:%M"};
  return {
      column,
      {std::max(first, last - std::max({4 * (end - last), 3 * cycle, least_steps * forecast.spacing})), end}};
}

detail::Panel forecast_panel(const detail::SeriesTable& table, const Series& series,
                             const Forecast& forecast) {
  detail::Panel panel{series.name,
                      time_axis(table, series, forecast),
                      {{table.target}},
                      detail::Curve{list_of(forecast.times), list_of(forecast.mean), list_of(forecast.lower),
                                    list_of(forecast.upper)}};
  std::vector<std::pair<double, double>> shown;
  for (Index i = 0; i < series.y.size(); ++i) {
    if (series.times(i) >= panel.x.range.low && !std::isnan(series.y(i)))
      shown.emplace_back(series.times(i), series.y(i));
  }
  std::ranges::sort(shown);
  std::vector<double> all = list_of(forecast.lower, forecast.upper);
  for (const auto& [time, value] : shown) {
    panel.points_x.push_back(time);
    panel.points_y.push_back(value);
    all.push_back(value);
  }
  panel.y.range = detail::range_of(all).padded(0.05);
  panel.joins_points = true;
  return panel;
}

detail::Panel component_panel(const detail::Panel& whole, const Forecast& forecast,
                              const ForecastComponent& component) {
  const Index shown = (forecast.past_times.array() >= whole.x.range.low).count();
  const std::vector<double> values = list_of(component.past.tail(shown), component.future);
  return {component.name,
          whole.x,
          {whole.y.column, detail::range_of(values).padded(0.05)},
          detail::Curve{list_of(forecast.past_times.tail(shown), forecast.times), values, values, values}};
}

}  // namespace

detail::Figure forecast_figure(const detail::SeriesTable& table, const std::vector<Forecast>& forecasts,
                               double level) {
  constexpr std::size_t most_series = 12;
  detail::Figure figure{
      "Forecast of " + table.target,
      fmt::format("Dots: the data. Line and band: the forecast and its {:g}% interval.", 100 * level)};
  for (std::size_t k = 0; k < std::min(forecasts.size(), most_series); ++k)
    figure.panels.push_back(forecast_panel(table, table.series[k], forecasts[k]));
  if (forecasts.size() > most_series)
    figure.caption += fmt::format(" These are the first {} of {} series.", most_series, forecasts.size());
  for (const ForecastComponent& component : forecasts[0].components)
    figure.panels.push_back(component_panel(figure.panels[0], forecasts[0], component));
  figure.is_stacked = table.by.empty();
  if (figure.is_stacked) figure.caption += " Below: the parts that add up to it.";
  return figure;
}

}  // namespace krig::cli
