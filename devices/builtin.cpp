#include "sporeling/core/device.h"
#include "sporeling/devices/ascend/cards.h"
#include "sporeling/devices/cpu/machinery/kernels.h"

namespace sporeling::detail {

void register_builtin_devices() {
  register_device("CPU", cpu::open_device);
  // So that the ranks of a host keep apart.
  register_device("Ascend", ascend::open_device, true);
}

}  // namespace sporeling::detail
