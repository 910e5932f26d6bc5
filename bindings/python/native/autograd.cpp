#include "bind.h"
#include "sporeling/autograd/capture.h"
#include "sporeling/autograd/query.h"

namespace sporeling::python {
namespace {

using autograd::Query;

constexpr const char* kQueryTag = "sporeling.Query";

/// For each `pause` of this thread that has yet to be resumed, the tape that it hid.
thread_local std::vector<autograd::Tape*> paused_tapes;  // NOLINT(*-avoid-non-const-global-*)

/// A tuple or list of gradients, in which None stands for an undefined one.
Tensors load_gradients(PyObject* object, const Argument& argument) {
  const Object tuple = as_tuple(object, argument, "a tuple of Tensors");
  Tensors gradients;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple.get()); ++i) {
    gradients.push_back(load<MaybeTensor>(PyTuple_GET_ITEM(tuple.get(), i), argument));
  }
  return gradients;
}

Object begin_query() {
  auto query = std::make_unique<Query>();
  Object handle(PyCapsule_New(query.get(), kQueryTag, [](PyObject* capsule) {
    delete static_cast<Query*>(PyCapsule_GetPointer(capsule, kQueryTag));
  }));
  std::ignore = query.release();
  return handle;
}

Query& query_of(PyObject* handle) {
  auto* query = static_cast<Query*>(PyCapsule_GetPointer(handle, kQueryTag));
  if (query == nullptr) throw PendingError();
  return *query;
}

void stop_query(PyObject* handle) {
  Query& query = query_of(handle);
  query.stop();
  // A generator may leave a pause open past the end of the tape that it hid.
  if (detail::mode().tape == nullptr) std::ranges::replace(paused_tapes, &query.tape(), nullptr);
}

Tensors gradients(PyObject* handle, PyObject* seeds, const Dims& targets, bool keep_tape) {
  const std::vector<size_t> positions(targets.begin(), targets.end());
  return query_of(handle).gradients(load_gradients(seeds, {"grad", "sens"}), positions, keep_tape);
}

Tensors attach_rule(const std::string& name, TensorSpan inputs, TensorSpan outputs,
                    PyObject* function, bool save_outputs) {
  const std::string_view kept = detail::interned(name);
  const auto rule = [kept, save_outputs, callback = Object::borrow(function)](Backward& b) {
    Tensors results;
    Tensors arriving;
    SmallVector<bool, 8> needs;
    for (size_t i = 0; i < b.input_count(); ++i) needs.push_back(b.needs(i));
    for (size_t i = 0; i < b.output_count(); ++i) {
      arriving.push_back(b.grad(i));
      if (save_outputs) results.push_back(b.output(i));
    }
    const Object leaving =
        call(callback.get(), {to_python(b.inputs()).get(), to_python(results).get(),
                              to_python(arriving).get(), to_python(needs).get()});
    return load_gradients(leaving.get(), {kept, "the gradients returned"});
  };
  const autograd::Values saved = save_outputs ? op::kEveryValue : op::inputs_from(0);
  return autograd::attach_rule(kept, inputs, outputs, rule, op::always(saved));
}

Object capture(PyObject* function) {
  const autograd::Capture capture;
  const Object result = call(function, {});
  return make_tuple(result, capture.tensors());
}

void add_hook(const Tensor& x, PyObject* function) {
  if (detail::mode().tape == nullptr) return;
  detail::mode().tape->add_hook(x, [callback = Object::borrow(function)](const Tensor& gradient) {
    const Object result = call(callback.get(), {to_python(gradient).get()});
    return result.get() == Py_None ? gradient : load<Tensor>(result.get(), {"hook", "the result"});
  });
}

}  // namespace

void bind_autograd(PyObject* module) {
  def<begin_query>(module, "begin_query", "");
  def<[](PyObject* query, const Tensor& x) { return query_of(query).add_argument(x); }>(
      module, "add_argument", "query, x");
  def<[](PyObject* query, TensorSpan weights) {
    for (const Tensor& weight : weights) query_of(query).add_weight(weight);
  }>(module, "add_weights", "query, weights");
  def<[](PyObject* query, TensorSpan outputs) { query_of(query).finish(outputs); }>(
      module, "finish_query", "query, outputs");
  def<stop_query>(module, "stop_query", "query");
  def<gradients>(module, "gradients", "query, seeds, targets, keep_tape");
  def<attach_rule>(module, "attach_rule", "name, inputs, outputs, rule, save_outputs");
  def<capture>(module, "capture", "function");
  def<add_hook>(module, "add_hook", "x, hook");

  def<autograd::is_tracked>(module, "is_tracked", "x");
  def<Backward::is_recorded>(module, "is_recording", "");
  def<[] { return !paused_tapes.empty(); }>(module, "is_paused", "");
  def<[] { paused_tapes.push_back(std::exchange(detail::mode().tape, nullptr)); }>(module, "pause",
                                                                                   "");
  def<[](PyObject* /*kind*/, PyObject* /*error*/, PyObject* /*traceback*/) {
    if (paused_tapes.empty()) return;
    if (detail::mode().tape == nullptr) detail::mode().tape = paused_tapes.back();
    paused_tapes.pop_back();
  }>(module, "resume", "kind, error, traceback");
  def<[] { return detail::mode().autocast; }>(module, "autocast_dtype", "");
  def<[](std::optional<DType> dtype) { return std::exchange(detail::mode().autocast, dtype); }>(
      module, "swap_autocast", "dtype");
}

}  // namespace sporeling::python
