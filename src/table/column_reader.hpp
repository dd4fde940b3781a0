#pragma once

#include <optional>
#include <string>
#include <vector>

#include "krig/columns.hpp"
#include "table/cells.hpp"

namespace krig::detail {

enum class CellKind { number, date, text };

// Reads the numbers and the dates of a table, over the given rows. A missing cell becomes NaN.
// Anything else that is not a finite value of its column is an InvalidArgument with its place.
class ColumnReader {
 public:
  // `remembered` is the mark of the table that a model learned from.
  ColumnReader(const Cells& table, const std::vector<std::size_t>& rows, std::vector<std::string>& warnings,
               DecimalMark remembered = DecimalMark::unknown)
      : table_(table), rows_(rows), warnings_(warnings), remembered_(remembered) {}

  std::vector<double> numbers(std::size_t j);
  // Follows the pattern of `column`, or sets it if it has none.
  std::vector<double> dates(std::size_t j, Column& column) const;
  // The mark by which the numbers so far were read, if they had one and only one.
  DecimalMark mark_used() const;

 private:
  std::vector<double> spelled_numbers(std::size_t j);
  DecimalMark settled_mark(std::size_t j, std::size_t ambiguous_row, DecimalMark of_column);
  DecimalMark mark_of_table(std::size_t j, std::size_t ambiguous_row);

  struct Evidence {
    bool point = false;
    bool comma = false;
  };
  const Cells& table_;
  const std::vector<std::size_t>& rows_;
  std::vector<std::string>& warnings_;
  DecimalMark remembered_;
  Evidence used_;
  std::optional<Evidence> evidence_;  // From the whole table, gathered on first need
};

// What most of the first cells of a column hold.
CellKind kind_of_column(const Cells& table, std::size_t j);

}  // namespace krig::detail
