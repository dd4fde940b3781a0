#include "io/plot/svg.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "table/text.hpp"

namespace krig::detail {
namespace {

constexpr double letter_width = 7;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::string escape_xml(std::string_view words) {
  std::string text;
  for (const char c : printable(words)) {
    text += c == '&'   ? "&amp;"
            : c == '<' ? "&lt;"
            : c == '>' ? "&gt;"
            : c == '"' ? "&quot;"
                       : std::string(1, c);
  }
  return text;
}

std::string shorten(std::string_view words, double room) {
  if (text_width(words) <= room) return std::string(words);
  std::size_t end = 0;
  for (double width = letter_width; end < words.size(); ++end) {
    if (starts_character(words[end]) && (width += letter_width) > room) break;
  }
  return std::string(words.substr(0, end)) + "…";
}

}  // namespace

double text_width(std::string_view words) {
  return letter_width * static_cast<double>(std::ranges::count_if(words, starts_character));
}

Svg::Svg(double width, double height, std::string_view title)
    : text_(fmt::format(
          R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" )"
          R"(font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222">)"
          "\n<title>{2}</title>\n",
          width, height, escape_xml(title))) {
  rectangle({0, 0}, {width, height}, R"(fill="#fff")");
}

void Svg::rectangle(Point corner, Point size, std::string_view style) {
  text_ += fmt::format("<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" {}/>\n", corner.x,
                       corner.y, size.x, size.y, style);
}

void Svg::shape(std::string_view element, const std::vector<Point>& points, std::string_view style) {
  text_ += fmt::format("<{} {} points=\"", element, style);
  for (const Point& point : points) text_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  text_ += "\"/>\n";
}

void Svg::polyline(const std::vector<Point>& points, std::string_view style) {
  shape(R"(polyline fill="none" stroke-linejoin="round")", points, style);
}

void Svg::polygon(const std::vector<Point>& points, std::string_view style) {
  shape("polygon", points, style);
}

void Svg::circles(const std::vector<Point>& centres, double radius, std::string_view style) {
  text_ += fmt::format("<g {}>", style);
  for (const Point& centre : centres)
    text_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", centre.x, centre.y, radius);
  text_ += "</g>\n";
}

void Svg::path(std::string_view steps, std::string_view style) {
  text_ += fmt::format("<path {} d=\"{}\"/>\n", style, steps);
}

void Svg::text(Point place, std::string_view words, double room, std::string_view style) {
  text_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", place.x, place.y, style,
                       escape_xml(shorten(words, room)));
}

}  // namespace krig::detail
