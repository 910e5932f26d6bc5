#pragma once

#include <vector>

#include "sporeling/core/device.h"

namespace sporeling::testing {

namespace detail {
/// The CPU and the first Ascend card, if there is one. SPORELING_DEVICE narrows it to that device.
std::vector<Device*> available_devices();
}  // namespace detail

/// Makes a device the default until the end of the scope.
class OnDevice {
 public:
  explicit OnDevice(Device& device) { set_default_device(device); }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { set_default_device(previous_); }

 private:
  Device& previous_ = default_device();
};

}  // namespace sporeling::testing
