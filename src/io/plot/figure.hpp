#pragma once

#include <string>
#include <variant>
#include <vector>

#include "io/plot/ticks.hpp"
#include "krig/columns.hpp"

namespace krig::detail {

struct PlotAxis {
  Column column{};  // Its name is the label
  Range range{};
};

// A mean and its band along x. For categories they are drawn as bars.
struct Curve {
  std::vector<double> x{};
  std::vector<double> mean{};
  std::vector<double> lower{};
  std::vector<double> upper{};
};

// Values at the centres of equal cells that fill both axes; x varies fastest, and y rises.
struct Map {
  std::size_t width = 0;
  std::vector<double> values{};
  bool shows_spread = false;   // Picks the colours
  std::vector<double> fade{};  // If any, how far each cell is faded towards white, from 0 to 1
  double x_stretch = 0;        // For equal scales, the length of a unit of x in units of y; 0 fills the panel
};

// The line y = x.
struct Diagonal {};

struct Panel {
  std::string title{};
  PlotAxis x{};
  PlotAxis y{};
  std::variant<Curve, Map, Diagonal> content{};
  // Those outside the axes are left out, and many thousands are thinned evenly.
  std::vector<double> points_x{};
  std::vector<double> points_y{};
  std::vector<double> point_values{};  // If any, they colour the points of a map
  bool joins_points = false;
};

struct Figure {
  std::string title{};
  std::string caption{};
  std::vector<Panel> panels{};
  bool is_stacked = false;  // Wide panels one above another, in place of a grid
};

std::string to_svg(const Figure& figure);

// The least range that holds all the finite values.
Range range_of(const std::vector<double>& values);

}  // namespace krig::detail
