// Shows Python the ops that run and the tape that they make.

#include <chrono>

#include "bind.h"
#include "sporeling/autograd/backward.h"
#include "sporeling/autograd/tape_observer.h"

namespace sporeling::python {
namespace {

using autograd::Node;
using autograd::Tape;

/// The ops of a watched gradient rule count as that rule, and are not reported one by one.
thread_local bool in_watched_rule = false;  // NOLINT(*-avoid-non-const-global-*)

Object call_unseen(PyObject* function, std::initializer_list<PyObject*> arguments) {
  const detail::Scoped<detail::Mode> paused(detail::mode(), {});
  return call(function, arguments);
}

std::vector<Object> outputs_of(const Tape& tape, const Node& node) {
  std::vector<Object> outputs;
  for (auto v = node.first_output; v < node.first_output + node.output_count; ++v) {
    outputs.push_back(make_tuple(v, tape.variables[v].shape, tape.variables[v].dtype));
  }
  return outputs;
}

int64_t saved_bytes(const Tape& tape, const Node& node) {
  int64_t bytes = 0;
  for (size_t i = 0; i < node.saved_count; ++i) {
    const Tensor value = tape.saved[node.first_saved + i].value();
    if (value.defined() && !value.is_literal()) bytes += value.nbytes();
  }
  return bytes;
}

/// Runs `rule`, then calls `watcher(arriving gradients, leaving gradients, seconds)`.
autograd::Rule watched(autograd::Rule rule, Object watcher) {
  return [rule = std::move(rule), watcher = std::move(watcher)](autograd::Backward& b) {
    Tensors arriving;
    for (size_t i = 0; i < b.output_count(); ++i) arriving.push_back(b.grad(i));
    const detail::Scoped<bool> inside(in_watched_rule, true);
    const auto start = std::chrono::steady_clock::now();
    Tensors leaving = rule(b);
    arriving[0].device().synchronize();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    for (size_t i = 0; i < leaving.size(); ++i) {
      if (!b.needs(i)) leaving[i] = {};
    }
    call_unseen(watcher.get(), {to_python(arriving).get(), to_python(leaving).get(),
                                to_python(taken.count()).get()});
    return leaving;
  };
}

/// Passes each event to the Python object's method of that name, whose own ops go unseen.
class PythonObserver final : public autograd::TapeObserver {
 public:
  Tensors interpret(const detail::Call& call) override {
    if (in_watched_rule) return detail::run_kernel(call);
    const Object name = to_python(call.op.name);
    notify("before_op", {name.get()});
    Tensors outputs = detail::run_kernel(call);
    const TensorSpan written = call.inputs.first(call.op.overwritten_count(call.attributes));
    notify("after_op", {name.get(), to_python(call.inputs).get(),
                        to_python(written.empty() ? TensorSpan(outputs) : written).get()});
    return outputs;
  }
  void after_record(const Tape& tape, Node& node) override {
    if (target == nullptr || PyObject_HasAttrString(target, "after_record") == 0) return;
    Object watcher =
        notify("after_record",
               {to_python(node.name).get(), to_python(node.inputs).get(),
                to_python(outputs_of(tape, node)).get(), to_python(saved_bytes(tape, node)).get()});
    node.rule = watched(std::move(node.rule), std::move(watcher));
  }

  /// Owned, or null. Not an Object, since a thread ends without the GIL.
  PyObject* target = nullptr;

 private:
  Object notify(const char* method, std::initializer_list<PyObject*> arguments) const {
    if (target == nullptr) return {};
    return call_unseen(Object(PyObject_GetAttrString(target, method)).get(), arguments);
  }
};

Object swap_observer(PyObject* next) {
  thread_local PythonObserver observer;
  PyObject* previous = std::exchange(observer.target, next == Py_None ? nullptr : Py_NewRef(next));
  detail::mode().observer = observer.target != nullptr ? &observer : nullptr;
  return Object(previous != nullptr ? previous : Py_NewRef(Py_None));
}

}  // namespace

void bind_observer(PyObject* module) {
  def<swap_observer>(module, "swap_observer", "observer");
  def<[](const Tensor& x) {
    return detail::mode().tape != nullptr ? detail::mode().tape->variable_of(x)
                                          : autograd::kConstant;
  }>(module, "variable_of", "x");
}

}  // namespace sporeling::python
