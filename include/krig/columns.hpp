#pragma once

#include <string>
#include <vector>

namespace krig {

/// An input as it stands in a table.
struct Column {
  std::string name{};
  /// How its text became numbers: empty for plain numbers; "category" for a place in `levels`; or
  /// "date:" and a pattern such as "%d/%m/%Y %H:%M" for days since 1970-01-01.
  std::string encoding{};
  std::vector<std::string> levels{};  ///< The text of category 0, 1, 2, ...
  std::string time_zone{};  ///< For times given with a zone other than UTC, the first one's, such as "-05:00"

  bool operator==(const Column&) const = default;
};

/// The names of a model's data. They travel with a posterior through updates and files, and
/// the command line matches later tables by them.
struct Columns {
  std::vector<Column> inputs{};        ///< One for each column of x, or none
  std::vector<std::string> targets{};  ///< One for each output, or none
  std::string noise{};                 ///< The column of per-row noise, if any
  /// All names of the training table, in order, by which a later table without a header is read.
  /// If empty: the inputs, then the targets.
  std::vector<std::string> header{};
  std::string decimal_mark{};          ///< "point" or "comma", if the training table's numbers showed one
  std::vector<std::string> missing{};  ///< Codes for a missing value, such as "-9999"
  bool noise_is_deviation = false;     ///< Whether the noise column holds standard deviations
  std::vector<std::string> classes{};  ///< The text of labels 0, 1, ..., if a table had them

  bool operator==(const Columns&) const = default;
};

}  // namespace krig
