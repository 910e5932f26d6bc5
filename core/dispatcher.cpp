#include "sporeling/core/dispatcher.h"

namespace sporeling {
namespace {

std::vector<const OpKey*>& op_list() {
  static auto* const list = new std::vector<const OpKey*>;
  return *list;
}

}  // namespace

void register_kernel(OpKey& op, DeviceKind kind, Kernel kernel) {
  op.kernels[static_cast<size_t>(kind)] = kernel;
  if (std::ranges::find(op_list(), &op) == op_list().end()) op_list().push_back(&op);
}

const std::vector<const OpKey*>& registered_ops() {
  cpu_device();
  return op_list();
}

}  // namespace sporeling
