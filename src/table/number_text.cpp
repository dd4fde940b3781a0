#include "table/number_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "table/text.hpp"

namespace krig::detail {
namespace {

std::optional<double> whole_text_as_number(std::string_view text) {
  double value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem == std::errc::invalid_argument || end != text.data() + text.size()) return {};
  // strtod tells overflow from underflow.
  if (problem == std::errc::result_out_of_range) return std::strtod(std::string(text).c_str(), nullptr);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

// Whether the part before the decimal mark has its separators where thousands, or lakhs, put them.
bool is_grouped(std::string_view whole, char separator) {
  std::size_t at = whole.find(separator);
  if (at == 0 || at > 3 || whole.front() == '0') return false;
  while (true) {
    const std::size_t next = whole.find(separator, at + 1);
    if (next == std::string_view::npos) return whole.size() - at == 4;
    if (next - at != 4 && (next - at != 3 || separator != ',')) return false;
    at = next;
  }
}

// For a text without a sign.
std::optional<double> read_with_mark(std::string text, char mark, char other_mark) {
  const std::size_t end = std::min(text.find(mark), text.size());
  const std::size_t group = text.find_first_of(std::string{other_mark, ' ', '\''});
  if (group < end) {
    const char separator = text[group];
    if (!is_grouped(std::string_view(text).substr(0, end), separator) ||
        text.find(separator, end) != std::string::npos || text.find_first_of("eE") != std::string::npos) {
      return {};
    }
    std::erase(text, separator);
  }
  if (text.find(other_mark) != std::string::npos) return {};
  std::ranges::replace(text, mark, '.');
  return whole_text_as_number(text);
}

// Removes the sign, whether it stands in front, behind or as brackets, and returns it.
double take_sign(std::string_view& text) {
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    return -1;
  }
  if (text.starts_with('-') || text.starts_with('+')) {
    const double sign = text.front() == '-' ? -1 : 1;
    text.remove_prefix(1);
    return sign;
  }
  if (!text.ends_with('-')) return 1;
  text.remove_suffix(1);
  return -1;
}

}  // namespace

NumberReadings read_number(std::string_view text) {
  if (const auto plain = whole_text_as_number(text)) {
    const std::size_t point = text.find('.');
    if (point == std::string_view::npos) return {plain, plain};
    if (text.size() - point != 4) return {plain, {}};
  }
  if (text.size() > 1024) return {};
  const std::string plain_text = to_plain_forms(text);
  std::string_view rest = plain_text;
  const double sign = take_sign(rest);
  if (rest.empty() || rest.front() == '-') return {};

  std::string digits(rest);
  // Fortran writes 1.5D+03.
  const std::size_t d = digits.find_first_of("dD");
  if (d != std::string::npos && (digits[d + 1] == '+' || digits[d + 1] == '-')) digits[d] = 'e';
  NumberReadings readings{read_with_mark(digits, '.', ','), read_with_mark(digits, ',', '.')};
  if (readings.point) *readings.point *= sign;
  if (readings.comma) *readings.comma *= sign;
  return readings;
}

std::string_view without_flag(std::string_view text) {
  const std::size_t last = text.find_last_not_of("*#$");
  return last != std::string_view::npos && is_digit(text[last]) ? text.substr(0, last + 1) : text;
}

std::optional<bool> read_boolean(std::string_view text) {
  if (text.size() > 5) return {};
  const std::string key = loose_key(text);
  if (key == "true" || key == "yes") return true;
  if (key == "false" || key == "no") return false;
  return {};
}

bool is_missing(std::string_view text, bool among_numbers) {
  if (text.empty()) return true;
  if (is_digit(text.back())) return false;
  const bool is_run =
      (text[0] == '*' || text[0] == '-') && text.find_first_not_of(text[0]) == std::string_view::npos;
  if (is_run) return among_numbers;
  if (text.size() > 8) return false;
  constexpr std::array always{"na",   "n/a",     "n.a",     "nan",    "-nan",  "nat",   "null",  "<na>",
                              "#n/a", "#div/0!", "#value!", "#null!", "#num!", "#ref!", "#name?"};
  constexpr std::array for_numbers{"none", "missing", "?", "-", "--", "."};
  // "Na" is sodium.
  if (text == "Na") return among_numbers;
  const std::string key = loose_key(text);
  const auto is_key = [&](const char* word) { return key == word; };
  return std::ranges::any_of(always, is_key) || (among_numbers && std::ranges::any_of(for_numbers, is_key));
}

std::string number_text(double number) { return fmt::format("{}", number); }

}  // namespace krig::detail
