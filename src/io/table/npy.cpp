#include "io/table/npy.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <vector>

#include "io/table/limits.hpp"
#include "krig/errors.hpp"
#include "table/text.hpp"

namespace krig::detail {
namespace {

std::uint64_t unsigned_of(std::string_view bytes, bool big_endian) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bits = bits << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return bits;
}

double half_as_double(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return bits >> 15 ? -size : size;
}

// `type` is such as "<f8".
double npy_element(std::string_view bytes, std::string_view type) {
  const std::uint64_t bits = unsigned_of(bytes, type[0] == '>');
  if (type[1] == 'i') {
    const std::size_t unused = 64 - 8 * bytes.size();
    return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
  }
  if (type[1] != 'f') return static_cast<double>(bits);
  if (bytes.size() == 8) return std::bit_cast<double>(bits);
  return bytes.size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : half_as_double(bits);
}

// What follows a key of the header, which is a Python dictionary.
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
}

std::vector<std::size_t> npy_shape(std::string_view header) {
  std::string_view rest = npy_entry(header, "shape");
  rest = rest.substr(0, rest.find(')'));
  std::vector<std::size_t> shape;
  for (std::size_t at = 0; (at = rest.find_first_of("0123456789")) != std::string_view::npos;) {
    shape.push_back(SIZE_MAX);
    rest.remove_prefix(std::from_chars(rest.data() + at, rest.data() + rest.size(), shape.back()).ptr -
                       rest.data());
  }
  return shape;
}

}  // namespace

Matrix read_npy(std::string_view bytes, const std::string& source) {
  const auto truncated = [&] { return FileError(source + " is a truncated .npy file"); };
  if (bytes.size() < 12) throw truncated();
  const std::size_t start = bytes[6] == 1 ? 10 : 12;
  const std::size_t header_size = unsigned_of(bytes.substr(8, start - 8), false);
  if (header_size > bytes.size() - start) throw truncated();
  const std::string_view header = bytes.substr(start, header_size);
  const std::string_view data = bytes.substr(start + header_size);

  const std::string_view description = npy_entry(header, "descr");
  const std::string_view type =
      description.size() > 4 && description[4] == description[0] ? description.substr(1, 3) : "";
  if (type.empty() ||
      std::string_view(" f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 ").find(fmt::format(" {} ", type.substr(1))) ==
          std::string_view::npos) {
    throw FileError(fmt::format("{} holds the NumPy type {}; save a plain array of real numbers", source,
                                quote(description.substr(0, description.find(',')))));
  }
  const std::vector<std::size_t> shape = npy_shape(header);
  if (shape.empty() || shape.size() > 2) {
    throw FileError(fmt::format("{} has {} dimensions; a table has one or two", source, shape.size()));
  }
  const std::size_t rows = shape[0];
  const std::size_t columns = shape.size() == 2 ? shape[1] : 1;
  const std::size_t size = type[2] - '0';
  if (rows == 0 || columns == 0) throw FileError(source + " is empty: it has no rows");
  if (columns > max_table_columns) {
    throw FileError(fmt::format("{} has more than the limit of {} columns", source, max_table_columns));
  }
  if (rows > data.size() / size / columns) throw truncated();

  const bool by_columns = npy_entry(header, "fortran_order").starts_with("True");
  return Matrix::NullaryExpr(
      static_cast<Index>(rows), static_cast<Index>(columns), [&](std::size_t i, std::size_t j) {
        return npy_element(data.substr(size * (by_columns ? j * rows + i : i * columns + j), size), type);
      });
}

}  // namespace krig::detail
