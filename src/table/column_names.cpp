#include "table/column_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "krig/errors.hpp"
#include "table/text.hpp"

namespace krig::detail {

ColumnNames::ColumnNames(std::vector<std::string> names, std::string source,
                         const std::vector<std::string>& wanted)
    : names_(std::move(names)), source_(std::move(source)) {
  for (std::size_t j = 0; j < names_.size(); ++j) {
    exact_[names_[j]].push_back(j);
    loose_[loose_key(names_[j])].push_back(j);
  }
  std::unordered_map<std::string, std::string> first_spelling;
  for (const std::string& name : wanted) {
    const auto first = first_spelling.emplace(loose_key(name), name).first;
    if (first->second != name) loose_.erase(first->first);
  }
}

std::optional<std::size_t> ColumnNames::find(const std::string& name) const {
  auto found = exact_.find(name);
  if (found == exact_.end()) {
    found = loose_.find(loose_key(name));
    if (found == loose_.end()) return {};
  }
  const std::vector<std::size_t>& places = found->second;
  if (places.size() > 1) {
    throw InvalidArgument(fmt::format("{}: columns {} and {} have the same name, {}; rename one", source_,
                                      places[0] + 1, places[1] + 1, quote(name)));
  }
  return places.front();
}

std::size_t ColumnNames::require(const std::string& name) const {
  if (const auto place = find(name)) return *place;
  throw InvalidArgument(fmt::format("{} has no column {}; it has {}", source_, quote(name), quote(names_)));
}

std::size_t ColumnNames::choose(const std::string& name_or_place) const {
  std::size_t place = 0;
  const char* end = name_or_place.data() + name_or_place.size();
  const bool is_place =
      std::from_chars(name_or_place.data(), end, place).ptr == end && place >= 1 && place <= names_.size();
  return is_place && !find(name_or_place) ? place - 1 : require(name_or_place);
}

std::vector<std::size_t> ColumnNames::choose(const std::vector<std::string>& lists) const {
  std::vector<std::size_t> places;
  for (const std::string& list : lists) {
    if (const auto place = find(list)) {
      places.push_back(*place);
      continue;
    }
    for (std::size_t start = 0; start <= list.size();) {
      const std::size_t end = std::min(list.find(',', start), list.size());
      places.push_back(choose(std::string(trim(std::string_view(list).substr(start, end - start)))));
      start = end + 1;
    }
  }
  return places;
}

}  // namespace krig::detail
