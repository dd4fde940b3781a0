#include "table/series_table.hpp"

#include <fmt/format.h>

#include <chrono>
#include <map>
#include <set>
#include <span>

#include "table/column_names.hpp"
#include "table/column_reader.hpp"
#include "table/encoding.hpp"
#include "table/missing_codes.hpp"
#include "table/rows.hpp"

namespace krig::detail {
namespace {

using Part = TimeColumn::Part;

struct TimeName {
  std::string_view spellings;
  TimeUnit unit;
  Part part;
};
// From the largest part of a date to the smallest.
constexpr TimeName kTimeNames[] = {
    {" year years yr yyyy ", TimeUnit::years, Part::year},
    {" quarter quarters qtr ", TimeUnit::quarters, Part::quarter},
    {" month months mo mon mm ", TimeUnit::months, Part::month},
    {" day days dd dy ", TimeUnit::days, Part::day},
    {" hour hours hr hh ", TimeUnit::hours, Part::hour},
    {" minute minutes ", TimeUnit::minutes, Part::minute},
    {" week weeks ", TimeUnit::weeks, Part::week},
    {" second seconds ", TimeUnit::seconds, Part::whole},
    {" time t date period step index timestamp ds ", TimeUnit::unknown, Part::whole}};

const TimeName* time_name_of(const std::string& name) {
  const std::string key = " " + loose_key(name) + " ";
  const auto* found = std::ranges::find_if(
      kTimeNames, [&](const TimeName& own) { return own.spellings.find(key) != std::string_view::npos; });
  return found == std::end(kTimeNames) ? nullptr : found;
}
Part part_named(const std::string& name) {
  return time_name_of(name) != nullptr ? time_name_of(name)->part : Part::whole;
}

std::optional<double> day_number(int year, int month, int day) {
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return {};
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

// A date and perhaps its time of day; a year and its parts; a column named like a time; or the only one left.
std::vector<std::size_t> find_time(const Cells& table, const std::vector<std::size_t>& free) {
  std::vector<std::size_t> places;
  const auto take = [&](const auto& is_wanted) {
    const auto found = std::ranges::find_if(
        free, [&](std::size_t j) { return is_wanted(j) && std::ranges::count(places, j) == 0; });
    if (found != free.end()) places.push_back(*found);
    return found != free.end();
  };
  const auto take_part = [&](Part part) {
    return take([&](std::size_t j) { return part_named(table.names()[j]) == part; });
  };
  const auto holds_dates = [&](std::size_t j) { return kind_of_column(table, j) == CellKind::date; };
  const auto has_clock = [&](std::size_t j, bool is_alone) {
    const std::optional<Date> date = read_date(table.cell(0, j));
    return date && has_clock_time(date->pattern) && has_calendar_date(date->pattern) != is_alone;
  };
  if (take([&](std::size_t j) { return holds_dates(j) && !has_clock(j, true); })) {
    if (!has_clock(places[0], false) && !take([&](std::size_t j) { return has_clock(j, true); }) &&
        take_part(Part::hour))
      take_part(Part::minute);
  } else if (take_part(Part::year)) {
    if (!take_part(Part::month)) {
      if (!take_part(Part::week)) take_part(Part::quarter);
    } else if (take_part(Part::day) && take_part(Part::hour)) {
      take_part(Part::minute);
    }
  } else if (!take([&](std::size_t j) { return time_name_of(table.names()[j]) != nullptr; }) &&
             !take(holds_dates)) {
    const auto is_index = [&](std::size_t j) { return j == 0 && table.has_index() && free.size() > 1; };
    if (free.size() > (table.has_index() ? 2 : 1))
      throw InvalidArgument(fmt::format("{}: it is not clear which of {} is the time; name it with --time",
                                        table.source(), quote(table.names())));
    take([&](std::size_t j) { return !is_index(j); });
  }
  return places;
}

// Columns whose names do not say are the year, the month, the day and so on.
std::vector<TimeColumn> time_columns_of(std::span<const Column> columns) {
  constexpr Part kInOrder[] = {Part::year, Part::month, Part::day, Part::hour, Part::minute};
  if (columns.size() > std::size(kInOrder))
    throw InvalidArgument("--time takes at most a year, month, day, hour and minute");
  std::vector<TimeColumn> result;
  const std::size_t skipped = is_date(columns.front()) ? 2 : 0;
  for (const Column& column : columns) {
    Part part = part_named(column.name);
    if (part == Part::whole) part = kInOrder[std::min<std::size_t>(result.size() + skipped, 4)];
    if (is_date(column)) part = has_calendar_date(date_pattern(column)) ? Part::whole : Part::clock;
    if (columns.size() == 1) part = is_category(column) ? Part::quarter_text : Part::whole;
    result.push_back({column, part});
  }
  return result;
}

// The Monday of an ISO week. Week 1 holds the year's first Thursday.
std::optional<double> week_start(int year, double week) {
  if (!(week >= 0 && week <= 53) || week != std::floor(week)) return {};
  const std::chrono::sys_days thursday(std::chrono::year(year) / 1 / std::chrono::Thursday[1]);
  return static_cast<double>(thursday.time_since_epoch().count()) - 3 + 7 * (week - 1);
}

// 2024-W05 or 2024W05.
std::optional<double> read_week(std::string text) {
  std::erase(text, '-');
  if (text.size() != 7 || text[4] != 'W' || !std::ranges::all_of(text.erase(4, 1), is_digit)) return {};
  return week_start(std::stoi(text) / 100, std::stoi(text) % 100);
}

// Whole numbers such as 202352 and 202401, which must cross a new year to be told from a count.
bool read_as_compact_weeks(Eigen::Ref<Vector> times) {
  if (times.minCoeff() < 180000 || times.maxCoeff() > 220000) return false;
  Vector days(times.size());
  for (Index i = 0; i < times.size(); ++i) {
    const std::optional<double> day = week_start(static_cast<int>(times(i) / 100), std::fmod(times(i), 100));
    if (!day || std::fmod(times(i), 100) == 0) return false;
    days(i) = *day;
  }
  if (std::floor(times.minCoeff() / 100) == std::floor(times.maxCoeff() / 100)) return false;
  times = days;
  return true;
}

// 2024Q1, 2024-Q1 or Q1 2024.
std::optional<double> read_quarter(std::string text) {
  const std::size_t mark = text.find_first_of("Qq");
  if (mark == std::string::npos || mark + 1 == text.size() || text[mark + 1] < '1' || text[mark + 1] > '4')
    return {};
  const int quarter = text[mark + 1] - '1';
  std::erase_if(text.erase(mark, 2), [](char c) { return c == ' ' || c == '-' || c == '/'; });
  if (text.size() != 4 || !std::ranges::all_of(text, is_digit)) return {};
  return day_number(std::stoi(text), 3 * quarter + 1, 1);
}

// Whole numbers such as 202401 and 20240131.
bool read_as_compact_dates(Eigen::Ref<Vector> times, Column& column) {
  const bool has_days = times(0) > 1e7;
  Vector days(times.size());
  for (Index i = 0; i < times.size(); ++i) {
    const double number = has_days ? times(i) : 100 * times(i) + 1;
    if (!(number > 1.8e7 && number < 2.2e7) || times(i) != std::floor(times(i))) return false;
    const auto digits = static_cast<int>(number);
    const std::optional<double> day = day_number(digits / 10000, digits / 100 % 100, digits % 100);
    if (!day) return false;
    days(i) = *day;
  }
  times = days;
  column.encoding = std::string(date_encoding) + (has_days ? "%Y%m%d" : "%Y%m");
  return true;
}

// In days, for a row whose time is in several columns, or in words.
double assembled_time(const Cells& table, const Dataset& data, const std::vector<TimeColumn>& time,
                      Index row) {
  constexpr int kLargest[] = {9999, 4, 12, 31, 24, 59};
  int parts[] = {1970, 1, 1, 1, 0, 0};
  double days = 0;
  for (Index k = 0; k < std::ssize(time); ++k) {
    const auto& [column, part] = time[k];
    const auto problem = [&](const std::string& what) {
      return table.problem(data.rows[row], data.input_places[k], what);
    };
    double value = data.x(row, k);
    if (is_category(column)) {
      const std::string label = value_text(value, column);
      if (const std::optional<double> week = read_week(label); week && part == Part::week_text) return *week;
      const std::optional<Date> named = read_date(label + " 1970");
      const std::optional<double> quarter = read_quarter(part == Part::quarter ? label + "1970" : label);
      const std::optional<double> start = part == Part::month && named ? named->days : quarter;
      if (!start) throw problem("is not a time; name the column of the times with --time");
      if (part == Part::quarter_text) return *start;
      value = 1 + std::round(*start / (part == Part::month ? 30.4 : 91.2));
    }
    if (part == Part::week) {
      const std::optional<double> week = week_start(parts[0], value);
      if (!week || time.size() != 2 || time[0].part != Part::year) throw problem("is not a week of a year");
      return *week;
    }
    if (part > Part::minute) {
      days += value;
      continue;
    }
    const auto place = static_cast<int>(part);
    if (value != std::floor(value) || value < (part < Part::hour ? 1 : 0) || value > kLargest[place])
      throw problem("is out of range for this part of a date; name the column of the times with --time");
    parts[place] = static_cast<int>(value);
  }
  const std::optional<double> day = day_number(parts[0], std::max(parts[2], 3 * parts[1] - 2), parts[3]);
  if (!day)
    throw InvalidArgument(table.place(data.rows[row], data.input_places[0]) +
                          ": the calendar has no such day");
  return days + *day + (60 * parts[4] + parts[5]) / 1440.0;
}

Vector read_times(const Cells& table, const Dataset& data, SeriesTable& out) {
  Column& first = out.time.front().column;
  out.unit = TimeUnit::dates;
  if (out.time.size() == 1 && is_category(first) && read_week(value_text(data.x(0, 0), first)))
    out.time.front().part = Part::week_text;
  if (out.time.size() > 1 || is_category(first))
    return Vector::NullaryExpr(data.x.rows(),
                               [&](Index row) { return assembled_time(table, data, out.time, row); });
  Vector times = data.x.col(0);
  if (is_date(first) || read_as_compact_dates(times, first)) return times;
  if (read_as_compact_weeks(times)) {
    out.time.front().part = Part::week_number;
    return times;
  }
  out.unit = time_name_of(first.name) != nullptr ? time_name_of(first.name)->unit : TimeUnit::unknown;
  return times;
}

void split_series(const Dataset& data, const Vector& times, Index least_times, SeriesTable& out) {
  std::map<std::vector<std::string>, std::vector<Index>> groups;
  std::vector<std::vector<std::string>> order;
  for (Index row = 0; row < times.size(); ++row) {
    std::vector<std::string> labels;
    for (Index k = std::ssize(out.time); k < data.x.cols(); ++k)
      labels.push_back(value_text(data.x(row, k), data.columns.inputs[k]));
    if (!groups.contains(labels)) order.push_back(labels);
    groups[labels].push_back(row);
  }
  std::vector<std::string> short_ones;
  for (const std::vector<std::string>& labels : order) {
    Series series{times(groups[labels]), data.y(groups[labels], 0),
                  fmt::format("{}", fmt::join(labels, ", "))};
    if (order.size() > 1 && std::ssize(std::set(series.times.begin(), series.times.end())) < least_times) {
      short_ones.push_back(series.name);
      continue;
    }
    out.series.push_back(std::move(series));
    out.labels.push_back(labels);
  }
  if (out.series.empty())
    throw InvalidArgument(fmt::format("no series has values at {} distinct times", least_times));
  if (!short_ones.empty())
    out.warnings.push_back(fmt::format("left out {} series with fewer than {} times: {}", short_ones.size(),
                                       least_times, quote(short_ones)));
}

std::vector<std::string> week_cells(Part part, double monday) {
  const std::chrono::sys_days thursday{std::chrono::days(std::lround(monday) + 3)};
  const std::chrono::year year = std::chrono::year_month_day(thursday).year();
  const auto week = (thursday - std::chrono::sys_days(year / 1 / 1)).count() / 7 + 1;
  if (part == Part::week) return {std::to_string(static_cast<int>(year)), std::to_string(week)};
  return {fmt::format("{}{}{:02}", static_cast<int>(year), part == Part::week_text ? "-W" : "", week)};
}

// Whether times end in more than one offset, such as +01:00 and +02:00.
bool changes_its_zone(const Cells& table, const Dataset& data) {
  std::set<std::string> offsets;
  for (const auto row : data.rows) {
    const std::string text(table.cell(row, data.input_places[0]));
    const std::size_t sign = text.find_first_of("+-", text.find(':'));
    if (sign != std::string::npos) offsets.insert(text.substr(sign));
  }
  return offsets.size() > 1;
}

// A table of values alone has its rows' numbers as times.
SeriesTable numbered_series(const Cells& table, const SeriesSelection& selection) {
  const Dataset data = targets_alone(table, {.missing = selection.missing}, ClassRule::never);
  return {
      .series = {{Vector::LinSpaced(data.y.rows(), 1, static_cast<double>(data.y.rows())), data.y.col(0)}},
      .labels = {{}},
      .time = {{{"step"}, Part::whole}},
      .target = table.names()[0],
      .warnings = table.warnings()};
}

}  // namespace

SeriesTable read_series(const Cells& given, const SeriesSelection& selection, Index least_times) {
  require_rows(given);
  const WithMissingCodes table(given, selection.missing);
  const ColumnNames names(table.names(), table.source());
  const std::vector<std::size_t> by = names.choose(selection.by);
  std::vector<std::size_t> time = names.choose(selection.time);
  std::vector<std::size_t> free;
  for (std::size_t j = 0; j < table.columns(); ++j) {
    if (std::ranges::count(by, j) + std::ranges::count(time, j) == 0 && !is_blank_column(table, j))
      free.push_back(j);
  }
  const auto last_values = std::find_if(free.rbegin(), free.rend(), [&](std::size_t j) {
    return kind_of_column(table, j) == CellKind::number &&
           (time_name_of(table.names()[j]) == nullptr || free.size() == 1);
  });
  if (selection.target.empty() && last_values == free.rend())
    throw InvalidArgument(fmt::format("{}: none of {} is plainly a column of values; name it with --target",
                                      table.source(), quote(table.names())));
  const std::size_t target = selection.target.empty() ? *last_values : names.choose(selection.target);
  if (table.columns() == 1 && by.empty() && time.empty()) return numbered_series(given, selection);
  std::erase(free, target);
  if (time.empty()) time = find_time(table, free);
  if (time.empty()) throw InvalidArgument(table.source() + " has no column of times");

  SeriesTable result{.target = table.names()[target]};
  Selection roles{.targets = {result.target}, .drop_missing = true, .missing = selection.missing};
  for (const std::size_t j : time) roles.inputs.push_back(table.names()[j]);
  for (const std::size_t j : by) result.by.push_back(table.names()[j]);
  roles.categorical = result.by;
  roles.inputs.insert(roles.inputs.end(), result.by.begin(), result.by.end());
  const Dataset data = training_data(given, roles);
  result.warnings = data.warnings;
  std::erase_if(free, [&](std::size_t j) {
    return std::ranges::count(time, j) > 0 || kind_of_column(table, j) != CellKind::number ||
           time_name_of(table.names()[j]) != nullptr || (j == 0 && table.has_index());
  });
  if (selection.target.empty() && !free.empty())
    result.warnings.push_back(fmt::format("{}: column {} is forecast; name another with --target",
                                          table.source(), quote(result.target)));
  if (changes_its_zone(table, data))
    result.warnings.emplace_back(
        "the times change their offset from UTC, and are continued in UTC; to keep local days and hours, "
        "leave "
        "the offsets out");
  result.time = time_columns_of(std::span(data.columns.inputs).first(time.size()));
  split_series(data, read_times(table, data, result), least_times, result);
  return result;
}

std::vector<std::string> time_cells(const SeriesTable& table, double time) {
  // A pattern that starts with hours would be a duration, and one without a clock would round to days.
  const auto number = [&](const char* pattern) {
    return std::stoi(date_text(time, std::string(" ") + pattern + " %H:%M"));
  };
  if (const Part last = table.time.back().part; last >= Part::week) return week_cells(last, time);
  std::vector<std::string> cells;
  for (const auto& [column, part] : table.time) {
    constexpr const char* kPatterns[] = {"%Y", "%m", "%m", "%d", "%H", "%M"};
    if (part == Part::quarter_text) {
      cells.push_back(fmt::format("{}Q{}", number("%Y"), (number("%m") + 2) / 3));
    } else if (part > Part::minute) {
      const double start = table.time.size() > 1 ? std::floor(time) : time;
      cells.push_back(value_text(part == Part::whole ? start : time - start, column));
    } else {
      const int value = number(kPatterns[static_cast<int>(part)]);
      cells.push_back(std::to_string(part == Part::quarter ? (value + 2) / 3 : value));
    }
  }
  return cells;
}

}  // namespace krig::detail
