#include "io/table/column_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "io/table/encoding.hpp"
#include "io/table/text.hpp"

namespace krig::detail {
namespace {

// A column's dates under one order, up to the first cell that has no such reading.
struct DateReading {
  std::vector<double> days{};
  std::string pattern{};  // The longest, which has the finest unit
  std::optional<std::size_t> bad_row{};
  const char* fault = "is not a valid date or time";
};

DateReading read_dates(const Table& table, const std::vector<std::size_t>& rows, std::size_t j,
                       DateOrder order) {
  DateReading reading;
  for (const std::size_t row : rows) {
    const std::string_view cell = table.cell(row, j);
    if (is_missing(cell)) {
      reading.days.push_back(std::nan(""));
      continue;
    }
    const auto date = read_date(cell, order);
    if (date && !reading.pattern.empty()) {
      if (has_calendar_date(date->pattern) != has_calendar_date(reading.pattern)) {
        reading.fault = "does not go with the rows above: some are dates and some are times alone";
        reading.bad_row = row;
      } else if (has_clock_time(date->pattern) && has_clock_time(reading.pattern) &&
                 date->pattern.ends_with('Z') != reading.pattern.ends_with('Z')) {
        reading.fault = "does not go with the rows above: give a time zone in all rows or in none";
        reading.bad_row = row;
      }
    }
    if (!date || reading.bad_row) {
      reading.bad_row = row;
      break;
    }
    reading.days.push_back(date->days);
    if (date->pattern.size() > reading.pattern.size()) reading.pattern = date->pattern;
  }
  return reading;
}

// 10.0 is the category 10: pandas writes whole numbers so once a column has had a gap.
std::string category_key(const std::string& text) {
  const std::size_t point = text.find('.');
  const bool has_zero_decimals = point != std::string::npos && read_number(text).point &&
                                 text.find_first_not_of('0', point + 1) == std::string::npos;
  return loose_key(has_zero_decimals ? text.substr(0, point) : text);
}

}  // namespace

CellKind kind_of_column(const Table& table, std::size_t j) {
  std::size_t numbers = 0;
  std::size_t booleans = 0;
  std::size_t dates = 0;
  std::size_t seen = 0;
  for (std::size_t row = 0; row < table.rows() && seen < 200; ++row) {
    const std::string_view cell = table.cell(row, j);
    if (is_missing(cell)) continue;
    ++seen;
    if (read_number(cell).is_number()) {
      ++numbers;
    } else if (read_boolean(cell)) {
      ++booleans;
    } else if (read_date(cell)) {
      ++dates;
    }
  }
  if (booleans == seen || 2 * numbers >= seen) return CellKind::number;
  return 2 * dates >= seen ? CellKind::date : CellKind::text;
}

FileError ColumnReader::problem(std::size_t row, std::size_t j, const std::string& what) const {
  return FileError(fmt::format("{}: {} {}", table_.place(row, j), quote(table_.cell(row, j)), what));
}

std::vector<double> ColumnReader::numbers(std::size_t j) {
  std::vector<double> with_point(rows_.size(), std::nan(""));
  std::vector<double> with_comma = with_point;
  DecimalMark mark = table_.options().decimal_mark;
  std::optional<std::size_t> ambiguous_row;
  std::string proof = "--decimal-mark";
  std::optional<bool> holds_booleans;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const std::string_view cell = table_.cell(rows_[i], j);
    NumberReadings readings = read_number(cell);
    const std::optional<bool> boolean = readings.is_number() ? std::nullopt : read_boolean(cell);
    if (boolean) readings = {*boolean, *boolean};
    if (!readings.is_number() && is_missing(cell)) continue;
    if (!holds_booleans) holds_booleans = boolean.has_value();
    if (!readings.is_number() || (boolean && !*holds_booleans)) throw problem(rows_[i], j, "is not a number");

    if (const DecimalMark own = readings.evidence(); own != DecimalMark::unknown && own != mark) {
      if (mark != DecimalMark::unknown) {
        throw problem(rows_[i], j,
                      fmt::format("needs a decimal {}, unlike {}",
                                  own == DecimalMark::point ? "point" : "comma", proof));
      }
      mark = own;
      proof = fmt::format("{} in row {}", quote(cell), rows_[i] + 1);
    }
    if (!ambiguous_row && readings.is_ambiguous()) ambiguous_row = rows_[i];
    with_point[i] = readings.point.value_or(0);
    with_comma[i] = readings.comma.value_or(0);
    if (std::isinf(with_point[i]) || std::isinf(with_comma[i]))
      throw problem(rows_[i], j, "is not a finite number");
  }
  if (mark == DecimalMark::unknown && ambiguous_row) mark = mark_for(j, *ambiguous_row);
  return mark == DecimalMark::comma ? std::move(with_comma) : std::move(with_point);
}

// For a column whose marks all stand before three digits, as in 1,234.
DecimalMark ColumnReader::mark_for(std::size_t j, std::size_t ambiguous_row) {
  const bool has_point = table_.cell(ambiguous_row, j).find('.') != std::string_view::npos;
  if (has_point && table_.delimiter() == ',' && std::ranges::none_of(rows_, [&](std::size_t row) {
        return table_.cell(row, j).find(',') != std::string_view::npos;
      })) {
    return DecimalMark::point;
  }
  if (!evidence_) {
    evidence_ = Evidence{};
    for (std::size_t row = 0; row < table_.rows(); ++row) {
      for (std::size_t column = 0; column < table_.columns(); ++column) {
        const DecimalMark mark = read_number(table_.cell(row, column)).evidence();
        evidence_->point |= mark == DecimalMark::point;
        evidence_->comma |= mark == DecimalMark::comma;
      }
    }
  }
  if (!evidence_->comma && (has_point || evidence_->point)) return DecimalMark::point;
  if (!has_point && !evidence_->point && (evidence_->comma || table_.delimiter() == ';'))
    return DecimalMark::comma;
  throw problem(ambiguous_row, j,
                "is ambiguous: the mark may be decimal or for thousands; give --decimal-mark point or comma");
}

std::vector<double> ColumnReader::dates(std::size_t j, Column& column) const {
  const DateOrder given = table_.options().date_order;
  const DateOrder known =
      given == DateOrder::unknown && is_date(column) ? order_of(date_pattern(column)) : given;
  const auto read = [&](DateOrder order) { return read_dates(table_, rows_, j, order); };
  const bool month_first = known == DateOrder::month_first;
  DateReading reading = read(month_first ? DateOrder::month_first : DateOrder::day_first);
  const bool is_open = known == DateOrder::unknown && order_of(reading.pattern) != DateOrder::unknown;
  if (given == DateOrder::unknown && (reading.bad_row || is_open)) {
    DateReading other = read(month_first ? DateOrder::day_first : DateOrder::month_first);
    for (std::size_t i = 0; !reading.bad_row && !other.bad_row && i < rows_.size(); ++i) {
      if (std::abs(reading.days[i] - other.days[i]) > 0) {
        throw problem(rows_[i], j,
                      "is ambiguous: the day or the month may come first; give --date-order dmy or mdy");
      }
    }
    if (reading.bad_row && other.days.size() > reading.days.size()) reading = std::move(other);
  }
  if (reading.bad_row) throw problem(*reading.bad_row, j, reading.fault);

  if (!is_date(column)) {
    column.encoding = std::string(date_encoding) + reading.pattern;
  } else if (!reading.pattern.empty() &&
             has_calendar_date(reading.pattern) != has_calendar_date(date_pattern(column))) {
    throw problem(rows_.front(), j,
                  "is not of the model's kind, which is like " + date_text(19753.5, date_pattern(column)));
  }
  return std::move(reading.days);
}

std::vector<double> ColumnReader::categories(std::size_t j, Column& column, bool may_add) const {
  column.encoding = category_encoding;
  std::unordered_map<std::string, double> exact;
  std::unordered_multimap<std::string, double> loose;
  for (std::size_t level = 0; level < column.levels.size(); ++level) {
    exact.emplace(column.levels[level], level);
    loose.emplace(category_key(column.levels[level]), level);
  }
  std::vector<double> codes;
  for (const std::size_t row : rows_) {
    const std::string text = table_.text(row, j);
    if (!exact.contains(text)) {
      const std::string key = category_key(text);
      if (is_missing(text, false)) {
        exact.emplace(text, std::nan(""));
      } else if (loose.count(key) == 1) {
        exact.emplace(text, loose.find(key)->second);
      } else if (may_add) {
        exact.emplace(text, column.levels.size());
        column.levels.push_back(text);
      } else {
        throw problem(row, j, "is not among the model's categories: " + quote(column.levels));
      }
    }
    codes.push_back(exact.at(text));
  }
  return codes;
}

}  // namespace krig::detail
