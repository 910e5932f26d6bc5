#pragma once

#include <string>

#include "sporeling/core/caching_allocator.h"

namespace sporeling {

/// What a Device may also be, to answer a program's questions about the machine.
class DeviceReport {
 public:
  /// The maker's name for the chip, or nothing for the host.
  virtual std::string chip_name() const { return {}; }
  virtual detail::CachingAllocator& allocator() = 0;

 protected:
  DeviceReport() = default;
  ~DeviceReport() = default;
};

}  // namespace sporeling
