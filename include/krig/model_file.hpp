#pragma once

#include <filesystem>

#include "krig/export.hpp"
#include "krig/options.hpp"
#include "krig/posterior.hpp"

namespace krig {

/// Writes the data and the parameters (docs/model-format.md). The file is replaced atomically: after
/// any failure the old one is whole. Throws FileError.
KRIG_API void save(const Posterior& posterior, const std::filesystem::path& path);

/// Throws FileError, with the reason, for a file that is truncated, altered or of a newer format,
/// and otherwise as ExactGP::condition does.
KRIG_API Posterior load(const std::filesystem::path& path, const Options& options = {});

}  // namespace krig
