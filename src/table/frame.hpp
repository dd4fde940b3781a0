#pragma once

#include <string>
#include <vector>

#include "krig/matrix.hpp"
#include "table/cells.hpp"

namespace krig::detail {

struct FrameColumn {
  std::string name{};
  CellType type = CellType::unknown;  // Unknown: the column is not needed, and has only its name
  Vector values{};                    // For text, places in `labels`. NaN is missing
  std::vector<std::string> labels{};
};

// A table in memory, such as a pandas DataFrame. Its rows count from 0.
class KRIG_API Frame final : public Cells {
 public:
  // Throws InvalidArgument unless the columns are equally long.
  Frame(std::string source, std::vector<FrameColumn> columns);

  std::size_t rows() const override { return rows_; }
  CellType type(std::size_t column) const override { return columns_[column].type; }
  double value(std::size_t row, std::size_t column) const override;
  std::string_view cell(std::size_t row, std::size_t column) const override;
  std::string text(std::size_t row, std::size_t column) const override;
  bool lacks_number(std::size_t row, std::size_t column) const override;
  bool lacks_label(std::size_t row, std::size_t column) const override;
  std::string place(std::size_t row, std::size_t column) const override;
  Remedies remedies() const override;

 private:
  std::vector<FrameColumn> columns_;
  std::size_t rows_ = 0;
};

}  // namespace krig::detail
