#include "table/date_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "table/text.hpp"

namespace krig::detail {
namespace {

constexpr double seconds_a_day = 86400;
constexpr std::array<std::string_view, 12> month_names{"January",   "February", "March",    "April",
                                                       "May",       "June",     "July",     "August",
                                                       "September", "October",  "November", "December"};

// The first that fits wins, so each comes before those that are a prefix of it.
constexpr std::array<std::string_view, 27> calendar_patterns{
    "%Y-%m-%d",  "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y",  "%m/%d/%Y",
    "%d/%m/%y",  "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y",  "%d-%b-%y",
    "%b %d, %Y", "%b %d %Y", "%Y-%b-%d", "%d/%b/%Y", "%d%b%Y",   "%d. %b %Y", "%d %b %y",
    "%Y-%m",     "%Y/%m",    "%m/%Y",    "%b %Y",    "%b-%Y",    "%Y %b"};

// Reads from the front of a text. A step that fails removes nothing.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}
  bool at_end() const { return rest_.empty(); }

  bool skip(std::string_view word) {
    if (!same_letters(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool digits(std::size_t fewest, std::size_t most, int& value) {
    std::size_t count = 0;
    while (count < rest_.size() && is_digit(rest_[count])) ++count;
    if (count < fewest || count > most) return false;
    value = 0;
    for (const char digit : rest_.substr(0, count)) value = 10 * value + (digit - '0');
    rest_.remove_prefix(count);
    return true;
  }

  double decimals() {
    double value = 0;
    for (double unit = 0.1; !at_end() && is_digit(rest_.front()); unit /= 10) {
      value += unit * (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    return value;
  }

  bool month_name(int& month) {
    for (month = 1; month <= 12; ++month) {
      const std::string_view name = month_names[month - 1];
      if (skip(name) || skip(name.substr(0, month == 9 ? 4 : 3)) || skip(name.substr(0, 3))) return true;
    }
    return false;
  }

 private:
  static bool same_letters(std::string_view a, std::string_view b) {
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c; };
    return std::ranges::equal(a, b, {}, lower, lower);
  }
  std::string_view rest_;
};

std::optional<double> scan_calendar(DateScanner& scanner, std::string_view pattern) {
  int year = 0;
  int month = 1;
  int day = 1;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    bool found = false;
    switch (pattern[i] == '%' ? pattern[++i] : '\0') {
      case 'Y':
        found = scanner.digits(4, 4, year);
        break;
      case 'y':
        found = scanner.digits(2, 2, year);
        year += year < 69 ? 2000 : 1900;
        break;
      case 'm':
        found = scanner.digits(1, 2, month);
        break;
      case 'b':
        found = scanner.month_name(month);
        break;
      case 'd':
        found = scanner.digits(1, 2, day);
        break;
      default:
        found = scanner.skip(pattern.substr(i, 1));
    }
    if (!found) return {};
  }
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return {};
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

// The zone's lead on UTC, in seconds.
std::optional<int> scan_zone(DateScanner& scanner) {
  const bool is_named = scanner.skip("Z") || scanner.skip("UTC") || scanner.skip("GMT");
  const int sign = scanner.skip("+") ? 1 : scanner.skip("-") ? -1 : 0;
  if (sign == 0) return is_named ? std::optional(0) : std::nullopt;
  int hours = 0;
  int minutes = 0;
  if (scanner.digits(4, 4, minutes)) {
    hours = minutes / 100;
    minutes %= 100;
  } else if (!scanner.digits(1, 2, hours) || (scanner.skip(":") && !scanner.digits(2, 2, minutes))) {
    return {};
  }
  return hours < 24 && minutes < 60 ? std::optional(sign * 60 * (60 * hours + minutes)) : std::nullopt;
}

// Adds the rest of the text, a time, to `date`. A time alone may be a duration of many hours.
std::optional<Date> with_time(DateScanner scanner, Date date) {
  const bool is_alone = date.pattern.empty();
  int hours = 0;
  int minutes = 0;
  int seconds = 0;
  double fraction = 0;
  if (!scanner.digits(1, 6, hours) || !scanner.skip(":") || !scanner.digits(2, 2, minutes)) return {};
  date.pattern += "%H:%M";
  if (scanner.skip(":")) {
    if (!scanner.digits(2, 2, seconds)) return {};
    if (scanner.skip(".") || scanner.skip(",")) fraction = scanner.decimals();
    date.pattern += ":%S";
  }
  scanner.skip(" ");
  if (const bool is_afternoon = scanner.skip("PM"); is_afternoon || scanner.skip("AM")) {
    if (hours < 1 || hours > 12) return {};
    hours = hours % 12 + (is_afternoon ? 12 : 0);
    scanner.skip(" ");
  }
  if (minutes > 59 || seconds > 60 || (!is_alone && hours > 24)) return {};
  double total = 3600.0 * hours + 60 * minutes + seconds + fraction;
  if (!scanner.at_end()) {
    const auto lead = scan_zone(scanner);
    if (!lead || !scanner.at_end()) return {};
    total -= *lead;
    date.zone_lead = *lead;
    date.pattern += 'Z';
  }
  date.days = (date.days * seconds_a_day + total) / seconds_a_day;
  return date;
}

}  // namespace

DateOrder order_of(std::string_view pattern) {
  if (pattern.starts_with("%d/%m") || pattern.starts_with("%d-%m")) return DateOrder::day_first;
  if (pattern.starts_with("%m/%d") || pattern.starts_with("%m-%d")) return DateOrder::month_first;
  return DateOrder::unknown;
}

std::optional<Date> read_date(std::string_view text, DateOrder order) {
  if (text.size() < 4 || text.size() > 64) return {};
  for (const std::string_view pattern : calendar_patterns) {
    const DateOrder own = order_of(pattern);
    if (order != DateOrder::unknown && own != DateOrder::unknown && own != order) continue;
    DateScanner scanner(text);
    const auto days = scan_calendar(scanner, pattern);
    if (!days) continue;
    if (scanner.at_end()) return Date{*days, std::string(pattern)};
    for (const char* joint : {"T", " ", ", "}) {
      if (scanner.skip(joint)) return with_time(scanner, {*days, std::string(pattern) + joint});
    }
  }
  return with_time(DateScanner(text), {});
}

std::string date_text(double days, std::string_view pattern) {
  constexpr std::int64_t second = 1'000'000;
  constexpr std::int64_t minute = 60 * second;
  constexpr std::int64_t day = 1440 * minute;
  if (!(std::abs(days) < 4e6)) return fmt::format("{}", days);
  const std::int64_t unit = pattern.find("%S") != std::string_view::npos ? 1
                            : has_clock_time(pattern)                    ? minute
                                                                         : day;
  const double whole = std::floor(days);
  const std::int64_t micros =
      static_cast<std::int64_t>(whole) * day +
      std::llround((days - whole) * static_cast<double>(day) / static_cast<double>(unit)) * unit;
  const std::int64_t day_count = micros / day - (micros % day < 0 ? 1 : 0);
  const std::int64_t clock = has_calendar_date(pattern) || micros < 0 ? micros - day_count * day : micros;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day_count))};
  const int year = static_cast<int>(date.year());
  const auto month = static_cast<unsigned>(date.month());

  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    switch (pattern[i] == '%' && i + 1 < pattern.size() ? pattern[++i] : '\0') {
      case 'Y':
        text += fmt::format("{:04}", year);
        break;
      case 'y':
        text += fmt::format("{:02}", year >= 1969 && year < 2069 ? year % 100 : year);
        break;
      case 'm':
        text += fmt::format("{:02}", month);
        break;
      case 'b':
        text += month_names[month - 1].substr(0, 3);
        break;
      case 'd':
        text += fmt::format("{:02}", static_cast<unsigned>(date.day()));
        break;
      case 'H':
        text += fmt::format("{:02}", clock / (60 * minute));
        break;
      case 'M':
        text += fmt::format("{:02}", clock / minute % 60);
        break;
      case 'S':
        text += fmt::format("{:02}", clock / second % 60);
        if (clock % second != 0) {
          text += fmt::format(".{:06}", clock % second);
          text.erase(text.find_last_not_of('0') + 1);
        }
        break;
      default:
        text += pattern[i];
    }
  }
  return text;
}

}  // namespace krig::detail
