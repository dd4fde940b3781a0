#include "io/plot/figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/plot/svg.hpp"
#include "table/encoding.hpp"

namespace krig::detail {
namespace {

constexpr std::string_view mean_style = R"(stroke="#1660a8" stroke-width="1.4")";
constexpr std::string_view band_style = R"(fill="#9cc3e8" fill-opacity="0.75")";
constexpr std::string_view frame_style = R"(fill="none" stroke="#777")";
constexpr std::string_view centred = R"(text-anchor="middle")";
constexpr std::size_t most_points = 4000;
constexpr int shades = 48;

// Evenly spaced colours of the viridis and magma scales.
using Palette = std::array<std::array<double, 3>, 5>;
constexpr Palette viridis{{{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}}};
constexpr Palette magma{{{0, 0, 4}, {81, 18, 124}, {183, 55, 121}, {252, 137, 97}, {252, 253, 191}}};

std::string shade_style(const Palette& palette, int shade) {
  const double place = 4 * (shade + 0.5) / shades;
  const auto i = static_cast<std::size_t>(place);
  const auto channel = [&](int c) {
    return std::lround(std::lerp(palette[i][c], palette[i + 1][c], place - std::floor(place)));
  };
  return fmt::format(R"(fill="#{:02x}{:02x}{:02x}")", channel(0), channel(1), channel(2));
}

int level_of(double fraction, int levels) {
  return fraction > 0 ? static_cast<int>(std::min(fraction * levels, levels - 1.0)) : 0;
}

// One path for each level, of the runs of cells that have it.
std::vector<std::string> paths_by_level(const std::vector<double>& values, std::size_t width, Range range,
                                        int levels) {
  const auto level_at = [&](std::size_t i) { return level_of(range.fraction(values[i]), levels); };
  std::vector<std::string> paths(levels);
  for (std::size_t start = 0, end = 1; start < values.size(); start = end++) {
    while (end % width != 0 && level_at(end) == level_at(start)) ++end;
    paths[level_at(start)] += fmt::format("M{0} {1}h{2}v1h-{2}z", start % width, start / width, end - start);
  }
  return paths;
}

double widest_label(const std::vector<Tick>& ticks) {
  double width = 0;
  for (const Tick& tick : ticks) width = std::max(width, text_width(tick.label));
  return width;
}

// Draws one panel into its cell of the figure.
class PanelPainter {
 public:
  PanelPainter(Svg& svg, const Panel& panel, Point corner, Point cell) : svg_(svg), panel_(panel) {
    y_ticks_ = make_ticks(panel.y.range, panel.y.column, static_cast<int>(cell.y / 36));
    label_room_ = std::clamp(widest_label(y_ticks_), 28.0, 112.0);
    const double left = 36 + label_room_;
    const double right = std::holds_alternative<Map>(panel.content) ? 96 : 24;
    corner_ = {corner.x + left, corner.y + (panel.title.empty() ? 8 : 26)};
    size_ = {cell.x - left - right, corner.y + cell.y - 48 - corner_.y};
    if (const Map* map = std::get_if<Map>(&panel.content); map != nullptr && map->x_stretch > 0) {
      const double shape = map->x_stretch * (panel.x.range.high - panel.x.range.low) /
                           (panel.y.range.high - panel.y.range.low);
      size_ = {std::min(size_.x, shape * size_.y), std::min(size_.y, size_.x / shape)};
      y_ticks_ = make_ticks(panel.y.range, panel.y.column, std::max(static_cast<int>(size_.y / 32), 3));
    }
    title_room_ = cell.x - left;
  }

  void paint() {
    draw_axes();
    if (std::holds_alternative<Curve>(panel_.content)) draw_band(std::get<Curve>(panel_.content));
    if (std::holds_alternative<Map>(panel_.content)) draw_map(std::get<Map>(panel_.content));
    draw_points();
    if (std::holds_alternative<Curve>(panel_.content)) draw_mean(std::get<Curve>(panel_.content));
    if (std::holds_alternative<Diagonal>(panel_.content)) {
      const Range range = panel_.x.range;
      svg_.polyline({pixel(range.low, range.low), pixel(range.high, range.high)}, mean_style);
    }
    svg_.rectangle(corner_, size_, frame_style);
  }

 private:
  // Values beyond the axes, and NaN, are held at the frame.
  Point pixel(double x, double y) const {
    const auto held = [](double fraction) { return fraction > 0 ? std::min(fraction, 1.0) : 0; };
    return {corner_.x + size_.x * held(panel_.x.range.fraction(x)),
            bottom() - size_.y * held(panel_.y.range.fraction(y))};
  }
  double bottom() const { return corner_.y + size_.y; }

  void draw_axes() {
    constexpr std::string_view grid_style = R"(stroke="#e6e6e6")";
    std::vector<Tick> x_ticks;
    for (int most = std::max(static_cast<int>(size_.x / 36), 3); most > 2; --most) {
      x_ticks = make_ticks(panel_.x.range, panel_.x.column, most);
      const double label_width =
          is_category(panel_.x.column) ? std::min(widest_label(x_ticks), 30.0) : widest_label(x_ticks) + 20;
      if (label_width * static_cast<double>(x_ticks.size()) <= size_.x) break;
    }
    for (const Tick& tick : x_ticks) {
      const double x = pixel(tick.value, 0).x;
      svg_.polyline({{x, corner_.y}, {x, bottom() + 4}}, grid_style);
      svg_.text({x, bottom() + 17}, tick.label,
                is_category(panel_.x.column) ? size_.x / static_cast<double>(x_ticks.size()) : size_.x,
                centred);
    }
    for (const Tick& tick : y_ticks_) {
      const double y = pixel(0, tick.value).y;
      svg_.polyline({{corner_.x - 4, y}, {corner_.x + size_.x, y}}, grid_style);
      svg_.text({corner_.x - 7, y + 4}, tick.label, label_room_, R"(text-anchor="end")");
    }
    const Point middle{corner_.x + size_.x / 2, corner_.y + size_.y / 2};
    svg_.text({middle.x, bottom() + 36}, panel_.x.column.name, size_.x, centred);
    const Point side{corner_.x - label_room_ - 16, middle.y};
    svg_.text(side, panel_.y.column.name, size_.y,
              fmt::format(R"x({} transform="rotate(-90 {:.1f} {:.1f})")x", centred, side.x, side.y));
    if (!panel_.title.empty())
      svg_.text({corner_.x, corner_.y - 8}, panel_.title, title_room_, R"(font-weight="bold")");
  }

  void draw_band(const Curve& curve) {
    std::vector<Point> outline;
    for (std::size_t i = 0; i < curve.x.size(); ++i) {
      if (is_category(panel_.x.column)) {
        const Point from = pixel(curve.x[i] - 0.3, curve.upper[i]);
        const Point to = pixel(curve.x[i] + 0.3, curve.lower[i]);
        svg_.rectangle(from, {to.x - from.x, to.y - from.y}, band_style);
      } else {
        outline.push_back(pixel(curve.x[i], curve.upper[i]));
      }
    }
    for (std::size_t i = outline.size(); i-- > 0;) outline.push_back(pixel(curve.x[i], curve.lower[i]));
    if (!outline.empty()) svg_.polygon(outline, band_style);
  }

  void draw_mean(const Curve& curve) {
    std::vector<Point> line;
    for (std::size_t i = 0; i < curve.x.size(); ++i) {
      if (is_category(panel_.x.column)) {
        svg_.polyline({pixel(curve.x[i] - 0.3, curve.mean[i]), pixel(curve.x[i] + 0.3, curve.mean[i])},
                      mean_style);
      } else {
        line.push_back(pixel(curve.x[i], curve.mean[i]));
      }
    }
    if (!line.empty()) svg_.polyline(line, mean_style);
  }

  // The map and its points share one scale.
  Range colour_range(const Map& map) const {
    std::vector<double> all = map.values;
    all.insert(all.end(), panel_.point_values.begin(), panel_.point_values.end());
    return range_of(all).padded(0);
  }

  void draw_map(const Map& map) {
    const std::string crisp = R"( shape-rendering="crispEdges")";
    const Range range = colour_range(map);
    const std::vector<std::string> paths = paths_by_level(map.values, map.width, range, shades);
    const std::size_t height = map.values.size() / map.width;
    const std::string placement =
        crisp + fmt::format(R"x( transform="translate({:.1f} {:.1f}) scale({:.5f} {:.5f})")x", corner_.x,
                            bottom(), size_.x / static_cast<double>(map.width),
                            -size_.y / static_cast<double>(height));
    const Palette& palette = map.shows_spread ? magma : viridis;
    const double bar = corner_.x + size_.x + 12;
    for (int shade = 0; shade < shades; ++shade) {
      if (!paths[shade].empty()) svg_.path(paths[shade], shade_style(palette, shade) + placement);
      svg_.rectangle({bar, bottom() - size_.y * (shade + 1) / shades}, {14, size_.y / shades + 0.3},
                     shade_style(palette, shade) + crisp);
    }
    constexpr int fades = 16;
    const std::vector<std::string> veils = paths_by_level(map.fade, map.width, {0, 1}, fades);
    for (int level = 1; level < fades; ++level) {
      if (!veils[level].empty())
        svg_.path(veils[level], fmt::format(R"(fill="#fff" fill-opacity="{:.2f}"{})",
                                            0.85 * level / (fades - 1), placement));
    }
    svg_.rectangle({bar, corner_.y}, {14, size_.y}, frame_style);
    for (const Tick& tick : make_ticks(range, {}, std::clamp(static_cast<int>(size_.y / 24), 3, 9))) {
      svg_.text({bar + 19, bottom() - size_.y * range.fraction(tick.value) + 4}, tick.label, 70);
    }
  }

  void draw_points() {
    const auto is_inside = [](Range range, double value) {
      return value >= range.low && value <= range.high;
    };
    std::vector<std::size_t> inside;
    for (std::size_t i = 0; i < panel_.points_x.size(); ++i) {
      if (is_inside(panel_.x.range, panel_.points_x[i]) && is_inside(panel_.y.range, panel_.points_y[i]))
        inside.push_back(i);
    }
    const Map* map = std::get_if<Map>(&panel_.content);
    const bool are_coloured = map != nullptr && !panel_.point_values.empty();
    const Range range = are_coloured ? colour_range(*map) : Range();
    // Too many dots would hide a map.
    const std::size_t count = std::min(inside.size(), map != nullptr ? most_points / 4 : most_points);
    std::vector<std::vector<Point>> by_shade(are_coloured ? shades : 1);
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t i = inside[k * inside.size() / count];
      by_shade[are_coloured ? level_of(range.fraction(panel_.point_values[i]), shades) : 0].push_back(
          pixel(panel_.points_x[i], panel_.points_y[i]));
    }
    if (panel_.joins_points) svg_.polyline(by_shade[0], R"(stroke="#999" stroke-width="0.7")");
    const double radius = (count > 300 ? 1.5 : 2.4) * (are_coloured ? 1.3 : 1);
    for (int shade = 0; shade < std::ssize(by_shade); ++shade) {
      if (are_coloured && by_shade[shade].empty()) continue;
      const std::string fill = are_coloured ? shade_style(viridis, shade) : R"(fill="#fff")";
      svg_.circles(by_shade[shade], radius,
                   map != nullptr ? fill + R"( stroke="#000" stroke-width="0.6")"
                                  : R"(fill="#111" fill-opacity="0.6")");
    }
  }

  Svg& svg_;
  const Panel& panel_;
  std::vector<Tick> y_ticks_;
  double label_room_ = 0;
  double title_room_ = 0;
  Point corner_;
  Point size_;
};

}  // namespace

Range range_of(const std::vector<double>& values) {
  Range range{HUGE_VAL, -HUGE_VAL};
  for (const double value : values) {
    if (std::isfinite(value)) range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range.low <= range.high ? range : Range{};
}

std::string to_svg(const Figure& figure) {
  const std::size_t count = figure.panels.size();
  const bool has_maps = count > 0 && std::holds_alternative<Map>(figure.panels.front().content);
  const std::size_t across = count <= 1 || figure.is_stacked        ? 1
                             : has_maps || count == 2 || count == 4 ? 2
                             : count <= 9                           ? 3
                                                                    : 4;
  const std::size_t down = (count + across - 1) / across;
  const Point cell = across == 1   ? Point{860, count > 1 ? 250.0 : 420.0}
                     : across == 2 ? Point{500, has_maps ? 410.0 : 320.0}
                                   : Point{330, 260};
  constexpr double heading = 54;
  const double width = cell.x * static_cast<double>(across);
  Svg svg(width, heading + cell.y * static_cast<double>(down), figure.title);
  svg.text({16, 24}, figure.title, width * 0.75, R"(font-size="16" font-weight="bold")");
  svg.text({16, 43}, figure.caption, width, R"(fill="#555")");
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t row = i / across;
    const Point corner{cell.x * static_cast<double>(i % across), heading + cell.y * static_cast<double>(row)};
    PanelPainter(svg, figure.panels[i], corner, cell).paint();
  }
  return svg.finish();
}

}  // namespace krig::detail
