#include "sporeling/ops/op.h"

#include <set>

#include "sporeling/ops/autocast.h"
#include "sporeling/ops/booleans.h"
#include "sporeling/ops/complex_forms.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/visible.h"

namespace sporeling::detail {
namespace {

// Below this many elements, handing the interpreter to other threads costs more than the kernel.
constexpr int64_t kUnlockedElements = int64_t{1} << 17;

/// Member by member, since copying a whole Mode stalls on its overlapping stores.
struct InKernel {
  Mode& own;
  Scoped<autograd::Tape*> tape{own.tape, nullptr};
  Scoped<Observer*> observer{own.observer, nullptr};
  Scoped<Witness*> witness{own.witness, nullptr};
  Scoped<std::optional<DType>> autocast{own.autocast, std::nullopt};
  Scoped<bool> in_kernel{own.in_kernel, true};
};

Device& common_device(std::string_view op, TensorSpan inputs) {
  Device* device = nullptr;
  for (const Tensor& input : inputs) {
    if (input.is_literal() || &input.device() == device) continue;
    if (device != nullptr) {
      fail<Error>(op, "the inputs must be on one device, but got ", device->name(), " and ",
                  input.device().name(), ". Move one of them");
    }
    device = &input.device();
  }
  return device != nullptr ? *device : default_device();
}

void prepare_target(std::string_view op, const Tensor& target) {
  if (target.repeats_elements()) {
    fail<ValueError>(op, "a tensor that is written to must not repeat elements, as a broadcast ",
                     "does, but got shape ", target.shape(), " with strides ", target.strides());
  }
  prepare_write(target);
}

/// A kernel may build large tables before it allocates, so a hopeless output is asked for first.
void require_room(const KernelCall& call) {
  constexpr int64_t kDoubtfulElements = int64_t{1} << 36;
  for (const TensorSpec& spec : call.specs) {
    if (element_count(call.op, spec.shape) < kDoubtfulElements) continue;
    Tensor::empty(spec.shape, spec.dtype, call.device);
  }
}

void execute(const OpDef& op, KernelCall& call, size_t overwritten, Mode& own) {
  int64_t elements = 0;
  for (const TensorSpec& spec : call.specs) elements += element_count(op.name, spec.shape);
  for (size_t i = 0; i < overwritten; ++i) elements += call.inputs[i].numel();
  if (elements == 0) {
    while (call.outputs.size() < call.specs.size()) call.allocate();
    return;
  }
  for (const Tensor& input : call.inputs) elements += input.numel();

  const bool nested = own.in_kernel;
  const InKernel paused{own};
  const Kernel& kernel = op.kernel(call.device.kind());
  call.kernel_data = kernel.data;
  if (kernel.run == nullptr || (kernel.accepts != nullptr && !kernel.accepts(call))) [[unlikely]] {
    run_on_cpu(op, call, overwritten);
  } else if (elements < kUnlockedElements || nested) {
    kernel.run(call);
  } else {
    require_room(call);
    auto work = [&] { kernel.run(call); };
    host_hooks.run_unlocked([](void* task) { (*static_cast<decltype(work)*>(task))(); }, &work);
  }
}

void execute_write(const OpDef& op, KernelCall& call, size_t overwritten) {
  const TensorSpan inputs = call.inputs;
  Tensors separate;
  if (overwritten == 1) {
    // As if everything were read before anything is written.
    separate.push_back(inputs[0]);
    for (const Tensor& input : inputs.subspan(1)) {
      separate.push_back(input.overlaps(inputs[0]) ? unseen_clone(input) : input);
    }
    call.inputs = separate;
  }
  for (size_t i = 0; i < overwritten; ++i) prepare_target(op.name, inputs[i]);
  execute(op, call, overwritten, mode());
  call.inputs = inputs;
}

[[gnu::noinline]] Tensors apply_autocast(const OpDef& op, const void* attributes,
                                         TensorSpan inputs) {
  const std::optional<DType> dtype = autocast_type(op.name, inputs);
  Tensors converted;
  for (const Tensor& input : inputs) {
    const bool follows =
        converted.size() < op.autocast_inputs && is_floating(input.dtype()) && !input.is_literal();
    converted.push_back(follows ? cast_for_kernel(input, dtype.value_or(input.dtype())) : input);
  }
  const Autocast done(std::nullopt);
  return apply(op, attributes, converted);
}

/// Neither boolean nor complex, in one comparison.
bool is_ordinary(DType dtype) {
  static_assert(index_of(DType::Bool) == 0);
  return index_of(dtype) - 1 < index_of(DType::Complex64) - 1;
}

size_t overwritten_by(const OpDef& op, const void* attributes) {
  return op.overwritten != nullptr ? op.overwritten(attributes) : 0;
}

[[gnu::noinline]] Tensors apply_to_plain_booleans(const OpDef& op, const void* attributes,
                                                  TensorSpan inputs, const Tensor* destination) {
  Tensors plain;
  for (const Tensor& input : inputs) {
    plain.push_back(plain.size() < overwritten_by(op, attributes) ? input : plain_booleans(input));
  }
  return apply(op, attributes, plain, destination);
}

}  // namespace

Tensor unseen_clone(const Tensor& x) {
  const InKernel paused{mode()};
  return clone(x);
}

void prepare_write(const Tensor& target) {
  settle(target);
  Snapshot::prepare_write(target, unseen_clone);
}

Tensors apply(const OpDef& op, const void* attributes, TensorSpan inputs,
              const Tensor* destination) {
  for (const Tensor& input : inputs) {
    if (is_ordinary(input.dtype())) [[likely]]
      continue;
    if (is_complex(input.dtype())) return apply_complex(op, attributes, inputs, destination);
    if (has_stray_bytes(input) && &input >= inputs.data() + overwritten_by(op, attributes)) {
      return apply_to_plain_booleans(op, attributes, inputs, destination);
    }
  }
  const Mode now = mode();
  if (now.autocast && op.autocast_inputs > 0) [[unlikely]] {
    return apply_autocast(op, attributes, inputs);
  }
  KernelCall call{.op = op.name,
                  .attributes = attributes,
                  .kernel_data = nullptr,
                  .device = common_device(op.name, inputs),
                  .inputs = inputs,
                  .specs = op.infer(op.name, attributes, inputs)};
  const size_t overwritten = overwritten_by(op, attributes);
  for (const Tensor& target : inputs.first(overwritten)) settle(target);
  if (now.witness != nullptr) [[unlikely]]
    now.witness->before_kernel(op, call, overwritten);

  autograd::Node* node = nullptr;
  if (destination != nullptr) {
    prepare_target(op.name, *destination);
    call.outputs.push_back(*destination);
  } else if (now.tape != nullptr && op.bind_rule != nullptr) {
    if (overwritten > 0) now.tape->check_writable(op.name, inputs[0]);
    const DType result = overwritten > 0 ? inputs[0].dtype() : call.specs[0].dtype;
    if (result != DType::Bool) node = now.tape->begin(op.name, inputs, op.reads);
  }

  if (now.observer != nullptr) now.observer->before_op(op.name);
  if (overwritten > 0) {
    execute_write(op, call, overwritten);
  } else {
    execute(op, call, 0, mode());
  }
  if (now.witness != nullptr) [[unlikely]]
    now.witness->after_kernel(call);
  if (now.in_graph) [[unlikely]]
    inherit_width(inputs, call.outputs);
  if (node != nullptr) {
    node->rule = op.bind_rule(op, attributes);
    if (overwritten > 0) {
      now.tape->finish_write(*node, inputs[0]);
    } else {
      now.tape->finish(*node, call.outputs);
    }
  }
  if (now.observer != nullptr) {
    now.observer->after_op(op.name, inputs,
                           overwritten > 0 ? inputs.first(overwritten) : TensorSpan(call.outputs));
  }
  return std::move(call.outputs);
}

std::string_view interned(std::string_view name) {
  static auto* const mutex = new ForkSafeMutex;
  static auto* const names = new std::set<std::string>;
  const std::scoped_lock lock(*mutex);
  return *names->emplace(name).first;
}

void require_floating(std::string_view op, std::string_view name, const Tensor& x) {
  if (!is_floating(x.dtype())) {
    fail<TypeError>(op, "'", name, "' must have a floating dtype, but got ", x.dtype());
  }
}

void require_same_dtype(std::string_view op, const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype()) {
    fail<TypeError>(op, "the inputs must have one dtype, but got ", a.dtype(), " and ", b.dtype());
  }
}

void require_shape(std::string_view op, std::string_view name, const Tensor& x,
                   const Shape& shape) {
  if (x.shape() != shape) {
    fail<ValueError>(op, "'", name, "' must have shape ", shape, ", but got ", x.shape());
  }
}

}  // namespace sporeling::detail
