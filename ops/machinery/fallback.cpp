#include "sporeling/ops/fallback.h"

#include <cstdlib>

#include "sporeling/core/locks.h"
#include "sporeling/core/mode.h"

namespace sporeling {
namespace {

struct Tally {
  detail::ForkSafeMutex mutex;
  std::map<std::string, int64_t> counts;
};

Tally& tally() {
  static auto* const instance = new Tally;
  return *instance;
}

/// Copies all the memory that `from` spans. `to` has the same layout.
void copy_extent(const Tensor& to, const Tensor& from) {
  const int64_t size = item_size(from.dtype());
  const int64_t bytes = from.extent() * size;
  if (bytes == 0) return;
  if (from.device().is_cpu()) {
    to.device().upload(to.storage().data, to.offset() * size, from.data(), bytes);
  } else if (to.device().is_cpu()) {
    from.device().download(to.data(), from.storage().data, from.offset() * size, bytes);
  } else {
    copy_extent(to, detail::mirror(from, cpu_device()));
  }
}

void announce(const KernelCall& call) {
  std::string what = join_text(call.device.name(), " has no kernel for these inputs:");
  for (const Tensor& input : call.inputs.first(std::min<size_t>(call.inputs.size(), 4))) {
    what += input.is_literal() ? " number" : join_text(" ", input.dtype(), input.shape());
  }
  const char* policy = std::getenv("SPORELING_CPU_FALLBACK");
  if (policy != nullptr && std::string_view(policy) == "error") {
    fail<Error>(call.op, what, ", and SPORELING_CPU_FALLBACK=error forbids running on the CPU");
  }
  bool first = false;
  {
    const std::scoped_lock lock(tally().mutex);
    first = ++tally().counts[std::string(call.op)] == 1;
  }
  if (first) detail::host_hooks.warn(join_text("'", call.op, "' runs on the CPU, as ", what, "."));
}

}  // namespace

std::map<std::string, int64_t> cpu_fallback_counts() {
  const std::scoped_lock lock(tally().mutex);
  return tally().counts;
}

Tensor detail::mirror(const Tensor& x, Device& device) {
  Tensor result = Tensor::empty({x.extent()}, x.dtype(), device).alias(x.shape(), x.strides(), 0);
  copy_extent(result, x);
  return result;
}

bool detail::is_accepted(const OpDef& op, const void* attributes, TensorSpan inputs) {
  Device& device = inputs[0].device().worker();
  const Kernel& kernel = op.kernel(device.kind());
  return kernel.accepts == nullptr || kernel.accepts({op.name,
                                                      attributes,
                                                      kernel.data,
                                                      device,
                                                      inputs,
                                                      op.infer(op.name, attributes, inputs),
                                                      {}});
}

void detail::run_on_cpu(const OpKey& op, KernelCall& call, size_t overwritten) {
  Device& cpu = cpu_device();
  const Kernel& kernel = op.kernel(DeviceKind::Cpu);
  if (kernel.run == nullptr) fail<Error>(op.name, "no kernel has been registered");
  announce(call);

  Tensors inputs;
  for (const Tensor& x : call.inputs) inputs.push_back(x.is_literal() ? x : mirror(x, cpu));
  KernelCall on_cpu{call.op, call.attributes, kernel.data, cpu, inputs, call.specs, {}};
  for (const Tensor& destination : call.outputs) on_cpu.outputs.push_back(mirror(destination, cpu));
  kernel.run(on_cpu);

  for (size_t i = 0; i < overwritten; ++i) copy_extent(call.inputs[i], inputs[i]);
  for (size_t i = 0; i < on_cpu.outputs.size(); ++i) {
    if (i < call.outputs.size()) {
      copy_extent(call.outputs[i], on_cpu.outputs[i]);
    } else {
      call.outputs.push_back(mirror(on_cpu.outputs[i], call.device));
    }
  }
}

}  // namespace sporeling
