#pragma once

// Time series from a table.

#include "krig/forecast.hpp"
#include "table/dataset.hpp"

namespace krig::detail {

// Columns are given by name, or by their place from 1.
struct SeriesSelection {
  std::vector<std::string> time{};  // One column, or a year's and then its parts. None: they are found
  std::string target{};             // None: the last column that is not among the others
  std::vector<std::string> by{};    // Those that tell the series apart
  std::vector<std::string> missing{};
};

// A column that holds the time, or a part of it.
struct TimeColumn {
  enum class Part {
    year,
    quarter,
    month,
    day,
    hour,
    minute,
    clock,
    whole,
    quarter_text,
    week,
    week_text,
    week_number
  };
  Column column;
  Part part;
};

struct SeriesTable {
  std::vector<Series> series{};                    // In order of appearance
  std::vector<std::string> by{};                   // The columns' names
  std::vector<std::vector<std::string>> labels{};  // Of each series, in those columns
  std::vector<TimeColumn> time{};
  TimeUnit unit = TimeUnit::unknown;
  std::string target{};
  std::vector<std::string> warnings{};
};

// Rows with an empty cell are gaps. Of several series, one that has fewer than `least_times` is left out with
// a warning. Throws InvalidArgument.
KRIG_API SeriesTable read_series(const Cells& table, const SeriesSelection& selection, Index least_times);
// A time as the table would have it: a cell for each of its time columns.
KRIG_API std::vector<std::string> time_cells(const SeriesTable& table, double time);

}  // namespace krig::detail
