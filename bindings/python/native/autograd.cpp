#include <unordered_set>

#include "bind.h"
#include "sporeling/autograd/query.h"
#include "sporeling/ops/recompute.h"

namespace sporeling::python {
namespace {

using autograd::Query;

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

template <class T>
T& held_by(PyObject* capsule) {
  auto* held = static_cast<T*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
  if (held == nullptr) throw PendingError();
  return *held;
}

/// A Python object that owns a new `T`.
template <class T, class... Arguments>
Object capsule_of(const Arguments&... arguments) {
  auto held = std::make_unique<T>(arguments...);
  Object capsule(PyCapsule_New(held.get(), typeid(T).name(),
                               [](PyObject* self) { delete &held_by<T>(self); }));
  std::ignore = held.release();
  return capsule;
}

Query& query_of(PyObject* handle) { return held_by<Query>(handle); }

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

/// With `kZeros`, an output that no gradient reached has zeros for one, and otherwise None.
template <bool kZeros>
Tensors attach_rule(const std::string& name, TensorSpan inputs, TensorSpan outputs,
                    PyObject* function, bool save_outputs) {
  const std::string_view kept = detail::interned(name);
  const auto rule = [kept, save_outputs, callback = Object::borrow(function)](Backward& b) {
    Tensors results;
    Tensors arriving;
    SmallVector<bool, 8> needs;
    for (size_t i = 0; i < b.input_count(); ++i) needs.push_back(b.needs(i));
    for (size_t i = 0; i < b.output_count(); ++i) {
      arriving.push_back(kZeros || b.is_reached(i) ? b.grad(i) : Tensor());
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

Object call_recomputed(PyObject* function) {
  const Recompute noted;
  return call(function, {});
}

/// Lists the memory from before its time that is read.
class Reads final : public detail::Witness {
 public:
  void saw_read(const Tensor& x) override {
    detail::Storage& storage = x.storage();
    if (storage.birth < era_ && !x.is_literal() && seen_.insert(&storage).second) {
      memory.emplace_back(Tensor::over(x.impl()->storage, DType::UInt8), storage.version);
    }
  }
  void before_kernel(const detail::OpDef& /*op*/, const KernelCall& call,
                     size_t /*count*/) override {
    for (const Tensor& x : call.inputs) saw_read(x);
  }
  void after_kernel(const KernelCall& /*call*/) override {}

  /// Each with its version at the time.
  std::vector<std::pair<Tensor, uint64_t>> memory;

 private:
  uint64_t era_ = detail::Storage::begin_era();
  std::unordered_set<const detail::Storage*> seen_;
};

/// Returns the result, and the memory that was read but not written.
Object call_noting_reads(PyObject* function) {
  Reads reads;
  const detail::Scoped<detail::Witness*> noted(detail::mode().witness, &reads);
  const Object result = call(function, {});
  std::vector<Tensor> unchanged;
  for (const auto& [x, version] : reads.memory) {
    if (x.storage().version == version) unchanged.push_back(x);
  }
  return python::make_tuple(result, unchanged);
}

Object call_in_graph(PyObject* function) {
  const detail::Scoped<bool> inside(detail::mode().in_graph, true);
  return call(function, {});
}

Object call_autocast(PyObject* function, std::optional<DType> dtype, bool selective) {
  const Autocast narrowed(dtype);
  detail::mode().selective = selective;
  return call(function, {});
}

/// Gives a tensor object new memory, as the same weight to this thread's queries.
void replace_value(PyObject* target, const Tensor& value) {
  const Tensor old = load<Tensor>(target, {"replace_value", "target"});
  for (autograd::Tape* tape : paused_tapes) {
    if (tape != nullptr) tape->pass_on(old, value);
  }
  if (detail::mode().tape != nullptr) detail::mode().tape->pass_on(old, value);
  // Whoever remembers the old memory learns that it is out of date.
  ++old.storage().version;
  handle_of(target) = value;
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
  def<[] { return capsule_of<Query>(); }>(module, "begin_query", "");
  def<[](PyObject* query, const Tensor& x) { return query_of(query).add_argument(x); }>(
      module, "add_argument", "query, x");
  def<[](PyObject* query, TensorSpan weights) {
    for (const Tensor& weight : weights) query_of(query).add_weight(weight);
  }>(module, "add_weights", "query, weights");
  def<[](PyObject* query, TensorSpan outputs) { query_of(query).finish(outputs); }>(
      module, "finish_query", "query, outputs");
  def<stop_query>(module, "stop_query", "query");
  def<gradients>(module, "gradients", "query, seeds, targets, keep_tape");
  def<[](PyObject* query) { return query_of(query).used_targets(); }>(module, "used_targets",
                                                                      "query");
  def<attach_rule<true>>(module, "attach_rule", "name, inputs, outputs, rule, save_outputs");
  def<attach_rule<false>>(module, "attach_partial_rule",
                          "name, inputs, outputs, rule, save_outputs");
  def<[](const Tensor& x) { return capsule_of<detail::Snapshot>(x.alias()); }>(module, "snapshot",
                                                                               "x");
  def<[](PyObject* held) { return held_by<detail::Snapshot>(held).value(); }>(
      module, "snapshot_value", "snapshot");
  def<replace_value>(module, "replace_value", "target, value");
  def<call_recomputed>(module, "call_recomputed", "function");
  def<call_noting_reads>(module, "call_noting_reads", "function");
  def<call_in_graph>(module, "call_in_graph", "function");
  def<call_autocast>(module, "call_autocast", "function, dtype, selective");
  def<detail::Storage::begin_era>(module, "begin_era", "");
  def<[] { return detail::mode().in_graph; }>(module, "is_in_graph", "");
  def<[] { return detail::mode().tape != nullptr ? detail::mode().tape->open_queries : 0; }>(
      module, "open_queries", "");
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
