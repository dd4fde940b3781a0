#include "table/categories.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace krig::detail {
namespace {

// 10.0 is the category 10: pandas writes whole numbers so once a column has had a gap.
std::string without_zero_decimals(const std::string& label) {
  const std::size_t point = label.find('.');
  const bool has_zero_decimals = point != std::string::npos && read_number(label).point &&
                                 label.find_first_not_of('0', point + 1) == std::string::npos;
  return has_zero_decimals ? label.substr(0, point) : label;
}

// Separators count, so well 11_2 is not well 1_12.
std::string category_key(const std::string& label) { return words_key(without_zero_decimals(label)); }

// Finds the level that a label spells in another way.
class OtherSpellings {
 public:
  explicit OtherSpellings(const std::vector<std::string>& levels) : levels_(levels) {
    for (std::size_t level = 0; level < levels.size(); ++level) {
      const auto [twin, is_new] = by_key_.emplace(category_key(levels[level]), level);
      spelling_matters_ |= !is_new && !is_same_number(levels[level], twin->second);
      by_number_.emplace(without_zero_decimals(levels[level]), level);
    }
  }

  std::optional<std::size_t> find(const std::string& label) const {
    if (const auto same = by_number_.find(without_zero_decimals(label)); same != by_number_.end())
      return same->second;
    const auto like = by_key_.find(category_key(label));
    return spelling_matters_ || like == by_key_.end() ? std::nullopt : std::optional(like->second);
  }
  bool is_same_number(const std::string& label, std::size_t level) const {
    return without_zero_decimals(label) == without_zero_decimals(levels_[level]);
  }

 private:
  const std::vector<std::string>& levels_;
  std::unordered_map<std::string, std::size_t> by_number_;
  std::unordered_map<std::string, std::size_t> by_key_;
  bool spelling_matters_ = false;  // Among AA and Aa, aa is a third category
};

void warn_of_near_twins(const std::string& name, const std::vector<std::string>& levels,
                        std::vector<std::string>& warnings) {
  std::unordered_map<std::string, std::string> seen;
  for (const std::string& level : levels) {
    const auto [twin, is_new] = seen.emplace(loose_key(without_zero_decimals(level)), level);
    if (is_new) continue;
    warnings.push_back(fmt::format("column {}: {} and {} are taken as different categories", quote(name),
                                   quote(twin->second), quote(level)));
    return;
  }
}

}  // namespace

std::optional<std::vector<double>> numbers_of_levels(const std::vector<std::string>& levels) {
  std::vector<double> numbers;
  for (const std::string& level : levels) {
    const std::optional<double> number = read_number(level).point;
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::vector<std::string> levels_of(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                                   std::vector<std::string>& warnings) {
  std::vector<std::string> levels;
  std::unordered_set<std::string> seen;
  for (const std::size_t row : rows) {
    if (const auto [label, is_new] = seen.insert(table.text(row, j)); is_new) levels.push_back(*label);
  }
  if (const auto numbers = numbers_of_levels(levels)) {
    std::vector<std::pair<double, std::string>> ordered;
    for (std::size_t level = 0; level < levels.size(); ++level)
      ordered.emplace_back((*numbers)[level], levels[level]);
    std::ranges::sort(ordered);
    for (std::size_t level = 0; level < levels.size(); ++level) levels[level] = ordered[level].second;
  }
  warn_of_near_twins(table.names()[j], levels, warnings);
  return levels;
}

std::vector<double> category_codes(const Cells& table, const std::vector<std::size_t>& rows, std::size_t j,
                                   Column& column, NewLevels new_levels, std::vector<std::string>& warnings) {
  std::unordered_map<std::string, std::size_t> code_of;
  for (std::size_t level = 0; level < column.levels.size(); ++level)
    code_of.emplace(column.levels[level], level);
  std::optional<OtherSpellings> others;  // Made on first need, so that one row costs little
  std::vector<std::string> respelled;
  std::vector<std::string> added;

  std::vector<double> codes;
  codes.reserve(rows.size());
  for (const std::size_t row : rows) {
    const auto [entry, is_new] = code_of.try_emplace(table.text(row, j));
    auto& [label, code] = *entry;
    if (is_new) {
      if (!others) others.emplace(column.levels);
      if (const auto level = others->find(label)) {
        code = *level;
        if (!others->is_same_number(label, code)) respelled.push_back(label);
      } else if (new_levels == NewLevels::add) {
        code = column.levels.size() + added.size();
        added.push_back(label);
      } else {
        throw table.problem(row, j, "is not among the model's categories: " + quote(column.levels));
      }
    }
    codes.push_back(static_cast<double>(code));
  }
  if (!respelled.empty()) {
    warnings.push_back(
        fmt::format("column {}: {} is taken as the model's category {}{}", quote(column.name),
                    quote(respelled.front()), quote(column.levels[code_of.at(respelled.front())]),
                    respelled.size() > 1 ? fmt::format(", and {} more likewise", respelled.size() - 1) : ""));
  }
  if (!added.empty())
    warnings.push_back("column " + quote(column.name) + " has new categories: " + quote(added));
  column.levels.insert(column.levels.end(), added.begin(), added.end());
  return codes;
}

}  // namespace krig::detail
