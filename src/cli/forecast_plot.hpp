#pragma once

#include "io/plot/figure.hpp"
#include "table/series_table.hpp"

namespace krig::cli {

// One series with its components, or the first few of many.
detail::Figure forecast_figure(const detail::SeriesTable& table, const std::vector<Forecast>& forecasts,
                               double level);

}  // namespace krig::cli
