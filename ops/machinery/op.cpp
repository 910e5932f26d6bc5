#include "sporeling/ops/op.h"

#include <set>

#include "sporeling/autograd/query.h"
#include "sporeling/core/promises.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/booleans.h"
#include "sporeling/ops/complex_forms.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/split_device.h"
#include "sporeling/ops/visible.h"

namespace sporeling::detail {
namespace {

// Below this many elements, handing the GIL to other threads costs more than the kernel.
constexpr int64_t kUnlockedElements = int64_t{1} << 17;

/// Member by member, since copying a whole Mode stalls on its overlapping stores.
struct InKernel {
  Mode& own;
  Scoped<autograd::Tape*> tape{own.tape, nullptr};
  Scoped<const Link*> interpreters{own.interpreters, nullptr};
  Scoped<Interpreter*> observer{own.observer, nullptr};
  Scoped<Witness*> witness{own.witness, nullptr};
  Scoped<std::optional<DType>> autocast{own.autocast, std::nullopt};
  Scoped<bool> in_kernel{own.in_kernel, true};
};

Device& common_device(std::string_view op, TensorSpan inputs) {
  Device* device = nullptr;
  for (const Tensor& input : inputs) {
    if (input.is_literal() || &input.device() == device) continue;
    if (device != nullptr && &device->worker() != &input.device().worker()) {
      fail<Error>(op, "the inputs must be on one device, but got ", device->name(), " and ",
                  input.device().name(), ". Move one of them");
    }
    if (device == nullptr || device->kind() != DeviceKind::Split) device = &input.device();
  }
  return device != nullptr ? *device : default_device();
}

void prepare_target(std::string_view op, const Tensor& target) {
  if (target.repeats_elements()) {
    fail<ValueError>(op, "a tensor that is written to must not repeat elements, as a broadcast ",
                     "does, but got shape ", target.shape(), " with strides ", target.strides());
  }
  prepare_write(target);
  target.storage().computed = true;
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
    if (call.device.kind() == DeviceKind::Split) {
      return static_cast<SplitDevice&>(call.device).run(op, call);
    }
    if (op.kind != OpKind::Elementwise || op.perform == nullptr) {
      return run_on_cpu(op, call, overwritten);
    }
    // In the kernel's place, so that the op keeps its own gradient.
    Tensor result = op.perform(call.attributes, call.inputs)[0];
    call.outputs.empty() ? call.outputs.push_back(std::move(result))
                         : copy_into(call.outputs[0], result);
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

/// Neither boolean nor complex, in one comparison.
bool is_ordinary(DType dtype) {
  static_assert(index_of(DType::Bool) == 0);
  return index_of(dtype) - 1 < index_of(DType::Complex64) - 1;
}

[[gnu::noinline]] Tensors apply_to_plain_booleans(const OpDef& op, const void* attributes,
                                                  TensorSpan inputs, const Tensor* destination) {
  Tensors plain;
  for (const Tensor& input : inputs) {
    plain.push_back(plain.size() < op.overwritten_count(attributes) ? input
                                                                    : plain_booleans(input));
  }
  return apply(op, attributes, plain, destination);
}

Tensors run_kernel_in(Mode& own, const Call& given) {
  const auto [op, attributes, inputs, destination] = given;
  await_values(inputs);
  KernelCall call{.op = op.name,
                  .attributes = attributes,
                  .kernel_data = nullptr,
                  .device = common_device(op.name, inputs),
                  .inputs = inputs,
                  .specs = op.infer(op.name, attributes, inputs)};
  const size_t overwritten = op.overwritten_count(attributes);
  for (const Tensor& target : inputs.first(overwritten)) settle(target);
  if (own.witness != nullptr) [[unlikely]]
    own.witness->before_kernel(op, call, overwritten);

  autograd::Node* node = nullptr;
  if (destination != nullptr) {
    await_values({destination, 1});
    prepare_target(op.name, *destination);
    call.outputs.push_back(*destination);
  } else if (own.tape != nullptr && op.bind_rule != nullptr) {
    if (overwritten > 0) own.tape->check_writable(op.name, inputs[0]);
    const DType result = overwritten > 0 ? inputs[0].dtype() : call.specs[0].dtype;
    if (result != DType::Bool) node = own.tape->begin(op.name, inputs, op.reads);
  }

  if (overwritten > 0) {
    execute_write(op, call, overwritten);
  } else {
    execute(op, call, 0, own);
  }
  if (own.witness != nullptr) [[unlikely]]
    own.witness->after_kernel(call);
  if (own.in_graph) [[unlikely]]
    inherit_width(inputs, call.outputs);
  if (node != nullptr) {
    node->rule = op.bind_rule(op, attributes);
    if (overwritten > 0) {
      own.tape->finish_write(*node, inputs[0]);
    } else {
      own.tape->finish(*node, call.outputs);
    }
  }
  return std::move(call.outputs);
}

/// Gives a call to the head of the chain.
Tensors hand_down(Mode& own, const Call& call) {
  const Scoped<std::optional<DType>> has_cast(own.autocast, std::nullopt);
  if (call.destination != nullptr) {
    const NoGrad unrecorded;
    copy_into(*call.destination, apply(call.op, call.attributes, call.inputs)[0]);
    return {*call.destination};
  }
  // The copies that tapes get of what is about to be overwritten are calls too.
  for (const Tensor& target : call.inputs.first(call.op.overwritten_count(call.attributes))) {
    const NoGrad unrecorded;
    Snapshot::move_singly(target.storage(), clone);
  }
  const Link& head = *own.interpreters;
  const Scoped<const Link*> rest(own.interpreters, head.next);
  return head.interpreter.interpret(call);
}

[[gnu::noinline]] Tensors interpret(Mode& own, const Call& call) {
  const OpDef& op = call.op;
  if (own.autocast && (op.autocast_inputs > 0 || op.kind == OpKind::Composite)) {
    return autocast_interpreter().interpret(call);
  }
  if (op.has_composition() && !is_taken_whole(op.name)) {
    return op.perform(call.attributes, call.inputs);
  }
  if (own.interpreters != nullptr) return hand_down(own, call);
  const auto lacks_kernel = [&] {
    return op.kernel(common_device(op.name, call.inputs).worker().kind()).run == nullptr;
  };
  if (!op.has_kernels() || (op.kind == OpKind::Fused && lacks_kernel())) {
    return op.perform(call.attributes, call.inputs);
  }
  return own.observer != nullptr ? own.observer->interpret(call) : run_kernel_in(own, call);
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
    if (!op.has_kernels()) break;
    if (is_complex(input.dtype())) return apply_complex(op, attributes, inputs, destination);
    if (has_stray_bytes(input) && &input >= inputs.data() + op.overwritten_count(attributes)) {
      return apply_to_plain_booleans(op, attributes, inputs, destination);
    }
  }
  const Call call{op, attributes, inputs, destination};
  Mode& own = mode();
  const bool is_plain = own.interpreters == nullptr && own.observer == nullptr && !own.autocast &&
                        op.kind <= OpKind::Elementwise;
  return is_plain ? run_kernel_in(own, call) : interpret(own, call);
}

Tensors run_kernel(const Call& call) { return run_kernel_in(mode(), call); }

bool is_taken_whole(std::string_view op) {
  const Link* link = mode().interpreters;
  while (link != nullptr && link->interpreter.takes_whole(op)) link = link->next;
  return link == nullptr;
}

Tensors composed_gradients(const OpDef& op, const void* attributes, Backward& b) {
  Tensors inputs = b.inputs();
  autograd::Query query;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (b.needs(i)) inputs[i] = query.add_argument(inputs[i]);
  }
  const Tensors outputs = op.perform(attributes, inputs);
  query.finish({outputs.data(), 1});
  Tensors gradients = query.gradients({&b.grad(), 1});
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!b.needs(i)) gradients.insert(i, {});
  }
  return gradients;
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
