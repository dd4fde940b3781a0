#include "table/missing_codes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace krig::detail {
namespace {

// A code that was stored in float32 has lost digits.
bool is_same_code(double value, double code) {
  return value == code || value == static_cast<float>(code) ||
         (std::abs(code) >= 1e20 && std::abs(value / code - 1) < 1e-6);
}

// Nines, a number too large to be a measurement, or a limit of 16 bits.
bool looks_like_code(double value) {
  const double size = std::abs(value);
  if (size >= 1e20) return true;
  if (!(size >= 9)) return false;
  constexpr std::array usual{-999.25, -32768.0, -32767.0, 32767.0, 65535.0, -8888.0, -7777.0, -888.0, -777.0};
  if (std::ranges::count(usual, value) > 0) return true;
  const double shortfall = std::pow(10, std::floor(std::log10(size)) + 1) - size;
  const bool is_nines = std::ranges::any_of(std::array{1.0, 0.1, 0.01, 0.001, 0.0001}, [&](double unit) {
    return std::abs(shortfall - unit) <= std::min(1e-7 * size, 0.1 * unit);
  });
  return is_nines && (value < 0 || size >= 99);
}

}  // namespace

WithMissingCodes::WithMissingCodes(const Cells& table, const std::vector<std::string>& codes)
    : Cells(table), table_(table), texts_(codes) {
  for (const std::string& code : codes) {
    if (const std::optional<double> number = read_number(code).point) numbers_.push_back(*number);
  }
}

bool WithMissingCodes::is_code(std::size_t row, std::size_t column) const {
  if (texts_.empty() || holds_dates(type(column))) return false;
  const auto matches = [&](std::optional<double> number) {
    return number && std::ranges::any_of(numbers_, [&](double code) { return is_same_code(*number, code); });
  };
  if (has_values(type(column))) return matches(table_.value(row, column));
  const NumberReadings readings = read_number(without_flag(cell(row, column)));
  const bool has_decimal_commas = options().decimal_mark == DecimalMark::comma || delimiter() == ';';
  return std::ranges::count(texts_, cell(row, column)) > 0 ||
         matches(readings.comma && (has_decimal_commas || !readings.point) ? readings.comma : readings.point);
}

void warn_of_likely_codes(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                          const std::vector<double>& values,
                          const std::function<std::vector<double>()>& known,
                          std::vector<std::string>& warnings) {
  // Many different ones are measurements on a huge scale.
  constexpr std::size_t most_codes = 4;
  constexpr std::size_t least_other_rows = 3;
  std::map<double, std::size_t> first_rows;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (looks_like_code(values[i])) first_rows.try_emplace(values[i], rows[i]);
  }
  if (first_rows.empty()) return;
  std::vector<double> others = known();
  others.insert(others.end(), values.begin(), values.end());
  std::erase_if(others, [](double value) { return std::isnan(value) || looks_like_code(value); });
  if (others.size() < least_other_rows) return;
  const double low = std::ranges::min(others);
  const double high = std::ranges::max(others);
  std::erase_if(first_rows, [&](const auto& entry) {
    const double value = entry.first;
    const bool is_far =
        std::max(low - value, value - high) > (std::abs(value) >= 1e20 ? 1e6 : 1) * (high - low);
    const bool is_well_below = value < 0 && low >= (value <= -99 && value > -1e20 ? 0.75 * value : 0);
    return !is_far && !is_well_below;
  });
  if (first_rows.size() > most_codes) return;
  for (const auto& [value, row] : first_rows) {
    const std::string code =
        table.text(row, j).find(',') == std::string::npos ? table.text(row, j) : number_text(value);
    warnings.emplace_back(
        table
            .problem(row, j,
                     "looks like a code for a missing value, but is taken as a number; if it is one, " +
                         fmt::format(fmt::runtime(table.remedies().missing_code), printable(code)))
            .what());
  }
}

}  // namespace krig::detail
