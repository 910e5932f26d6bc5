#pragma once

#include "sporeling/ops/op.h"

namespace sporeling::detail {

/// The ranks of a job as one device, which programs/sharding/ implements. A tensor on its worker
/// may stand beside its own, as one that every rank holds whole, and a result may be such a one.
class SplitDevice : public Device {
 public:
  explicit SplitDevice(Device& worker) : Device(DeviceKind::Split, worker) {}
  /// Stands for the kernel of every op.
  virtual void run(const OpDef& op, KernelCall& call) = 0;
};

}  // namespace sporeling::detail
