#pragma once

#include <cstdint>
#include <filesystem>

namespace sporeling::cpu {

/// The tightest limits among this process's control groups and their ancestors.
struct GroupLimits {
  static constexpr uint64_t kNone = UINT64_MAX;

  /// The processor quota, rounded up.
  uint64_t cores = kNone;
  uint64_t memory = kNone;
  uint64_t swap = kNone;
  uint64_t memory_and_swap = kNone;
};

/// Reads versions 1 and 2, wherever they are mounted, in the file system that starts at `root`.
GroupLimits read_group_limits(const std::filesystem::path& root = "/");

}  // namespace sporeling::cpu
