#pragma once

// The frame of a model file: magic, version, sizes, header, numbers and checksum (docs/model-format.md).

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krig::detail {

struct ModelContainer {
  std::string_view header;
  std::string_view numbers;  // Little-endian doubles, not aligned

  std::size_t count() const { return numbers.size() / sizeof(double); }
  // The caller has checked that they lie within count().
  void copy_numbers(std::size_t first, std::span<double> out) const;
};

std::string pack_container(std::uint32_t version, std::string_view header,
                           const std::vector<std::span<const double>>& arrays);

// These throw FileError; `source` names the bytes in its message.
ModelContainer unpack_container(std::string_view bytes, const std::string& source);
// Refuses from its start what can never be a whole file.
void check_container_start(std::string_view bytes, const std::string& source);

}  // namespace krig::detail
