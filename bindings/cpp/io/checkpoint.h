#pragma once

#include <functional>

#include "sporeling/io/safetensors.h"

// MindSpore's .ckpt files, which hold tensors and strings by name.
namespace sporeling {

using StringDict = std::map<std::string, std::string>;

struct LoadOptions {
  /// Picks entries by name. The others are not read.
  std::function<bool(const std::string&)> choice_func{};
  /// Whether to check the file's CRC. A file without one gives a warning.
  bool crc_check = false;
  /// If set, it gets the entries that are strings.
  StringDict* strings = nullptr;
};

/// Throws ValueError for a file that is missing, damaged or foreign, or has no chosen entry.
TensorDict load_checkpoint(const std::string& path, const LoadOptions& options = {},
                           Device& device = default_device());

struct SaveOptions {
  bool crc_check = false;
  StringDict strings{};
};

/// Replaces `path` whole or not at all.
void save_checkpoint(const std::string& path, const TensorDict& tensors,
                     const SaveOptions& options = {});

}  // namespace sporeling
