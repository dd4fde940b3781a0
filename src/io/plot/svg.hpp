#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krig::detail {

// In pixels, from the top left.
struct Point {
  double x = 0;
  double y = 0;
};

// Writes the elements of one picture in order. `style` holds SVG attributes.
class Svg {
 public:
  Svg(double width, double height, std::string_view title);

  void rectangle(Point corner, Point size, std::string_view style);
  void polyline(const std::vector<Point>& points, std::string_view style);
  void polygon(const std::vector<Point>& points, std::string_view style);
  void circles(const std::vector<Point>& centres, double radius, std::string_view style);
  void path(std::string_view steps, std::string_view style);
  // Escapes the words, and shortens them to about `room` pixels.
  void text(Point place, std::string_view words, double room, std::string_view style = "");

  std::string finish() const { return text_ + "</svg>\n"; }

 private:
  void shape(std::string_view element, const std::vector<Point>& points, std::string_view style);
  std::string text_;
};

// An estimate, in pixels.
double text_width(std::string_view words);

}  // namespace krig::detail
