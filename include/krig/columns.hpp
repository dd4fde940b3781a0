#pragma once

#include <string>
#include <vector>

namespace krig {

/// Where an input came from in a table.
struct Column {
  std::string name{};
  /// How its text became numbers; empty for plain numbers. docs/model-format.md lists the others.
  std::string encoding{};

  bool operator==(const Column&) const = default;
};

/// The names of a model's data. They travel with a posterior through updates and files, and
/// the command line matches later tables by them.
struct Columns {
  std::vector<Column> inputs{};  ///< One for each column of x, or none
  std::string target{};
  std::string noise{};  ///< The column of per-row noise, if any

  bool operator==(const Columns&) const = default;
};

}  // namespace krig
