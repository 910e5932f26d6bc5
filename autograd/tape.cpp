#include "sporeling/autograd/tape.h"

#include "sporeling/autograd/algebra.h"
#include "sporeling/autograd/backward.h"
#include "sporeling/autograd/tape_observer.h"

namespace sporeling::autograd {
namespace {

using Origin = VariableInfo::Origin;

constinit std::atomic<uint64_t> last_tape_id = 0;

/// Whether `impl` views a tensor, and has not been parted from that one's memory.
bool is_view(const detail::TensorImpl& impl) {
  return impl.base && impl.base->storage.get() == impl.storage.get();
}

Tensor root_of(const Tensor& tensor) {
  return is_view(*tensor.impl()) ? Tensor(tensor.root()) : tensor;
}

void announce(const Tape& tape, Node& node) {
  if (detail::mode().observer == nullptr) [[likely]]
    return;
  if (auto* observer = dynamic_cast<TapeObserver*>(detail::mode().observer)) {
    observer->after_record(tape, node);
  }
}

}  // namespace

Tensor protected_value(const Tensor& tensor) {
  if (!tensor.storage().is_exposed()) return tensor;
  const detail::Scoped<detail::Mode> paused(detail::mode(),
                                            {.interpreters = detail::mode().interpreters});
  return algebra::copy(tensor);
}

Tape::Tape() : id_(++last_tape_id) { variables.reserve(128); }

Variable Tape::look_up(const Tensor& tensor) {
  const detail::TensorImpl& impl = *tensor.impl();
  if (impl.watchers > 0) {
    if (const auto found = watched_.find(&impl); found != watched_.end()) return found->second;
  }
  const Variable own = marked_variable(impl);
  const Variable base = is_view(impl) ? marked_variable(*impl.base) : kConstant;
  if (base == kConstant || variables[base].origin != Origin::Write ||
      (own != kConstant && impl.mark.base_variable == base)) {
    return own;
  }
  // The base was written to after this view was taken, so the view's own history is out of date.
  const Variable fresh = add_node("View", algebra::read_view_rule(Tensor(impl.base), tensor),
                                  {base}, tensor, Origin::Result);
  mark(tensor, fresh);
  return fresh;
}

Node* Tape::begin(std::string_view name, TensorSpan inputs, const Reads& reads) {
  SmallVector<Variable, 4> input_variables;
  bool tracked = false;
  Values values = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    input_variables.push_back(variable_of(inputs[i]));
    if (input_variables[i] != kConstant) {
      tracked = true;
      values |= reads[std::min(i, reads.size() - 1)];
    }
  }
  if (!tracked) return nullptr;

  Node& node = nodes.emplace_back();
  node.name = name;
  node.inputs = std::move(input_variables);
  node.saved = values;
  if (values == 0) return &node;
  node.first_saved = saved.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if ((values & input_value(i)) != 0) save(node, inputs[i]);
  }
  return &node;
}

void Tape::save(Node& node, const Tensor& value) {
  ++node.saved_count;
  if (recipe && recipe->defer(value, saved.size())) [[unlikely]] {
    deferred_.emplace(saved.size(), recipe);
    saved.emplace_back();
  } else {
    saved.emplace_back(protected_value(value));
  }
}

Tensor Tape::saved_value(size_t position) {
  if (!deferred_.empty() && awaits(position)) [[unlikely]] {
    // Held here, since the last delivery lets go of it.
    std::shared_ptr(deferred_.at(position))->make(*this);
  }
  return saved[position].value();
}

void Tape::deliver(size_t position, Tensor value) {
  saved[position].take(std::move(value));
  deferred_.erase(position);
}

void Tape::finish(Node& node, TensorSpan outputs, size_t differentiable) {
  node.first_output = static_cast<Variable>(variables.size());
  node.output_count = static_cast<int32_t>(differentiable);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i < differentiable) mark(outputs[i], add_variable(outputs[i], Origin::Result));
    if ((node.saved & output_value(i)) != 0) save(node, outputs[i]);
  }
  announce(*this, node);
}

void Tape::finish_write(Node& node, const Tensor& target) {
  finish(node, {&target, 1});
  variables[node.first_output].origin = Origin::Write;
  write_through(target, node.first_output);
}

void Tape::write_through(const Tensor& view, Variable value) {
  if (!is_view(*view.impl())) return;
  const Tensor base(view.impl()->base);
  const Variable old = variable_of(base);
  // A graph's input may be overwritten, while the variable that it came from stays what it was.
  if (old != kConstant && variables[old].origin == Origin::Leaf) return;
  const Variable fresh = add_node("WriteThroughView", algebra::write_view_rule(base, view),
                                  {old, value}, base, Origin::Write);
  mark(base, fresh);
  write_through(base, fresh);
  mark(view, value);
}

void Tape::check_writable(std::string_view op, const Tensor& target) {
  for (const Variable variable : {variable_of(root_of(target)), variable_of(target)}) {
    if (variable == kConstant) continue;
    if (variables[variable].origin == Origin::Leaf) {
      fail<Error>(op, "an input or weight that is being differentiated cannot be changed in ",
                  "place, but got a write to one of shape ", variables[variable].shape,
                  ". Copy it first");
    }
  }
}

Variable Tape::add_leaf(const Tensor& source) {
  const Variable outer = variable_of(source);
  if (outer == kConstant) return add_variable(source, Origin::Leaf);
  return add_node(
      "Identity", [](Backward& b) { return Tensors{b.grad()}; }, {outer}, source, Origin::Leaf);
}

void Tape::mark(const Tensor& tensor, Variable variable) {
  detail::TensorImpl& impl = *tensor.impl();
  impl.mark = {id_, variable, impl.base ? marked_variable(*impl.base) : kConstant};
}

Variable Tape::watch(const Tensor& tensor, Variable variable) {
  const Variable previous = set_watch(*tensor.impl(), variable);
  for (Tensor next = tensor; !successors_.empty() && successors_.contains(next.impl().get());) {
    const Tensor last = std::exchange(next, successors_.at(next.impl().get()));
    if (variable == kConstant) successors_.erase(last.impl().get());
    set_watch(*next.impl(), variable);
  }
  return previous;
}

Variable Tape::set_watch(detail::TensorImpl& impl, Variable variable) {
  const auto [entry, added] = watched_.try_emplace(&impl, kConstant);
  if (added) ++impl.watchers;
  const Variable previous = std::exchange(entry->second, variable);
  if (variable == kConstant) {
    watched_.erase(entry);
    --impl.watchers;
  }
  return previous;
}

void Tape::pass_on(const Tensor& tensor, const Tensor& successor) {
  const auto found = watched_.find(tensor.impl().get());
  if (found == watched_.end() || successors_.contains(found->first)) return;
  successors_.emplace(found->first, successor);
  set_watch(*successor.impl(), found->second);
}

void Tape::add_hook(const Tensor& tensor, Hook hook) {
  const Variable variable = variable_of(tensor);
  if (variable != kConstant) hooks[variable].push_back(std::move(hook));
}

Variable Tape::add_variable(const Tensor& like, Origin origin) {
  variables.emplace_back(like.shape(), &like.device(), like.dtype(), origin);
  return static_cast<Variable>(variables.size() - 1);
}

Variable Tape::add_node(std::string_view name, Rule rule, SmallVector<Variable, 4> inputs,
                        const Tensor& like, Origin origin) {
  const Variable output = add_variable(like, origin);
  nodes.push_back({name, std::move(rule), std::move(inputs), output, 1});
  announce(*this, nodes.back());
  return output;
}

}  // namespace sporeling::autograd
