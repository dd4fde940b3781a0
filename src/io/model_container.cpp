#include "io/model_container.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <bit>
#include <cstdint>
#include <cstring>

#include "krig/errors.hpp"

namespace krig::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "model files are read and written by copying bytes");

constexpr std::string_view model_magic = "\x89KRIG\r\n\x1A";
constexpr std::uint32_t newest_version = 3;

struct Preamble {
  std::uint32_t version;
  std::uint32_t checksum;  // Of all that follows the preamble's own checksum
  std::uint64_t file_size;
  std::uint64_t header_size;
};
constexpr std::size_t checked_from = model_magic.size() + offsetof(Preamble, file_size);
constexpr std::size_t header_start = model_magic.size() + sizeof(Preamble);

Preamble preamble_of(std::string_view bytes) {
  Preamble preamble{};
  std::memcpy(&preamble, bytes.data() + model_magic.size(), sizeof preamble);
  return preamble;
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data() + checked_from), bytes.size() - checked_from);
}

}  // namespace

void ModelContainer::copy_numbers(std::size_t first, std::span<double> out) const {
  if (!out.empty()) std::memcpy(out.data(), numbers.data() + first * sizeof(double), out.size_bytes());
}

std::string pack_container(std::uint32_t version, std::string_view header,
                           const std::vector<std::span<const double>>& arrays) {
  Preamble preamble{version, 0, 0, (header.size() + 7) / 8 * 8};
  preamble.file_size = header_start + preamble.header_size;
  for (const auto array : arrays) preamble.file_size += array.size_bytes();

  std::string bytes;
  bytes.reserve(preamble.file_size);
  bytes.append(model_magic).append(reinterpret_cast<const char*>(&preamble), sizeof preamble).append(header);
  bytes.resize(header_start + preamble.header_size, ' ');
  for (const auto array : arrays)
    bytes.append(reinterpret_cast<const char*>(array.data()), array.size_bytes());
  preamble.checksum = checksum_of(bytes);
  std::memcpy(bytes.data() + model_magic.size(), &preamble, sizeof preamble);
  return bytes;
}

void check_container_start(std::string_view bytes, const std::string& source) {
  if (!model_magic.starts_with(bytes.substr(0, model_magic.size()))) {
    throw FileError(source + (bytes.starts_with(model_magic.substr(0, 5))
                                  ? " is damaged: its first bytes were altered, as by a transfer in text mode"
                                  : " is not a krig model file"));
  }
  if (bytes.size() < header_start) return;
  const Preamble preamble = preamble_of(bytes);
  if (preamble.version > newest_version) {
    throw FileError(
        fmt::format("{} has format version {}, and this krig reads up to version {}; use a newer krig",
                    source, preamble.version, newest_version));
  }
  if (preamble.version == 0) throw FileError(source + " is damaged: its format version is 0");
  if (bytes.size() > preamble.file_size) {
    throw FileError(fmt::format("{} is damaged: it is longer than the {} bytes that were written", source,
                                preamble.file_size));
  }
}

ModelContainer unpack_container(std::string_view bytes, const std::string& source) {
  check_container_start(bytes, source);
  if (bytes.empty()) throw FileError(source + " is empty: it is truncated, or not a krig model file");
  if (bytes.size() < header_start)
    throw FileError(fmt::format("{} is truncated: it has only {} bytes", source, bytes.size()));
  const Preamble preamble = preamble_of(bytes);
  if (bytes.size() < preamble.file_size) {
    throw FileError(
        fmt::format("{} is truncated: it has {} of {} bytes", source, bytes.size(), preamble.file_size));
  }
  if (checksum_of(bytes) != preamble.checksum) {
    throw FileError(source + " is damaged or was altered: its checksum does not match");
  }
  if (preamble.header_size > bytes.size() - header_start)
    throw FileError(source + " is damaged: its header is longer than the file");
  return {bytes.substr(header_start, preamble.header_size),
          bytes.substr(header_start + preamble.header_size)};
}

}  // namespace krig::detail
