// Learns an exact GP on every pixel of a noisy image, and writes its posterior mean as the clean image.
//   denoise_image [--input NOISY.pgm | --size 512] [--output denoised.pgm] [--device auto|cpu|cuda]
// Without an input it draws a picture, adds noise, and writes that beside the output.
// Test arguments: --size 40 --output BUILD/denoised.pgm

#include <filesystem>
#include <fstream>
#include <random>

#include "example.hpp"

namespace {

// Grey levels from 0 to 1, with a column for each line of the picture.
using Image = krig::Matrix;

int read_number(std::istream& file) {
  std::string comment;
  while ((file >> std::ws).peek() == '#') std::getline(file, comment);
  int number = 0;
  file >> number;
  return number;
}

Image read_pgm(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  file >> magic;
  const int width = read_number(file);
  const int height = read_number(file);
  const int white = read_number(file);
  if ((magic != "P2" && magic != "P5") || std::min({width, height, white}) < 1 ||
      std::max(width, height) > 16384) {
    throw std::runtime_error("cannot read " + path + " as a PGM image of at most 16384 pixels a side");
  }
  file.get();
  Image image(width, height);
  for (double& pixel : image.reshaped()) {
    int level = magic == "P2" ? read_number(file) : file.get();
    if (magic == "P5" && white > 255) level = 256 * level + file.get();
    if (!file) throw std::runtime_error(path + " ends before its last pixel");
    pixel = static_cast<double>(level) / white;
  }
  return image;
}

void write_pgm(const std::filesystem::path& path, const Image& image) {
  std::ofstream file(path, std::ios::binary);
  file << "P5\n" << image.rows() << ' ' << image.cols() << "\n255\n";
  for (const double pixel : image.reshaped())
    file.put(static_cast<char>(std::lround(255 * std::clamp(pixel, 0.0, 1.0))));
  if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
  std::cout << "wrote " << path.string() << '\n';
}

// Ripples, a disc and a gradient.
Image draw_picture(int size) {
  if (size < 2) throw std::runtime_error("--size must be at least 2");
  return Image::NullaryExpr(size, size, [&](krig::Index i, krig::Index j) {
    const double u = static_cast<double>(i) / size;
    const double v = static_cast<double>(j) / size;
    const double radius = std::hypot(u - 0.35, v - 0.4);
    const double disc = std::tanh(60 * (0.17 - std::hypot(u - 0.72, v - 0.72)));
    return 0.45 + 0.15 * u + 0.25 * std::cos(36 * radius) * std::exp(-8 * radius * radius) + 0.15 * disc;
  });
}

Image denoise(const Image& image, const krig::Options& defaults) {
  krig::Matrix x(image.size(), 2);
  for (krig::Index i = 0; i < image.rows(); ++i) {
    for (krig::Index j = 0; j < image.cols(); ++j) {
      x(i + j * image.rows(), 0) = static_cast<double>(i);
      x(i + j * image.rows(), 1) = static_cast<double>(j);
    }
  }
  const krig::Vector y = image.reshaped();

  krig::Options options = defaults;
  options.solver = krig::Solver::kronecker;  // Refuse, rather than run slowly, if x is no grid
  const krig::ExactGP gp(krig::matern({.nu = 1.5, .dims = {0}}) * krig::matern({.nu = 1.5, .dims = {1}}));
  const krig::Fit fit = gp.fit(x, y, options);
  const krig::Prediction pixels = fit.posterior.predict(x);

  std::cout << fit.summary.rows << " pixels, " << fit.summary.evaluations << " evaluations\n"
            << "kernel: " << fit.posterior.kernel().to_string() << '\n'
            << "deviation of the noise: " << std::sqrt(fit.posterior.parameters().value("noise")) << '\n'
            << "expected error of a pixel: " << std::sqrt(pixels.variance.mean()) << '\n';
  for (const std::string& warning : fit.summary.warnings) std::cerr << "warning: " << warning << '\n';
  return pixels.mean.reshaped(image.rows(), image.cols());
}

}  // namespace

int main(int count, char** words) {
  return example::run(count, words, [](const example::Flags& flags) {
    std::filesystem::path output = flags.text("output", "denoised.pgm");
    if (const std::string input = flags.text("input", ""); !input.empty()) {
      write_pgm(output, denoise(read_pgm(input), flags.options()));
      return true;
    }
    const Image clean = draw_picture(flags.number("size", 512));
    std::mt19937 engine(1);
    std::normal_distribution noise(0.0, 0.1);
    const Image noisy = clean.unaryExpr([&](double pixel) { return pixel + noise(engine); });
    const Image denoised = denoise(noisy, flags.options());
    write_pgm(output, denoised);
    write_pgm(output.replace_extension("noisy.pgm"), noisy);
    const auto error = [&](const Image& image) { return std::sqrt((image - clean).array().square().mean()); };
    std::cout << "error of a pixel: " << error(noisy) << " before, " << error(denoised) << " after\n";
    return error(denoised) < 0.5 * error(noisy);
  });
}
