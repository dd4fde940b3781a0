#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "krig/export.hpp"

namespace krig::detail {

// Finds columns by name: exactly, or else whatever the case and spacing.
class KRIG_API ColumnNames {
 public:
  // `source` says in messages whose names they are. `wanted` holds all of a model's names. Those that
  // differ only in case or spacing, as T and t do, must be spelled exactly, or one column would serve both.
  ColumnNames(std::vector<std::string> names, std::string source,
              const std::vector<std::string>& wanted = {});

  // Throws InvalidArgument if two columns have the name.
  std::optional<std::size_t> find(const std::string& name) const;
  // Throws InvalidArgument, listing the names, if there is none.
  std::size_t require(const std::string& name) const;
  // As require, but a number from 1 that is no name is a place.
  std::size_t choose(const std::string& name_or_place) const;
  // Each entry is one such, or several with commas between them.
  std::vector<std::size_t> choose(const std::vector<std::string>& lists) const;

 private:
  std::vector<std::string> names_;
  std::string source_;
  std::unordered_map<std::string, std::vector<std::size_t>> exact_;
  std::unordered_map<std::string, std::vector<std::size_t>> loose_;
};

}  // namespace krig::detail
