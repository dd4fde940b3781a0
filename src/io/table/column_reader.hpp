#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/table/table.hpp"
#include "krig/columns.hpp"
#include "krig/errors.hpp"

namespace krig::detail {

enum class CellKind { number, date, text };

// Turns the columns of a table into numbers, over the given rows. A missing cell becomes NaN.
// Anything else that is not a finite value of its column is a FileError with its place.
class ColumnReader {
 public:
  ColumnReader(const Table& table, const std::vector<std::size_t>& rows) : table_(table), rows_(rows) {}

  std::vector<double> numbers(std::size_t j);
  // Sets the encoding of `column`, or follows the one it has.
  std::vector<double> dates(std::size_t j, Column& column) const;
  // An unknown level is added to `column` if `may_add`, and is otherwise an error.
  std::vector<double> categories(std::size_t j, Column& column, bool may_add) const;

 private:
  DecimalMark mark_for(std::size_t j, std::size_t ambiguous_row);
  FileError problem(std::size_t row, std::size_t j, const std::string& what) const;

  struct Evidence {
    bool point = false;
    bool comma = false;
  };
  const Table& table_;
  const std::vector<std::size_t>& rows_;
  std::optional<Evidence> evidence_;  // From the whole table, gathered on first need
};

// What most of the first cells of a column hold.
CellKind kind_of_column(const Table& table, std::size_t j);

}  // namespace krig::detail
