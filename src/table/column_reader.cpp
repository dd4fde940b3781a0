#include "table/column_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "table/encoding.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

// A column's dates under one order, up to the first cell that has no such reading.
struct DateReading {
  std::vector<double> days{};
  std::string pattern{};  // The longest, which has the finest unit
  int zone_lead = 0;      // The first that is not 0
  bool some_lack_zone = false;
  std::optional<std::size_t> bad_row{};
  const char* fault = "is not a valid date or time";
};

DateReading read_dates(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                       DateOrder order) {
  DateReading reading;
  for (const std::size_t row : rows) {
    const std::string_view cell = table.cell(row, j);
    if (table.lacks_number(row, j)) {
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
    if (reading.zone_lead == 0) reading.zone_lead = date->zone_lead;
    reading.some_lack_zone |= !date->pattern.ends_with('Z');
    if (date->pattern.size() > reading.pattern.size()) reading.pattern = date->pattern;
  }
  return reading;
}

// A frame's dates are numbers already, and get the pattern in which they would be written.
DateReading typed_dates(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j) {
  DateReading reading;
  for (const std::size_t row : rows) reading.days.push_back(table.value(row, j));
  const bool has_times = std::ranges::any_of(reading.days, [](double day) { return day > std::floor(day); });
  reading.pattern = table.type(j) == CellType::duration     ? "%H:%M:%S"
                    : table.type(j) == CellType::zoned_date ? "%Y-%m-%d %H:%M:%SZ"
                    : has_times                             ? "%Y-%m-%d %H:%M:%S"
                                                            : "%Y-%m-%d";
  return reading;
}

// In the order that is given or that the model remembers, or else in the one that suits every cell.
DateReading spelled_dates(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                          DateOrder order) {
  DateReading reading =
      read_dates(table, rows, j, order == DateOrder::unknown ? DateOrder::day_first : order);
  if (order == DateOrder::unknown && (reading.bad_row || order_of(reading.pattern) != DateOrder::unknown)) {
    DateReading other = read_dates(table, rows, j, DateOrder::month_first);
    for (std::size_t i = 0; !reading.bad_row && !other.bad_row && i < rows.size(); ++i) {
      if (std::abs(reading.days[i] - other.days[i]) > 0) {
        throw table.problem(
            rows[i], j, "is ambiguous: the day or the month may come first; " + table.remedies().date_order);
      }
    }
    if (reading.bad_row && other.days.size() > reading.days.size()) reading = std::move(other);
  }
  if (!reading.bad_row) return reading;
  if (order != DateOrder::unknown && !read_date(table.cell(*reading.bad_row, j), order) &&
      read_date(table.cell(*reading.bad_row, j))) {
    throw table.problem(
        *reading.bad_row, j,
        fmt::format("is not a valid date with the {} first; {}",
                    order == DateOrder::day_first ? "day" : "month", table.remedies().date_order));
  }
  throw table.problem(*reading.bad_row, j, reading.fault);
}

}  // namespace

CellKind kind_of_column(const Cells& table, std::size_t j) {
  const CellType type = table.type(j);
  if (holds_dates(type)) return CellKind::date;
  if (type == CellType::category) return CellKind::text;
  if (type != CellType::unknown && type != CellType::text) return CellKind::number;
  std::size_t numbers = 0;
  std::size_t booleans = 0;
  std::size_t dates = 0;
  std::size_t seen = 0;
  for (std::size_t row = 0; row < table.rows() && seen < 200; ++row) {
    const std::string_view cell = table.cell(row, j);
    if (table.lacks_number(row, j)) continue;
    ++seen;
    if (read_number(type == CellType::text ? cell : without_flag(cell)).is_number()) {
      ++numbers;
    } else if (read_boolean(cell)) {
      ++booleans;
    } else if (read_date(cell)) {
      ++dates;
    }
  }
  if (seen > 0 && booleans == seen) return CellKind::number;
  // A frame that could have held numbers has kept these, such as postcodes, as text.
  if (2 * numbers >= seen) return type == CellType::text ? CellKind::text : CellKind::number;
  return 2 * dates >= seen ? CellKind::date : CellKind::text;
}

std::vector<double> ColumnReader::numbers(std::size_t j) {
  if (!has_values(table_.type(j))) return spelled_numbers(j);
  if (holds_dates(table_.type(j)) && !rows_.empty()) {
    throw InvalidArgument(fmt::format("{}: column {} holds dates, but the model has plain numbers there",
                                      table_.source(), quote(table_.names()[j])));
  }
  std::vector<double> values;
  values.reserve(rows_.size());
  for (const std::size_t row : rows_) {
    values.push_back(table_.value(row, j));
    if (std::isinf(values.back())) throw table_.problem(row, j, "is not a finite number");
  }
  return values;
}

std::vector<double> ColumnReader::spelled_numbers(std::size_t j) {
  std::vector<double> with_point(rows_.size(), std::nan(""));
  std::vector<double> with_comma = with_point;
  DecimalMark mark = table_.options().decimal_mark;
  std::optional<std::size_t> ambiguous_row;
  std::optional<std::size_t> flagged_row;
  std::string proof = "--decimal-mark";
  std::optional<bool> holds_booleans;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (table_.lacks_number(rows_[i], j)) continue;
    const std::string_view cell = table_.cell(rows_[i], j);
    const std::string_view bare = without_flag(cell);
    if (bare.size() < cell.size() && !flagged_row) flagged_row = rows_[i];
    NumberReadings readings = read_number(bare);
    const std::optional<bool> boolean = readings.is_number() ? std::nullopt : read_boolean(cell);
    if (boolean) readings = {*boolean, *boolean};
    if (!holds_booleans) holds_booleans = boolean.has_value();
    if (!readings.is_number() || (boolean && !*holds_booleans))
      throw table_.problem(rows_[i], j, "is not a number");

    if (const DecimalMark own = readings.evidence(); own != DecimalMark::unknown && own != mark) {
      if (mark != DecimalMark::unknown) {
        throw table_.problem(rows_[i], j, fmt::format("needs a decimal {}, unlike {}", name_of(own), proof));
      }
      mark = own;
      proof = fmt::format("{} in row {}", quote(cell), rows_[i] + 1);
    }
    if (!ambiguous_row && readings.is_ambiguous()) ambiguous_row = rows_[i];
    with_point[i] = readings.point.value_or(0);
    with_comma[i] = readings.comma.value_or(0);
    if (std::isinf(with_point[i]) || std::isinf(with_comma[i]))
      throw table_.problem(rows_[i], j, "is not a finite number");
  }
  if (flagged_row)
    warnings_.emplace_back(
        table_.problem(*flagged_row, j, "has a flag, which is ignored here and below").what());
  if (ambiguous_row && table_.options().decimal_mark == DecimalMark::unknown)
    mark = settled_mark(j, *ambiguous_row, mark);
  used_.point |= mark == DecimalMark::point;
  used_.comma |= mark == DecimalMark::comma;
  return mark == DecimalMark::comma ? std::move(with_comma) : std::move(with_point);
}

DecimalMark ColumnReader::mark_used() const {
  return used_.point == used_.comma ? DecimalMark::unknown
         : used_.point              ? DecimalMark::point
                                    : DecimalMark::comma;
}

// For a column with a mark before three digits, as in 1,234, where a wrong guess errs a thousandfold.
DecimalMark ColumnReader::settled_mark(std::size_t j, std::size_t ambiguous_row, DecimalMark of_column) {
  const DecimalMark own = of_column != DecimalMark::unknown ? of_column : mark_of_table(j, ambiguous_row);
  if (own == DecimalMark::unknown && remembered_ == DecimalMark::unknown) {
    throw table_.problem(
        ambiguous_row, j,
        "is ambiguous: the mark may be decimal or for thousands; " + table_.remedies().decimal_mark);
  }
  if (own == DecimalMark::unknown) return remembered_;
  if (own == remembered_ || remembered_ == DecimalMark::unknown) return own;
  // Commas between the fields rule out decimal commas, and what krig writes must read back.
  if (own == DecimalMark::point && table_.delimiter() == ',') return own;
  const bool is_unproved =
      evidence_ && of_column == DecimalMark::unknown && !evidence_->point && !evidence_->comma;
  if (is_unproved && remembered_ == DecimalMark::comma && table_.delimiter() == ';') return remembered_;
  throw table_.problem(
      ambiguous_row, j,
      fmt::format("is ambiguous: this table suggests a decimal {}, but the model's had a {}; {}",
                  name_of(own), name_of(remembered_), table_.remedies().decimal_mark));
}

// What the other columns and the delimiter suggest, if anything.
DecimalMark ColumnReader::mark_of_table(std::size_t j, std::size_t ambiguous_row) {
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
  return DecimalMark::unknown;
}

std::vector<double> ColumnReader::dates(std::size_t j, Column& column) const {
  if (table_.type(j) == CellType::number && !rows_.empty()) {
    throw table_.problem(rows_.front(), j, "is a plain number, but the column must hold dates or times");
  }
  DateOrder order = table_.options().date_order;
  if (order == DateOrder::unknown) order = order_of(date_pattern(column));
  DateReading reading =
      has_values(table_.type(j)) ? typed_dates(table_, rows_, j) : spelled_dates(table_, rows_, j, order);

  if (date_pattern(column).empty()) {
    column.encoding += reading.pattern;
    const int minutes = std::abs(reading.zone_lead) / 60;
    if (minutes > 0)
      column.time_zone =
          fmt::format("{}{:02}:{:02}", reading.zone_lead < 0 ? '-' : '+', minutes / 60, minutes % 60);
  }
  if (rows_.empty()) return {};
  const std::string_view known = date_pattern(column);
  if (has_calendar_date(reading.pattern) != has_calendar_date(known)) {
    throw table_.problem(rows_.front(), j,
                         "is not of the model's kind, which is like " + date_text(sample_day, known));
  }
  const bool has_zone = reading.pattern.ends_with('Z');
  if (has_zone != known.ends_with('Z')) {
    // Reading local times as UTC would shift them by hours, which may not matter to a date alone.
    const bool both_have_times = has_clock_time(reading.pattern) && has_clock_time(known);
    if (both_have_times && !column.time_zone.empty()) {
      throw table_.problem(rows_.front(), j,
                           fmt::format("has no time zone, but the model's times had {}; add each time's zone",
                                       printable(column.time_zone)));
    }
    if (both_have_times && reading.zone_lead != 0)
      throw table_.problem(
          rows_.front(), j,
          "has a time zone, but the model's times had none; give them in the same local time");
    warnings_.push_back(
        fmt::format("column {} has {} time zone, unlike the model's; times without one are taken as UTC",
                    quote(column.name), has_zone ? "a" : "no"));
  } else if (reading.some_lack_zone && (reading.zone_lead != 0 || !column.time_zone.empty())) {
    warnings_.push_back(
        fmt::format("column {} has no time zone in some rows, which are taken as UTC", quote(column.name)));
  }
  return std::move(reading.days);
}

}  // namespace krig::detail
